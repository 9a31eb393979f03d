"""The one mutable index of the cluster and the cloud, and the read-only view that decisions get."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any, TypeVar

from reconciler.core.selector_index import SelectorIndex
from reconciler.core.table import NO_NODE, NodeTable
from reconciler.model.changes import Changed, Keyed, News, Outdated
from reconciler.model.groups import Group
from reconciler.model.nodes import Node
from reconciler.model.objects import Budget
from reconciler.model.pods import Pod, Shape
from reconciler.model.workloads import ReplicaSet

K = TypeVar("K", bound=Keyed)

NONE_OWNED: dict[str, Any] = {}


class Snapshot:
    """Costs nothing to take, and is valid until the state next changes."""

    def __init__(self) -> None:
        self.version = 0  # Moves whenever a value changes.
        self.table = NodeTable()
        self.pending: dict[str, Pod] = {}
        self.nodes_by_instance: dict[str, Node] = {}
        self.once_ready: set[tuple[str, float]] = set()  # Nodes that were seen Ready: name and time of creation.
        self.outdated: set[type[Keyed]] = set()
        self.loaded: set[type[Keyed]] = set()
        self.unreadable: set[type[Keyed]] = set()
        self._owned: dict[tuple[type, str], dict[str, Any]] = {}
        self._values: dict[type[Keyed], dict[str, Any]] = defaultdict(dict)
        self._claimants: dict[str, dict[str, Node]] = defaultdict(dict)  # By instance, then by name.
        self._group_names_by_instance: dict[str, str] = {}
        self._budgets: dict[str, SelectorIndex[str]] = defaultdict(SelectorIndex)

    def all(self, kind: type[K]) -> Mapping[str, K]:
        return self._values[kind]

    def pods_on(self, node_name: str) -> Collection[Pod]:
        row = self.table.rows.get(node_name)
        return () if row is None else self.table.pods[row].values()

    def pods_owned_by(self, uid: str) -> Collection[Pod]:
        return self._owned.get((Pod, uid), NONE_OWNED).values()

    def replica_sets_of(self, uid: str) -> Collection[ReplicaSet]:
        return self._owned.get((ReplicaSet, uid), NONE_OWNED).values()

    def group_of(self, node: Node) -> Group | None:
        return self.all(Group).get(self._group_names_by_instance.get(node.instance_id, ""))

    def budgets_of(self, shape: Shape) -> Iterator[Budget]:
        if shape.namespace in self._budgets:
            for key in self._budgets[shape.namespace].matching(shape.labels):
                yield self._values[Budget][key]


class ClusterState(Snapshot):
    def apply(self, news: News) -> bool:
        """Return whether a decision could now come out differently."""
        was_outdated = news.kind in self.outdated
        if isinstance(news, Outdated):
            (self.outdated.add if news.outdated else self.outdated.discard)(news.kind)
            return was_outdated != news.outdated
        changed = self._merge(news)
        self.version += changed
        if news.complete:
            changed |= was_outdated or news.kind not in self.loaded
            self.outdated.discard(news.kind)
            self.loaded.add(news.kind)
            (self.unreadable.add if news.unreadable else self.unreadable.discard)(news.kind)
        return changed

    def _merge(self, news: Changed) -> bool:
        values = self._values[news.kind]
        removed = news.removed
        if news.complete:
            listed = {value.key for value in news.updated}
            removed = [key for key in values if key not in listed]
        changed = False
        for key in removed:
            if key in values:
                self._unindex(gone := values.pop(key))
                if isinstance(gone, Node):
                    self.once_ready.discard((gone.name, gone.created_at))
                changed = True
        for value in news.updated:
            old = values.get(value.key)
            if old is None and news.echo:
                continue
            if old is not None:
                if old == value or (not news.complete and _is_older(value, old)):
                    continue
                self._unindex(old)
            values[value.key] = value
            self._index(value)
            changed = True
        return changed

    def _index(self, value: Keyed) -> None:
        if uid := _owner_uid(value):
            self._owned.setdefault((type(value), uid), {})[value.key] = value
        match value:
            case Pod(node_name=""):
                self.pending[value.key] = value
            case Pod():
                self.table.add_pod(value)
            case Node():
                self.table.set_node(value.name, value)
                if value.ready:
                    self.once_ready.add((value.name, value.created_at))
                if value.instance_id:
                    self._claimants[value.instance_id][value.name] = value
                    self._choose_node(value.instance_id)
            case Group():
                self._group_names_by_instance.update((instance.id, value.name) for instance in value.instances)
            case Budget():
                self._budgets[value.namespace].add(value.key, value.selector)

    def _unindex(self, value: Keyed) -> None:
        if uid := _owner_uid(value):
            del self._owned[type(value), uid][value.key]
            if not self._owned[type(value), uid]:
                del self._owned[type(value), uid]
        match value:
            case Pod(node_name=""):
                del self.pending[value.key]
            case Pod():
                self.table.remove_pod(value)
            case Node():
                self.table.set_node(value.name, NO_NODE)
                if value.instance_id:
                    del self._claimants[value.instance_id][value.name]
                    self._choose_node(value.instance_id)
            case Group():
                for instance in value.instances:
                    self._group_names_by_instance.pop(instance.id, None)
            case Budget():
                self._budgets[value.namespace].discard(value.key, value.selector)

    def _choose_node(self, instance_id: str) -> None:
        """An instance that registers again under another name leaves its old node behind, dead."""
        if nodes := self._claimants[instance_id].values():
            self.nodes_by_instance[instance_id] = max(nodes, key=lambda node: (node.ready, node.created_at, node.name))
        else:
            del self._claimants[instance_id], self.nodes_by_instance[instance_id]


def _owner_uid(value: Keyed) -> str:
    if isinstance(value, Pod):
        return value.owner.uid if value.owner else ""
    return value.owner_uid if isinstance(value, ReplicaSet) else ""


def _is_older(value: Keyed, held: Keyed) -> bool:
    """The reply to our own write can overtake the watch."""
    return isinstance(value, Node) and isinstance(held, Node) and value.version < held.version
