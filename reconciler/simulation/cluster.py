"""The Cluster port in virtual time, and the control plane behind it."""

from collections.abc import Sequence
from random import Random

from msgspec.structs import replace

from reconciler.control.ports import Event, Eviction, Refused
from reconciler.model.names import CANDIDATE_TAINT, REMOVAL_TAINT
from reconciler.model.nodes import Node, Phase, Removal, Taint
from reconciler.model.pods import Pod
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.autoscalers import Autoscalers
from reconciler.simulation.budgets import Budgets
from reconciler.simulation.faults import Faults
from reconciler.simulation.kubelets import Kubelets
from reconciler.simulation.ledger import Ledger
from reconciler.simulation.pods import Pods
from reconciler.simulation.scheduler import Scheduler
from reconciler.simulation.store import Store
from reconciler.simulation.usage import Usage
from reconciler.simulation.vertical import SimulatedVertical
from reconciler.simulation.volumes import Volumes
from reconciler.simulation.workloads import Workloads


class SimulatedCluster:
    def __init__(self, zones: Sequence[str], agenda: Agenda, faults: Faults, ledger: Ledger, random: Random) -> None:
        self.store = Store()
        self.pods = Pods(self.store, agenda, random)
        self.volumes = Volumes(self.store, zones, random)
        self.workloads = Workloads(self.store, self.pods, self.volumes)
        self.usage = Usage(self.store, agenda)
        self.autoscalers = Autoscalers(self.store, self.workloads, self.usage, agenda)
        self.vertical = SimulatedVertical(self.store, self.usage, agenda, faults)
        self.pods.admit = self.vertical.admit
        self.budgets = Budgets(self.store, self.workloads.replicas_of)
        self.kubelets = Kubelets(self.store, self.pods, self.budgets, agenda, ledger, random)
        self.status = self.memory = ""
        self._scheduler = Scheduler(self.store, self.pods, self.volumes, faults, ledger)
        self._faults, self._ledger = faults, ledger
        self._cordoned_by_mark: set[str] = set()

    def settle(self) -> None:
        """Let the controllers and the scheduler answer all that has changed, and each other."""
        while True:
            version = self.store.version
            self.workloads.settle()
            self.vertical.settle()
            self._scheduler.settle()
            self.budgets.settle()
            if version == self.store.version:
                return

    def mark(self, node: Node, removal: Removal | None, *, cordon: bool) -> Node:
        with self._faults.around("mark"):
            current = self.store.nodes.get(node.name)
            if current is None or (current.removal, current.protected) != (node.removal, node.protected):
                raise Refused(f"the node {node.name} is gone, or has changed")
            taints = tuple(taint for taint in current.taints if taint.key not in (REMOVAL_TAINT, CANDIDATE_TAINT))
            cordoned = current.cordoned and node.name not in self._cordoned_by_mark
            self._cordoned_by_mark.discard(node.name)
            if removal and removal.phase is not Phase.MAKING_ROOM:
                taints += (Taint(REMOVAL_TAINT),)
                if cordon and not cordoned:
                    cordoned = True
                    self._cordoned_by_mark.add(node.name)
            self.store.put(replace(current, removal=removal, taints=taints, cordoned=cordoned))
            return self.store.nodes[node.name]

    def pods_on(self, node_name: str) -> list[Pod]:
        with self._faults.around("pods_on"):
            return self.store.pods_on(node_name)

    def evict(self, pod: Pod, grace_seconds: int) -> Eviction:
        with self._faults.around("evict"):
            current = self.store.current(pod)
            if current is None:
                return Eviction.GONE
            if not self.budgets.allow(current):
                return Eviction.BLOCKED
            if not current.shape.daemon and not current.shape.terminating:
                self._ledger.evicted.append(current)
            self.pods.delete(current, grace_seconds)
            return Eviction.STARTED

    def nominate(self, pod: Pod, node_name: str) -> None:
        with self._faults.around("nominate"):
            current = self.store.current(pod)
            if current is None or current.node_name or current.nominated_node != pod.nominated_node:
                raise Refused(f"the pod {pod.key} is gone, bound or nominated anew")
            self.store.put(replace(current, nominated_node=node_name))

    def record(self, event: Event) -> None:
        with self._faults.around("record"):
            self._ledger.events.append(event)

    def publish(self, status: str | None, memory: str) -> None:
        with self._faults.around("publish"):
            self.status, self.memory = status or "", memory

    def recall(self) -> str:
        with self._faults.around("recall"):
            return self.memory
