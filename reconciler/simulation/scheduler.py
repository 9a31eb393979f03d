"""kube-scheduler's queue and its preemption. The filters and scores are the planner's own."""

import math

from msgspec.structs import replace

from reconciler.core.layout import Layout
from reconciler.model.nodes import Node
from reconciler.model.objects import Claim, StorageClass, Volume
from reconciler.model.pods import Pod, Shape
from reconciler.simulation.faults import Faults
from reconciler.simulation.ledger import Ledger
from reconciler.simulation.pods import Pods
from reconciler.simulation.store import Store
from reconciler.simulation.volumes import Volumes


class Scheduler:
    def __init__(self, store: Store, pods: Pods, volumes: Volumes, faults: Faults, ledger: Ledger) -> None:
        self._store, self._pods, self._volumes, self._faults, self._ledger = store, pods, volumes, faults, ledger
        self._outdated = False
        self._lowest_priority = math.inf  # Of any pod ever bound.
        self._preempting: dict[str, str] = {}  # By uid, the node whose victims a pod waits for.
        store.listen(Pod, self._note_pod)
        for kind in (Node, Claim, Volume, StorageClass):
            store.listen(kind, self._note)

    def settle(self) -> None:
        if not self._outdated:
            return
        self._outdated = False
        queue = sorted((pod for pod in self._store.state.pending.values() if not pod.handling.gated), key=self._turn)
        if not queue:
            return
        layout = Layout(self._store.state)
        placed, failed = self._place(layout, queue)
        victims = [] if placed else self._preempt(layout, failed)
        for pod, node_name in placed:
            self._volumes.follow(pod, node_name)
            self._pods.bind(pod, node_name)
            self._lowest_priority = min(self._lowest_priority, pod.shape.priority)
        for pod in failed:
            nominated = self._preempting.get(pod.uid, pod.nominated_node)
            if not pod.unschedulable or nominated != pod.nominated_node:
                self._store.put(replace(pod, unschedulable=True, nominated_node=nominated))
        for victim in victims:
            self._ledger.preempted.append(victim)
            self._pods.delete(victim)

    def _note(self, before: object, after: object) -> None:
        self._outdated = True

    def _note_pod(self, before: Pod | None, after: Pod | None) -> None:
        if not (before and after) or (before.node_name, before.shape) != (after.node_name, after.shape):
            self._outdated = True

    def _nominated(self, pod: Pod) -> str:
        return "" if self._faults.nominations_ignored else pod.nominated_node

    def _turn(self, pod: Pod) -> tuple[int, bool, bool, float]:
        """A nomination reserves room, so a pod whose node is Ready goes before others of its priority."""
        node = self._store.nodes.get(self._nominated(pod))
        return -pod.shape.priority, not pod.shape.daemon, not (node and node.ready), pod.created_at

    def _place(self, layout: Layout, queue: list[Pod]) -> tuple[list[tuple[Pod, str]], list[Pod]]:
        placed, failed = [], []
        hopeless: set[Shape] = set()
        provisioning: set[Claim] = set()
        for pod in queue:
            unbound = self._volumes.unbound(pod)
            if unbound and not provisioning.isdisjoint(unbound):
                continue  # The next pass knows the volume's zone.
            if pod.shape not in hopeless and (node_name := layout.schedule(pod.shape, self._nominated(pod))):
                placed.append((pod, node_name))
                provisioning.update(unbound)
                self._preempting.pop(pod.uid, None)
                continue
            hopeless.add(pod.shape)
            failed.append(pod)
            if self._awaits_victims(pod):
                layout.place(pod.shape, layout.rows[self._preempting[pod.uid]])
            else:
                self._preempting.pop(pod.uid, None)
        return placed, failed

    def _awaits_victims(self, pod: Pod) -> bool:
        node_name = self._preempting.get(pod.uid)
        return node_name is not None and any(other.shape.terminating for other in self._store.state.pods_on(node_name))

    def _preempt(self, layout: Layout, failed: list[Pod]) -> list[Pod]:
        """Make room for pods that outrank others, and return the victims."""
        hopeful = [pod for pod in failed if pod.shape.priority > self._lowest_priority]
        if not hopeful:
            return []
        bound = [pod for pod in self._store.pods.values() if pod.node_name and not pod.shape.daemon]
        _book(layout, [pod for pod in bound if pod.shape.terminating], -1)
        staying = {pod.key: pod for pod in bound if not pod.shape.terminating}
        victims: list[Pod] = []
        hopeless: set[Shape] = set()
        for pod in hopeful:
            if pod.uid in self._preempting or pod.shape in hopeless or layout.schedule(pod.shape):
                continue  # Room is being freed for it already, or cannot be.
            lesser = [other for other in staying.values() if other.shape.priority < pod.shape.priority]
            if chosen := _victims_for(layout, pod.shape, lesser):
                self._preempting[pod.uid] = chosen[0].node_name
                victims += [staying.pop(victim.key) for victim in chosen]
            else:
                hopeless.add(pod.shape)
        return victims


def _victims_for(layout: Layout, shape: Shape, lesser: list[Pod]) -> list[Pod]:
    """On the first node where it helps, as few and as low as will do. The layout then holds the pod in their stead."""
    _book(layout, lesser, -1)
    nodes = layout.fitting_nodes(shape)
    victims = []
    _book(layout, [pod for pod in lesser if pod.node_name not in nodes[:1]], 1)
    for pod in sorted((pod for pod in lesser if pod.node_name in nodes[:1]), key=lambda pod: -pod.shape.priority):
        _book(layout, [pod], 1)
        if not layout.room(shape)[layout.rows[pod.node_name]]:
            _book(layout, [pod], -1)
            victims.append(pod)
    if victims:
        layout.place(shape, layout.rows[nodes[0]])
    return victims


def _book(layout: Layout, pods: list[Pod], count: int) -> None:
    for pod in pods:
        layout.place(pod.shape, layout.rows[pod.node_name], count)
