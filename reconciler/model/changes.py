"""How the ports tell the loop what they saw."""

from collections.abc import Sequence
from typing import Protocol

from msgspec import Struct


class Keyed(Protocol):
    @property
    def key(self) -> str: ...


class Changed(Struct, frozen=True):
    """News of one kind of value. Removals apply first."""

    kind: type[Keyed]
    updated: Sequence[Keyed] = ()
    removed: Sequence[str] = ()
    complete: bool = False  # `updated` is all there is, and the kind is now current.


class Outdated(Struct, frozen=True):
    """A kind's source has failed, or has recovered without missing anything."""

    kind: type[Keyed]
    outdated: bool = True


News = Changed | Outdated
