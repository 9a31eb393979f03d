"""Label selectors, for nodes and for pods."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]


class Requirement(Struct, frozen=True, cache_hash=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def admits(self, value: str | None) -> bool:
        """Whether a label with this value, or `None` for no label, passes."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        try:
            difference = int(value or "") - int(self.values[0])
        except (ValueError, IndexError):
            return False
        return difference > 0 if self.operator == "Gt" else difference < 0


Selector = tuple[Requirement, ...]
"""Every requirement must hold, so an empty selector matches everything."""

NOTHING: Selector = (Requirement("", "In"),)
"""What a null label selector and an empty node selector term mean."""


def selector_of(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def matches(selector: Selector, labels: Mapping[str, str]) -> bool:
    return all(requirement.admits(labels.get(requirement.key)) for requirement in selector)
