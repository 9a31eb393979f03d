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
    unreadable: bool = False  # The kind is complete, and empty, only because we may not read it.
    echo: bool = False  # The reply to our own write, which must not bring back what has since been deleted.


class Outdated(Struct, frozen=True):
    """A kind's source has failed, or has recovered without missing anything."""

    kind: type[Keyed]
    outdated: bool = True


News = Changed | Outdated
