"""Which pods of different shapes may not share a node."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from reconciler.core.board import Board, Query
from reconciler.core.selector_index import SelectorIndex
from reconciler.model.names import HOSTNAME
from reconciler.model.pods import AffinityTerm, Shape


def clashes(board: Board, shapes: Sequence[Shape]) -> list[tuple[int, int]]:
    """Pairs of indices. The packer avoids them; the filters still have the last word."""
    terms: SelectorIndex[tuple[int, AffinityTerm]] = SelectorIndex()
    by_port: dict[tuple[str, int], list[int]] = defaultdict(list)
    for index, shape in enumerate(shapes):
        for term in shape.anti_affinity:
            if term.topology_key == HOSTNAME:
                terms.add((index, term), term.selector)
        for port in {(port.protocol, port.port) for port in shape.host_ports}:
            by_port[port].append(index)
    pairs = {pair for users in by_port.values() for pair in combinations(users, 2)}
    for index, shape in enumerate(shapes):
        for other, term in terms.matching(shape.labels):
            if other != index and board.selects(Query((term,)), shape):
                pairs.add((min(index, other), max(index, other)))
    return sorted(pairs)
