"""A node's life, as its kubelet, the cloud controller and the node controller make it."""

from functools import partial
from random import Random

from msgspec.structs import replace

from reconciler.model.groups import Group
from reconciler.model.names import HOSTNAME, INSTANCE_TYPE
from reconciler.model.nodes import Node, Taint
from reconciler.model.objects import AttachLimits
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.budgets import Budgets
from reconciler.simulation.ledger import Breach, Ending, Ledger, Loss, Machine
from reconciler.simulation.pods import Pods
from reconciler.simulation.store import Store

NOT_READY = Taint("node.kubernetes.io/not-ready")
UNREACHABLE = Taint("node.kubernetes.io/unreachable")
UNREACHABLE_EVICTS = Taint(UNREACHABLE.key, effect="NoExecute")

REGISTERS_AT = 0.75  # Of the boot time. It turns Ready in the last tenth.
TOLERATED_SECONDS = 300  # How long pods stay on an unreachable node.
LINGER_SECONDS = 10  # How long a Node outlives its instance.
OLD_SECONDS = 86_400  # The age of a node that is there from the start.


class Kubelets:
    def __init__(
        self, store: Store, pods: Pods, budgets: Budgets, agenda: Agenda, ledger: Ledger, random: Random
    ) -> None:
        self.boot_seconds = 60.0
        self._store, self._pods, self._budgets = store, pods, budgets
        self._agenda, self._ledger, self._random = agenda, ledger, random
        self._halted: set[str] = set()

    def boot(self, machine: Machine, group: Group, *, at_once: bool) -> None:
        if at_once:
            self._register(machine, group, ready=True)
            return
        ready_seconds = self._random.uniform(0.9, 1) * self.boot_seconds
        self._agenda.after(REGISTERS_AT * self.boot_seconds, partial(self._register, machine, group, ready=False))
        self._agenda.after(ready_seconds, partial(self._become_ready, machine.node_name))

    def halt(self, name: str, ending: Ending) -> None:
        self._halted.add(name)
        if name not in self._store.nodes:
            return
        if name not in self._pods.silent_nodes:  # A dead node's pods were gone already.
            self._record_losses(name, ending)
            self.fail(name)
        self._agenda.after(LINGER_SECONDS, partial(self._delete, name))

    def fail(self, name: str) -> None:
        """The kubelet falls silent."""
        if name in self._pods.silent_nodes:
            return
        node = self._store.nodes[name]
        taints = (*node.taints, UNREACHABLE, UNREACHABLE_EVICTS)
        self._store.put(replace(node, ready=False, ready_changed_at=self._agenda.now, taints=taints))
        self._pods.silence(name)
        self._agenda.after(TOLERATED_SECONDS, partial(self._give_up_on, name, self._agenda.now))

    def recover(self, name: str) -> None:
        if name in self._pods.silent_nodes and name not in self._halted:
            self._pods.resume(name)
            self._become_ready(name)

    def _register(self, machine: Machine, group: Group, *, ready: bool) -> None:
        name, template = machine.node_name, group.template
        if name in self._halted:
            return
        since = self._agenda.now - (OLD_SECONDS if ready else 0)
        self._store.put(AttachLimits(key=name, volumes_by_driver=template.attach_limits))
        self._store.put(
            Node(
                name=name,
                instance_id=machine.id,
                labels={INSTANCE_TYPE: machine.instance_type, **template.labels, HOSTNAME: name},
                taints=template.taints if ready else (NOT_READY, *template.taints),
                allocatable=template.allocatable,
                created_at=since,
                ready=ready,
                ready_changed_at=since,
            )
        )

    def _become_ready(self, name: str) -> None:
        if (node := self._store.nodes.get(name)) and name not in self._pods.silent_nodes:
            taints = tuple(taint for taint in node.taints if taint.key not in (NOT_READY.key, UNREACHABLE.key))
            self._store.put(replace(node, ready=True, ready_changed_at=self._agenda.now, taints=taints))

    def _give_up_on(self, name: str, failed_at: float) -> None:
        node = self._store.nodes.get(name)
        if node and not node.ready and node.ready_changed_at == failed_at:
            for pod in self._store.pods_on(name):
                if not pod.shape.daemon:
                    self._pods.delete(pod)

    def _record_losses(self, name: str, ending: Ending) -> None:
        now = self._agenda.now
        pods = [pod for pod in self._store.pods_on(name) if not pod.shape.daemon]
        for pod in pods:
            losses = self._ledger.cut_short if pod.shape.terminating else self._ledger.lost
            losses.append(Loss(at=now, pod=pod, ending=ending))
        self._ledger.breaches += [Breach(at=now, budget=key, ending=ending) for key in self._budgets.broken_by(pods)]

    def _delete(self, name: str) -> None:
        self._store.remove(Node, name)
        self._store.remove(AttachLimits, name)
        for pod in self._store.pods_on(name):
            self._pods.remove(pod)
