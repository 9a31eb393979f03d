"""The Horizontal Pod Autoscaler's controller in virtual time."""

from functools import partial

from msgspec.structs import replace

from reconciler.core.horizontal.pacing import History
from reconciler.core.horizontal.proposals import Measured, Observation, Scale
from reconciler.core.horizontal.sync import sync
from reconciler.model.horizontal import SYNC_SECONDS, HorizontalAutoscaler, Metric
from reconciler.model.names import CPU
from reconciler.model.pods import Pod
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.store import Store
from reconciler.simulation.usage import Usage, container_share
from reconciler.simulation.workloads import Workloads

SAMPLE_WINDOW_SECONDS = 15  # metrics-server's. A pod's CPU does not count until it has been Ready for a whole one.


class Autoscalers:
    """Syncs every HorizontalAutoscaler that is put in the store."""

    def __init__(self, store: Store, workloads: Workloads, usage: Usage, agenda: Agenda) -> None:
        self._store, self._workloads, self._usage, self._agenda = store, workloads, usage, agenda
        self._histories: dict[str, History] = {}
        self._ready_at: dict[str, float] = {}  # By pod uid.
        store.listen(HorizontalAutoscaler, self._note_autoscaler)
        store.listen(Pod, self._note_pod)

    def _note_autoscaler(self, before: HorizontalAutoscaler | None, after: HorizontalAutoscaler | None) -> None:
        if after and after.key not in self._histories:
            self._agenda.after(SYNC_SECONDS, partial(self._sync, after.key))
        if after and not before:
            self._histories[after.key] = History()

    def _note_pod(self, before: Pod | None, after: Pod | None) -> None:
        if before and not after:
            self._ready_at.pop(before.uid, None)
        elif before and after and after.ready != before.ready:
            self._ready_at[after.uid] = self._agenda.now

    def _sync(self, key: str) -> None:
        autoscaler = self._store.state.all(HorizontalAutoscaler).get(key)
        if autoscaler is None:
            del self._histories[key]
            return
        self._agenda.after(SYNC_SECONDS, partial(self._sync, key))
        if (workload := self._workloads.get(autoscaler.workload)) is None:
            return
        pods = list(self._store.state.pods_owned_by(workload.key))
        scale = Scale(wanted=workload.replicas, existing=sum(not pod.shape.terminating for pod in pods))
        seen = [self._observe(metric, workload.key, pods) for metric in autoscaler.metrics]
        synced, self._histories[key] = sync(autoscaler, self._histories[key], scale, seen, self._agenda.now)
        if synced.desired_replicas != workload.replicas:
            self._workloads.apply(replace(workload, replicas=synced.desired_replicas))
        if synced != autoscaler:
            self._store.put(synced)

    def _observe(self, metric: Metric, workload: str, pods: list[Pod]) -> Observation:
        used = self._usage.by_pod(workload, metric.name) if metric.per_pod else {}
        total = self._usage.total(workload, metric.name)
        measured = [self._measure(metric, pod, used.get(pod.key)) for pod in pods]
        return Observation(measured, None if total is None else round(total * 1000))

    def _measure(self, metric: Metric, pod: Pod, used: float | None) -> Measured:
        share = container_share(pod, metric.container, metric.name) if metric.container else 1
        return Measured(
            value=None if used is None or share is None else round(used * share * 1000),
            request=requested(metric, pod),
            window_began_at=self._agenda.now - SAMPLE_WINDOW_SECONDS,
            phase="Running" if pod.started else "Pending",
            terminating=pod.shape.terminating,
            ready=pod.ready,
            started_at=pod.created_at,
            ready_changed_at=self._ready_at.get(pod.uid, pod.created_at),
        )


def requested(metric: Metric, pod: Pod) -> int | None:
    """In thousandths. `None` if a container that the metric covers requests none."""
    sizing, scale = pod.sizing, 1 if metric.name == CPU else 1000
    if sizing.pod_level and not metric.container:
        return pod.shape.requests.get(metric.name, 0) * scale or None
    amounts = [one.requests.get(metric.name) for one in sizing.containers if metric.container in ("", one.name)]
    if not amounts or None in amounts:
        return None
    return (sum(filter(None, amounts)) + (0 if metric.container else sizing.beside.get(metric.name, 0))) * scale
