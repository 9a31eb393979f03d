"""Which VPA governs a pod, and so what size its replacement will have."""

import re
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import Generic, Self, TypeVar

from msgspec import Struct

from reconciler.core.vertical.admission import admit, reshaped
from reconciler.model.changes import Changed, Keyed
from reconciler.model.pods import Owner, Shape
from reconciler.model.vertical import OWN_LABEL, Bounds, LimitRange, Mode, Vpa
from reconciler.model.vertical_sizing import Sizing

K = TypeVar("K", bound=Keyed)

# These controllers name each ReplicaSet after themselves and this label of its pods.
_HASH_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
_SCHEDULED_JOB = re.compile(r"(.+)-[0-9]{8,}")
_MOST_OWNERS = 5  # Owner references can form a ring.


class Grouped(Generic[K]):
    """Values by key, and by something that several may share."""

    def __init__(self, group_of: Callable[[K], str]) -> None:
        self.values: dict[str, K] = {}
        self.groups: dict[str, tuple[K, ...]] = {}
        self._group_of = group_of

    def apply(self, news: Changed) -> None:
        if news.complete:
            self.values, self.groups = {}, {}
        for key in (*news.removed, *(value.key for value in news.updated)):
            if old := self.values.pop(key, None):
                group = self._group_of(old)
                if rest := tuple(one for one in self.groups.pop(group) if one is not old):
                    self.groups[group] = rest
        for value in news.updated:
            self._add(value)  # type: ignore[arg-type]

    def _add(self, value: K) -> None:
        self.values[value.key] = value
        self.groups[self._group_of(value)] = (*self.groups.get(self._group_of(value), ()), value)

    def copy(self) -> Self:
        twin = copy(self)
        twin.values, twin.groups = dict(self.values), dict(self.groups)
        return twin


def namespace_of(value: Keyed) -> str:
    return value.key.partition("/")[0]


class Rulebook:
    def __init__(self, owner_of: Callable[[str], Owner | None] = lambda _: None) -> None:
        """`owner_of` gives the controller of a workload, by its Kind/namespace/name."""
        self.vpas: Grouped[Vpa] = Grouped(lambda vpa: vpa.target)
        self._limit_ranges: Grouped[LimitRange] = Grouped(namespace_of)
        self._owner_of = owner_of

    def apply(self, news: Changed) -> None:
        (self.vpas if news.kind is Vpa else self._limit_ranges).apply(news)

    def copy(self, owner_of: Callable[[str], Owner | None]) -> "Rulebook":
        twin = Rulebook(owner_of)
        twin.vpas, twin._limit_ranges = self.vpas.copy(), self._limit_ranges.copy()
        return twin

    def controllers(self, shape: Shape, owner: Owner | None) -> list[str]:
        """A pod's, from the nearest up. Names are trusted first: a new ReplicaSet's pods can outrun a watch."""
        keys: list[str] = []
        if shape.labels.get(OWN_LABEL[0]) == OWN_LABEL[1]:
            return keys
        while owner and len(keys) < _MOST_OWNERS:
            keys.append(f"{owner.kind}/{shape.namespace}/{owner.name}")
            owner = _named_after(owner, shape.labels) or self._owner_of(keys[-1])
        return keys

    def matching(self, controllers: Iterable[str]) -> list[Vpa]:
        """Oldest first."""
        vpas = [vpa for key in controllers for vpa in self.vpas.groups.get(key, ())]
        return sorted(vpas, key=lambda vpa: (vpa.created_at, vpa.key))

    def bounds(self, namespace: str) -> list[Bounds]:
        return [bounds for one in self._limit_ranges.groups.get(namespace, ()) for bounds in one.bounds]

    def governing(self, shape: Shape, owner: Owner | None) -> Vpa | None:
        return in_charge(self.matching(self.controllers(shape, owner)))

    def admitted(self, shape: Shape, owner: Owner | None, sizing: Sizing) -> Sizing:
        vpa = self.governing(shape, owner)
        return admit(sizing, vpa, self.bounds(shape.namespace)) if vpa else sizing


def in_charge(matching: Iterable[Vpa]) -> Vpa | None:
    """One that only recommends is no rival."""
    return next((vpa for vpa in matching if vpa.mode is not Mode.OFF), None)


def _named_after(owner: Owner, labels: Mapping[str, str]) -> Owner | None:
    if owner.kind == "ReplicaSet":
        stem, _, suffix = owner.name.rpartition("-")
        return next(
            (Owner(kind, stem, "") for label, kind in _HASH_LABELS.items() if labels.get(label) == suffix), None
        )
    scheduled = _SCHEDULED_JOB.fullmatch(owner.name) if owner.kind == "Job" else None
    return Owner("CronJob", scheduled[1], "") if scheduled else None


class Outlook(Struct, frozen=True, kw_only=True):
    """All that the node planner knows of vertical scaling. A cluster without VPAs has none."""

    key: str = "vertical"
    rulebook: Rulebook
    wanted: Mapping[Shape, int] = {}  # Replacements that need room before their pods can be evicted.

    def shape(self, shape: Shape, owner: Owner | None, sizing: Sizing) -> Shape:
        """As the webhook will admit a pod like this."""
        admitted = self.rulebook.admitted(shape, owner, sizing)
        return shape if admitted is sizing else reshaped(shape, admitted)
