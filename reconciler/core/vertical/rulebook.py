"""Which VPA governs a pod, and so what size its replacement will have."""

import re
from collections.abc import Callable, Iterable, Mapping
from copy import copy
from typing import Any, Generic, Self, TypeVar

from msgspec import Struct

from reconciler.core.vertical.admission import admit, charge, reshaped
from reconciler.model.changes import Changed, Keyed
from reconciler.model.pods import Owner, Shape
from reconciler.model.vertical import OWN_LABEL, Bounds, LimitRange, Mode, Vpa
from reconciler.model.vertical_sizing import Sizing
from reconciler.model.workloads import Deployment, Quota, StatefulSet

K = TypeVar("K", bound=Keyed)

OPERATED = (Deployment, StatefulSet)  # A VPA may name the custom resource that owns one of these.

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

    def __copy__(self) -> Self:
        twin = type(self)(self._group_of)
        twin.values, twin.groups = dict(self.values), dict(self.groups)
        return twin


class Rulebook:
    def __init__(self) -> None:
        self._tables: dict[type, Grouped[Any]] = {
            Vpa: Grouped[Vpa](lambda vpa: vpa.target),
            LimitRange: Grouped(_namespace_of),
            Quota: Grouped(_namespace_of),
            **{kind: Grouped(lambda workload: workload.key) for kind in OPERATED},
        }

    @property
    def vpas(self) -> Mapping[str, Vpa]:
        return self._tables[Vpa].values

    def apply(self, news: Changed) -> None:
        self._tables[news.kind].apply(news)

    def __copy__(self) -> Self:
        twin = type(self)()
        twin._tables = {kind: copy(table) for kind, table in self._tables.items()}
        return twin

    def controllers(self, shape: Shape, owner: Owner | None) -> list[str]:
        """A pod's, from the nearest up. Names are trusted first: a new ReplicaSet's pods can outrun a watch."""
        keys: list[str] = []
        if shape.labels.get(OWN_LABEL[0]) == OWN_LABEL[1]:
            return keys
        while owner and len(keys) < _MOST_OWNERS:
            keys.append(f"{owner.kind}/{shape.namespace}/{owner.name}")
            owner = _named_after(owner, shape.labels) or self._operator(owner, shape.namespace)
        return keys

    def matching(self, controllers: Iterable[str]) -> list[Vpa]:
        """Oldest first."""
        vpas: list[Vpa] = [vpa for key in controllers for vpa in self._tables[Vpa].groups.get(key, ())]
        return sorted(vpas, key=lambda vpa: (vpa.created_at, vpa.key))

    def governing(self, shape: Shape, owner: Owner | None) -> Vpa | None:
        return in_charge(self.matching(self.controllers(shape, owner)))

    def bounds(self, namespace: str) -> list[Bounds]:
        return [bounds for one in self._tables[LimitRange].groups.get(namespace, ()) for bounds in one.bounds]

    def breaks_quota(self, namespace: str, before: Sizing, after: Sizing) -> bool:
        """Whether a new pod's growth takes it past what a quota has left. A scoped quota is taken to cover it."""
        old = charge(before)
        return any(
            amount > max(old[name], quota.hard[name] - quota.used.get(name, 0))
            for quota in self._tables[Quota].groups.get(namespace, ())
            for name, amount in charge(after).items()
            if name in quota.hard
        )

    def _operator(self, owner: Owner, namespace: str) -> Owner | None:
        for kind in OPERATED:
            if kind.__name__ == owner.kind and (found := self._tables[kind].values.get(f"{namespace}/{owner.name}")):
                operator: Owner | None = found.owner
                return operator
        return None


def in_charge(matching: Iterable[Vpa]) -> Vpa | None:
    """One that only recommends is no rival."""
    return next((vpa for vpa in matching if vpa.mode is not Mode.OFF), None)


def _namespace_of(value: Keyed) -> str:
    return value.key.partition("/")[0]


def _named_after(owner: Owner, labels: Mapping[str, str]) -> Owner | None:
    if owner.kind == "ReplicaSet":
        stem, _, suffix = owner.name.rpartition("-")
        kinds = (kind for label, kind in _HASH_LABELS.items() if labels.get(label) == suffix)
        return next((Owner(kind, stem, "") for kind in kinds), None)
    scheduled = _SCHEDULED_JOB.fullmatch(owner.name) if owner.kind == "Job" else None
    return Owner("CronJob", scheduled[1], "") if scheduled else None


class Outlook(Struct, frozen=True, kw_only=True):
    """All that the node planner knows of vertical scaling. A cluster without VPAs has none."""

    key: str = "vertical"
    rulebook: Rulebook
    wanted: Mapping[Shape, int] = {}  # Replacements that need room before their pods can be evicted.


def as_admitted(outlooks: Mapping[str, Outlook], shape: Shape, owner: Owner | None, sizing: Sizing) -> Shape:
    """The shape that the webhook will give a new pod like this."""
    for outlook in outlooks.values():
        if vpa := outlook.rulebook.governing(shape, owner):
            return reshaped(shape, admit(sizing, vpa, outlook.rulebook.bounds(shape.namespace)))
    return shape
