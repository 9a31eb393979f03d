"""Finds the selectors that match a set of labels without trying them all."""

from collections.abc import Hashable, Iterator, Mapping
from typing import Generic, TypeVar

from reconciler.model.selectors import Selector, matches

T = TypeVar("T", bound=Hashable)
Label = tuple[str, str]


class SelectorIndex(Generic[T]):
    def __init__(self) -> None:
        self._by_label: dict[Label | None, dict[T, Selector]] = {}

    def add(self, item: T, selector: Selector) -> None:
        for label in _anchors(selector):
            self._by_label.setdefault(label, {})[item] = selector

    def discard(self, item: T, selector: Selector) -> None:
        for label in _anchors(selector):
            del self._by_label[label][item]
            if not self._by_label[label]:
                del self._by_label[label]

    def matching(self, labels: Mapping[str, str]) -> Iterator[T]:
        if self._by_label:
            for label in (None, *labels.items()):
                for item, selector in self._by_label.get(label, {}).items():
                    if matches(selector, labels):
                        yield item


def _anchors(selector: Selector) -> set[Label | None]:
    """Whatever the selector matches has one of these labels. `None` stands for any."""
    for requirement in selector:
        if requirement.operator == "In":
            return {(requirement.key, value) for value in requirement.values}
    return {None}
