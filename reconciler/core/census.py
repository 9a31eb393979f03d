"""How many pods of each shape are on each row, indexed for the filters that look at other pods."""

from collections.abc import Hashable, Iterable, Iterator

from reconciler.core.selector_index import SelectorIndex
from reconciler.model.pods import AffinityTerm, Shape
from reconciler.model.selectors import Selector


def holdings(shape: Shape) -> Iterator[Hashable]:
    """What a pod holds that may keep others away: anti-affinity terms, host ports and claims."""
    yield from dict.fromkeys(shape.anti_affinity)
    yield from dict.fromkeys(shape.host_ports)
    yield from dict.fromkeys((port.protocol, port.port) for port in shape.host_ports)
    yield from dict.fromkeys(shape.claims)


class Census:
    """A count may be negative, where the census records changes to another."""

    def __init__(self) -> None:
        self.rows: dict[Shape, dict[int, int]] = {}
        self.holders: dict[Hashable, dict[Shape, None]] = {}
        self.repellents: SelectorIndex[AffinityTerm] = SelectorIndex()
        self._by_label: dict[Hashable, dict[Shape, None]] = {}

    def add(self, shape: Shape, row: int, count: int) -> None:
        rows = self.rows.get(shape)
        if rows is None:
            rows = self.rows[shape] = {}
            self._index(shape)
        if total := rows.get(row, 0) + count:
            rows[row] = total
            return
        rows.pop(row, None)
        if not rows:
            del self.rows[shape]
            self._forget(shape)

    def candidates(self, selector: Selector) -> Iterable[Shape]:
        """A superset of the shapes that the selector matches."""
        narrowed = [
            [self._by_label.get((requirement.key, value), {}) for value in dict.fromkeys(requirement.values)]
            for requirement in selector
            if requirement.operator == "In"
        ]
        if not narrowed:
            return self.rows
        return (shape for shapes in min(narrowed, key=lambda sets: sum(map(len, sets))) for shape in shapes)

    def _index(self, shape: Shape) -> None:
        for label in shape.labels.items():
            self._by_label.setdefault(label, {})[shape] = None
        for thing in holdings(shape):
            if isinstance(thing, AffinityTerm):
                self.repellents.add(thing, thing.selector)
            self.holders.setdefault(thing, {})[shape] = None

    def _forget(self, shape: Shape) -> None:
        for label in shape.labels.items():
            _unlist(self._by_label, label, shape)
        for thing in holdings(shape):
            _unlist(self.holders, thing, shape)
            if isinstance(thing, AffinityTerm) and thing not in self.holders:
                self.repellents.discard(thing, thing.selector)


def _unlist(index: dict[Hashable, dict[Shape, None]], key: Hashable, shape: Shape) -> None:
    del index[key][shape]
    if not index[key]:
        del index[key]
