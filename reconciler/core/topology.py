"""Topology spread, affinity and anti-affinity, each as a gate that admits pods to some domains."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from reconciler.core.arrays import UNLIMITED, Ints, Mask
from reconciler.core.board import Board, Query
from reconciler.model.names import HOSTNAME
from reconciler.model.plan import Obstacle
from reconciler.model.pods import AffinityTerm, Shape, Spread


class Gate(ABC):
    obstacle: Obstacle

    def __init__(self, board: Board, key: str, pods: Ints, counted: Mask, *, own: bool) -> None:
        """`pods` is a count for each row, and `own` whether the pod in question adds to it."""
        self.key, self.own = key, own
        self.codes, values = board.column(key)
        self.per_node = key == HOSTNAME
        # A node that is only imagined has its own DaemonSet pods, but adds none to its zone.
        weights = pods if self.per_node else pods * counted
        self.counts: Ints = np.bincount(self.codes, weights, len(values)).astype(np.int64)
        self.counts[0] = 0
        self.exists: Mask = np.zeros(len(values), bool)
        self.exists[self.codes[counted]] = True

    @abstractmethod
    def room(self) -> Ints:
        """For each domain, the pods that it admits before anything else changes."""

    @property
    def needs_dealing(self) -> bool:
        """Whether a pod placed on one node changes what other nodes admit."""
        return self.own and not self.per_node

    def enter(self, domain: int) -> None:
        self.counts[domain] += domain != 0
        self.exists[domain] = True


class SpreadGate(Gate):
    obstacle = Obstacle.SPREAD

    def __init__(self, board: Board, shape: Shape, spread: Spread) -> None:
        counted = board.exists.copy()
        for each in shape.spreads:
            counted &= board.column(each.topology_key).codes != 0
        if spread.honors_node_affinity:
            counted &= board.matching(shape.node_terms)
        if spread.honors_taints:
            counted &= board.tolerating(shape.tolerations, cordons=False)
        query = spread_query(shape, spread)
        pods = board.selected(query) if spread.selector else np.zeros(len(counted), np.int64)
        super().__init__(board, spread.topology_key, pods * counted, counted, own=board.selects(query, shape))
        self._spread = spread

    def room(self) -> Ints:
        counts = self.counts[self.exists]
        least = counts.min() if len(counts) >= self._spread.min_domains else 0
        if self.per_node and not len(counts) and self._spread.min_domains == 1:
            least = UNLIMITED  # The first nodes to come can share any number evenly.
        room: Ints = least + self._spread.max_skew - self.counts
        if not (self.own and self._spread.selector):
            room = np.where(room >= self.own, UNLIMITED, 0)
        room[0] = 0
        return room

    @property
    def needs_dealing(self) -> bool:
        return super().needs_dealing and bool(self._spread.selector)


class AntiAffinityGate(Gate):
    obstacle = Obstacle.POD_ANTI_AFFINITY

    def room(self) -> Ints:
        room = np.where(self.counts > 0, 0, 1 if self.own else UNLIMITED)
        room[0] = UNLIMITED
        return room


class AffinityGate(Gate):
    obstacle = Obstacle.POD_AFFINITY

    def __init__(self, board: Board, shape: Shape, term: AffinityTerm) -> None:
        query = Query(shape.affinity)
        pods = board.selected(query)
        super().__init__(board, term.topology_key, pods, board.exists, own=board.selects(query, shape))
        in_a_domain = np.logical_or.reduce([board.column(each.topology_key).codes != 0 for each in shape.affinity])
        self._first_of_its_kind = self.own and not (pods * (board.exists & in_a_domain)).any()

    def room(self) -> Ints:
        room = np.where((self.counts > 0) | self._first_of_its_kind, UNLIMITED, 0)
        room[0] = 0
        return room

    @property
    def needs_dealing(self) -> bool:
        return self._first_of_its_kind

    def enter(self, domain: int) -> None:
        super().enter(domain)
        self._first_of_its_kind = False


def spread_query(shape: Shape, spread: Spread) -> Query:
    term = AffinityTerm(topology_key=spread.topology_key, selector=spread.selector, namespaces=(shape.namespace,))
    return Query((term,), with_terminating=False)


def gates_for(board: Board, shape: Shape) -> Iterator[Gate]:
    for spread in shape.spreads:
        yield SpreadGate(board, shape, spread)
    for term in shape.affinity:
        yield AffinityGate(board, shape, term)
    for term in shape.anti_affinity:
        query = Query((term,))
        yield AntiAffinityGate(
            board, term.topology_key, board.selected(query), board.exists, own=board.selects(query, shape)
        )
    for term in board.repelling(shape):
        yield AntiAffinityGate(board, term.topology_key, board.holding(term), board.exists, own=False)


def deal(gates: Sequence[Gate], count: int, rows: Ints, caps: Ints, last_resorts: Mask) -> dict[int, int]:
    """Hand out pods one at a time, each to the emptiest domain that admits it, and there to the first row."""
    queues: dict[tuple[int, ...], deque[int]] = {}
    for place, cell in enumerate(zip(*(gate.codes[rows].tolist() for gate in gates), strict=True)):
        queues.setdefault(cell, deque()).append(place)
    left, reluctant = caps.tolist(), last_resorts.tolist()
    dealt: dict[int, int] = {}
    for _ in range(count):
        rooms = [gate.room() for gate in gates]
        admitting = [cell for cell in queues if all(room[domain] > 0 for room, domain in zip(rooms, cell, strict=True))]
        if not admitting:
            break
        cell = min(admitting, key=lambda cell: (reluctant[queues[cell][0]], gates[0].counts[cell[0]]))
        place = queues[cell][0]
        dealt[place] = dealt.get(place, 0) + 1
        for gate, domain in zip(gates, cell, strict=True):
            gate.enter(domain)
        if dealt[place] == left[place]:
            queues[cell].popleft()
            if not queues[cell]:
                del queues[cell]
    return {int(rows[place]): pods for place, pods in dealt.items()}
