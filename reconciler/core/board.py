"""A scratch copy of the node table, to which nodes can be added and on which pods can be moved."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from reconciler.core.arrays import Ints, Mask, padded
from reconciler.core.census import Census, holdings
from reconciler.core.selector_index import SelectorIndex
from reconciler.core.state import Snapshot
from reconciler.core.table import NO_NODE
from reconciler.model.names import CORDON_TAINT, NODE_NAME
from reconciler.model.nodes import Node, Taint
from reconciler.model.objects import Namespace
from reconciler.model.pods import AffinityTerm, Shape, Toleration
from reconciler.model.selectors import Requirement, Selector, matches

MAX_TALLIES = 1000  # Each has an entry for every node, so their number bounds memory.
BARRING = ("NoSchedule", "NoExecute")


class Column(NamedTuple):
    """One label across all rows. Code 0 is a row without it."""

    codes: Ints
    values: list[str | None]


class Query(NamedTuple):
    """The pods that match every term."""

    terms: tuple[AffinityTerm, ...]
    with_terminating: bool = True


def untolerated(
    taints: Iterable[Taint], tolerations: Sequence[Toleration], effects: Sequence[str] = BARRING
) -> Taint | None:
    barring = (taint for taint in taints if taint.effect in effects)
    return next((taint for taint in barring if not any(each.tolerates(taint) for each in tolerations)), None)


class Board:
    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.nodes = list(snapshot.table.nodes)
        self.rows = dict(snapshot.table.rows)
        self.exists: Mask = np.array([node is not NO_NODE for node in self.nodes], bool)
        """Rows that form topology domains, and whose pods count in them."""
        self.accepts: Mask = self.exists.copy()
        self.moves = Census()
        self._allocatable: dict[str, Ints] = {}
        self._free: dict[str, Ints] = {}
        self._forget_vectors()

    def add_nodes(self, nodes: Sequence[Node], *, exist: bool = True) -> range:
        """A node takes over its name from an earlier row. Add many at once: each call discards cached work."""
        rows = range(len(self.nodes), len(self.nodes) + len(nodes))
        self.nodes += nodes
        self.rows.update((node.name, row) for node, row in zip(nodes, rows, strict=True))
        self.exists = np.append(self.exists, np.full(len(nodes), exist))
        self.accepts = np.append(self.accepts, np.full(len(nodes), exist))
        for columns in (self._allocatable, self._free):
            columns.update({resource: self._extended(resource, column) for resource, column in columns.items()})
        self._forget_vectors()
        return rows

    def amend_nodes(self, nodes: Iterable[Node]) -> None:
        """Put each in the place of the node of its name, keeping the pods."""
        for node in nodes:
            row = self.rows[node.name]
            for resource, amount in node.allocatable.items():
                self.free(resource)[row] += amount - self.allocatable(resource)[row]
                self.allocatable(resource)[row] = amount
            self.nodes[row] = node
        self._forget_vectors()

    def remove_node(self, row: int) -> None:
        self.exists[row] = self.accepts[row] = False

    def place(self, shape: Shape, row: int, count: int = 1) -> None:
        """Book pods on a row, unchecked. A negative count takes them off."""
        self.moves.add(shape, row, count)
        for resource, amount in shape.requests.items():
            self.free(resource)[row] -= amount * count
        if self._tallies:
            queries = (query for query in self._queries.matching(shape.labels) if self.selects(query, shape))
            for key in (*queries, *holdings(shape)):
                if key in self._tallies:
                    self._tallies[key][row] += count

    # Nodes

    def allocatable(self, resource: str) -> Ints:
        if resource not in self._allocatable:
            self._allocatable[resource] = self._extended(resource, self.snapshot.table.allocatable[resource])
        return self._allocatable[resource]

    def free(self, resource: str) -> Ints:
        if resource not in self._free:
            requested = padded(self.snapshot.table.requested[resource], len(self.nodes))
            self._free[resource] = self.allocatable(resource) - requested
        return self._free[resource]

    def column(self, key: str) -> Column:
        if key not in self._columns:
            found = [node.name if key == NODE_NAME else node.labels.get(key) for node in self.nodes]
            codes = {value: code for code, value in enumerate(dict.fromkeys([None, *found]))}
            self._columns[key] = Column(np.fromiter(map(codes.__getitem__, found), np.int64), list(codes))
        return self._columns[key]

    def matching(self, terms: tuple[Selector, ...]) -> Mask:
        """The rows whose labels satisfy any one term."""

        def build() -> Mask:
            mask = np.zeros(len(self.nodes), bool)
            for term in terms:
                mask |= np.logical_and.reduce([self._admitting(requirement) for requirement in term])
            return mask

        return self._mask(terms, build)

    def tolerating(
        self, tolerations: tuple[Toleration, ...], effects: tuple[str, ...] = BARRING, *, cordons: bool = True
    ) -> Mask:
        def build() -> Mask:
            if not self._rows_by_taints:
                for row, node in enumerate(self.nodes):
                    if node.taints or node.cordoned:
                        self._rows_by_taints.setdefault((node.taints, node.cordoned), []).append(row)
            mask = np.ones(len(self.nodes), bool)
            for (taints, cordoned), rows in self._rows_by_taints.items():
                implied = (Taint(CORDON_TAINT),) if cordoned and cordons else ()
                mask[rows] = untolerated(taints + implied, tolerations, effects) is None
            return mask

        return self._mask((tolerations, effects, cordons), build)

    # Pods

    def selects(self, query: Query, shape: Shape) -> bool:
        if shape.terminating and not query.with_terminating:
            return False
        return all(
            self._in_scope(term, shape.namespace) and matches(term.selector, shape.labels) for term in query.terms
        )

    def selected(self, query: Query) -> Ints:
        """For each row, the pods that the query selects."""
        if query not in self._tallies:
            selector = query.terms[0].selector
            self._tally(query, lambda census: (s for s in census.candidates(selector) if self.selects(query, s)))
            self._queries.add(query, selector)
        return self._tallies[query]

    def holding(self, thing: Hashable) -> Ints:
        """For each row, the pods that have this among their `holdings`."""
        if thing not in self._tallies:
            self._tally(thing, lambda census: census.holders.get(thing, ()))
        return self._tallies[thing]

    def holders_by_row(self, thing: Hashable) -> Counter[int]:
        """Like `holding`, for things that few pods hold."""
        counts: Counter[int] = Counter()
        for census in self._censuses():
            for shape in census.holders.get(thing, ()):
                counts.update(census.rows[shape])
        return +counts

    def alike(self, shape: Shape) -> Ints:
        return self._sum(lambda census: [shape] if shape in census.rows else [])

    def repelling(self, shape: Shape) -> list[AffinityTerm]:
        """Other pods' anti-affinity terms that select this shape."""
        terms = dict.fromkeys(term for census in self._censuses() for term in census.repellents.matching(shape.labels))
        return [term for term in terms if self._in_scope(term, shape.namespace)]

    def _censuses(self) -> tuple[Census, Census]:
        return self.snapshot.table.census, self.moves

    def _tally(self, key: Hashable, shapes_in: Callable[[Census], Iterable[Shape]]) -> None:
        if len(self._tallies) >= MAX_TALLIES:
            self._forget_tallies()
        self._tallies[key] = self._sum(shapes_in)

    def _sum(self, shapes_in: Callable[[Census], Iterable[Shape]]) -> Ints:
        rows: list[int] = []
        counts: list[int] = []
        for census in self._censuses():
            for shape in shapes_in(census):
                rows += census.rows[shape]
                counts += census.rows[shape].values()
        return np.bincount(np.array(rows, np.int64), counts, len(self.nodes)).astype(np.int64)

    def _in_scope(self, term: AffinityTerm, namespace: str) -> bool:
        if namespace in term.namespaces:
            return True
        known = self.snapshot.all(Namespace).get(namespace)
        return term.namespace_selector is not None and matches(term.namespace_selector, known.labels if known else {})

    def _admitting(self, requirement: Requirement) -> Mask:
        codes, values = self.column(requirement.key)
        return self._mask(requirement, lambda: np.fromiter(map(requirement.admits, values), bool)[codes])

    def _mask(self, key: Hashable, build: Callable[[], Mask]) -> Mask:
        if key not in self._masks:
            self._masks[key] = build()
        return self._masks[key]

    def _extended(self, resource: str, column: Ints) -> Ints:
        added = [node.allocatable.get(resource, 0) for node in self.nodes[len(column) :]]
        return np.concatenate([column, np.array(added, np.int64)])

    def _forget_vectors(self) -> None:
        self._columns: dict[str, Column] = {}
        self._masks: dict[Hashable, Mask] = {}
        self._rows_by_taints: dict[tuple[tuple[Taint, ...], bool], list[int]] = {}
        self._forget_tallies()

    def _forget_tallies(self) -> None:
        self._tallies: dict[Hashable, Ints] = {}
        self._queries: SelectorIndex[Query] = SelectorIndex()
