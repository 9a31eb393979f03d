"""Vertical scaling's port in virtual time, with the webhook, and the kubelet's part in resizes and OOM kills."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from reconciler.control.vertical_ports import Unresizable
from reconciler.core.vertical.admission import admit, reshaped
from reconciler.core.vertical.rulebook import Rulebook
from reconciler.model.changes import Changed, Keyed
from reconciler.model.names import CPU, MEMORY
from reconciler.model.pods import Pod
from reconciler.model.vertical import Checkpoint, ContainerUsage, LimitRange, Usage, Vpa
from reconciler.model.vertical_sizing import SCALED, OomKill, Sizing
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.faults import Faults
from reconciler.simulation.store import Store
from reconciler.simulation.usage import Usage as Loads
from reconciler.simulation.usage import container_share


class SimulatedVertical:
    def __init__(self, store: Store, loads: Loads, agenda: Agenda, faults: Faults) -> None:
        self.saved: dict[str, Checkpoint] = {}
        self.resized: list[Pod] = []
        self.say: Callable[[str], None] = lambda _: None
        self.can_resize = True  # As from Kubernetes 1.33.
        self.webhook_runs = self.webhook_is_called = True
        self.upstream_runs = False
        self._store, self._loads, self._agenda, self._faults = store, loads, agenda, faults
        self._rulebook = Rulebook()
        self._deferred: dict[str, Pod] = {}  # By uid.
        store.listen(Vpa, partial(self._note, Vpa))
        store.listen(LimitRange, partial(self._note, LimitRange))

    def apply(self, vpa: Vpa) -> None:
        """As `kubectl apply` does, which leaves the status alone."""
        old = self._store.state.all(Vpa).get(vpa.key)
        if old:
            self._store.put(replace(vpa, created_at=old.created_at, status=old.status))
        else:
            self._store.put(replace(vpa, created_at=vpa.created_at or self._agenda.now))

    def admit(self, pod: Pod) -> Pod:
        called = self._rulebook.vpas and self.webhook_runs and self.webhook_is_called
        if not (vpa := self._rulebook.governing(pod.shape, pod.owner) if called else None):
            return pod
        sizing = admit(pod.sizing, vpa, self._rulebook.bounds(pod.shape.namespace))
        return replace(pod, sizing=sizing, shape=reshaped(pod.shape, sizing))

    def settle(self) -> None:
        for uid, earlier in list(self._deferred.items()):
            pod = self._store.current(earlier)
            if pod is None or pod.sizing.resize != "Deferred":
                del self._deferred[uid]
            elif self._fits(pod):
                sizing = replace(pod.sizing, resize="")
                self._store.put(replace(pod, sizing=sizing, shape=reshaped(pod.shape, sizing)))

    # The port

    def usage(self) -> list[Usage]:
        with self._faults.around("usage"):
            return [self._measure(self._store.pods[key], used) for key, used in self._used_by_pod().items()]

    def checkpoints(self) -> list[Checkpoint]:
        with self._faults.around("checkpoints"):
            return list(self.saved.values())

    def save(self, checkpoint: Checkpoint) -> None:
        with self._faults.around("save"):
            self.saved[checkpoint.key] = checkpoint

    def discard(self, checkpoint_key: str) -> None:
        with self._faults.around("discard"):
            self.saved.pop(checkpoint_key, None)

    def write_status(self, vpa: Vpa) -> None:
        with self._faults.around("write_status"):
            if current := self._store.state.all(Vpa).get(vpa.key):
                self._store.put(replace(current, status=vpa.status))

    def resize(self, pod: Pod, sizing: Sizing) -> None:
        with self._faults.around("resize"):
            current = self._store.current(pod)
            if current is None or not self.can_resize or _qos(current.sizing) != _qos(sizing):
                raise Unresizable("the cluster cannot resize pods, or it would change the pod's QoS class")
            self.resized.append(current)
            allocatable = self._store.nodes[current.node_name].allocatable
            if any(sizing.request(resource) > allocatable[resource] for resource in SCALED):
                self._store.put(replace(current, sizing=replace(sizing, resize="Infeasible")))
                return
            # The scheduler counts the new requests at once, and the kubelet grants them when they fit.
            self._deferred[current.uid] = current
            sizing = replace(sizing, resize="Deferred")
            self._store.put(replace(current, sizing=sizing, shape=reshaped(current.shape, sizing)))
            self.settle()

    def webhook_is_up(self) -> bool:
        return self.webhook_runs

    def upstream_is_up(self) -> bool:
        return self.upstream_runs

    def _note(self, kind: type[Keyed], before: Keyed | None, after: Keyed | None) -> None:
        self._rulebook.apply(Changed(kind, [after] if after else [], [before.key] if before else []))

    def _fits(self, pod: Pod) -> bool:
        table = self._store.state.table
        row = table.rows[pod.node_name]
        return all(table.requested[resource][row] <= table.allocatable[resource][row] for resource in SCALED)

    def _used_by_pod(self) -> dict[str, dict[str, float]]:
        used: dict[str, dict[str, float]] = {}
        for workload in self._loads.loads:
            for resource in SCALED:
                for key, amount in self._loads.by_pod(workload, resource).items():
                    used.setdefault(key, {})[resource] = amount * (1000 if resource == CPU else 1)
        return used

    def _measure(self, pod: Pod, used: dict[str, float]) -> Usage:
        """A resource with no load is not used at all. Limits hold, and a container that needs more memory is killed."""
        containers, kills, now = [], [], self._agenda.now
        for one in pod.sizing.containers:
            amounts = {}
            for resource in SCALED:
                share = container_share(pod, one.name, resource) or 0
                amount = round(used.get(resource, 0) * share)
                amounts[resource] = min(amount, one.limits.get(resource) or amount)
                if resource == MEMORY and amounts[resource] < amount:
                    kills.append(OomKill(container=one.name, at=now, ran_seconds=60))
            containers.append(ContainerUsage(one.name, amounts[CPU], amounts[MEMORY]))
        if kills:
            self._store.put(replace(pod, sizing=replace(pod.sizing, oom_kills=tuple(kills))))
        return Usage(pod.key, now, tuple(containers))


def _qos(sizing: Sizing) -> str:
    if not any(one.requests for one in sizing.containers):
        return "BestEffort"
    guaranteed = all(len(one.limits) == len(SCALED) and one.limits == one.requests for one in sizing.containers)
    return "Guaranteed" if guaranteed else "Burstable"
