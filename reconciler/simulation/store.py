"""The simulated cluster's objects as they really are. The loop has a copy of its own, which may lag."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed, Keyed
from reconciler.model.horizontal import HorizontalAutoscaler
from reconciler.model.nodes import Node
from reconciler.model.objects import AttachLimits, Budget, Claim, DaemonSet, Namespace, Priorities, StorageClass, Volume
from reconciler.model.pods import Pod
from reconciler.model.vertical import LimitRange, Vpa
from reconciler.model.workloads import WORKLOADS, Quota

KINDS: tuple[type[Keyed], ...] = (
    Namespace,
    StorageClass,
    Volume,
    Claim,
    AttachLimits,
    DaemonSet,
    Budget,
    Priorities,
    Quota,
    LimitRange,
    Vpa,
    HorizontalAutoscaler,
    *WORKLOADS.values(),
    Node,
    Pod,
)

K = TypeVar("K", bound=Keyed)


class Store:
    def __init__(self) -> None:
        self.state = ClusterState()
        self.watch: Callable[[Changed], None] | None = None
        self.version = 0  # Moves with every change.
        self._listeners: dict[type, list[Callable[[Any, Any], None]]] = defaultdict(list)
        for kind in KINDS:
            self.state.apply(Changed(kind, complete=True))

    @property
    def pods(self) -> Mapping[str, Pod]:
        return self.state.all(Pod)

    @property
    def nodes(self) -> Mapping[str, Node]:
        return self.state.all(Node)

    def pods_on(self, node_name: str) -> list[Pod]:
        return sorted(self.state.pods_on(node_name), key=lambda pod: pod.key)

    def current(self, pod: Pod) -> Pod | None:
        """The pod as it is now, unless it is gone or another has its name."""
        found = self.pods.get(pod.key)
        return found if found and found.uid == pod.uid else None

    def listen(self, kind: type[K], listener: Callable[[K | None, K | None], None]) -> None:
        """Hear each value of a kind before and after it changes. A listener takes note, and changes nothing."""
        self._listeners[kind].append(listener)

    def put(self, value: Keyed) -> None:
        if isinstance(value, Node):
            value = replace(value, version=self.version + 1)
        kind = type(value)
        self._change(Changed(kind, updated=(value,)), self.state.all(kind).get(value.key), value)

    def remove(self, kind: type[Keyed], key: str) -> None:
        if before := self.state.all(kind).get(key):
            self._change(Changed(kind, removed=(key,)), before, None)

    def listing(self) -> list[Changed]:
        return [Changed(kind, updated=list(self.state.all(kind).values()), complete=True) for kind in KINDS]

    def _change(self, news: Changed, before: Keyed | None, after: Keyed | None) -> None:
        self.version += 1
        self.state.apply(news)
        for listener in self._listeners[news.kind]:
            listener(before, after)
        if self.watch:
            self.watch(news)
