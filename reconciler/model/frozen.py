"""A mapping that can be part of a dictionary key."""

from typing import TypeVar

V = TypeVar("V")


class FrozenMap(dict[str, V]):
    """A dict, for its speed, that nobody changes once it is built."""

    __slots__ = ()

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))
