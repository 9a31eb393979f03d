"""What a run cost, and how long its pods waited."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

from msgspec import Struct

from reconciler.model.names import CPU, GPU, MEMORY
from reconciler.model.pods import Pod
from reconciler.simulation.world import Simulation


class Sample(Struct, frozen=True, kw_only=True, rename="camel"):
    """How things stand from this moment until the next sample's. DaemonSet pods are not counted as pods."""

    seconds: float
    placed_pods: int
    waiting_pods: int
    instances: Mapping[str, int]  # By pool.
    usd_per_hour: float
    wasted_usd_per_hour: float


class Summary(Struct, frozen=True, kw_only=True, rename="camel"):
    seconds: float
    cost_usd: float
    wasted_usd: float
    node_hours: float
    peak_nodes: int
    final_nodes: Mapping[str, int]
    launched: int
    terminated: int
    pods_created: int
    pods_that_waited: int
    pods_still_waiting: int
    waited_pod_seconds: float
    median_wait_seconds: float  # Of the pods that waited.
    longest_wait_seconds: float
    evictions: int
    preemptions: int
    lost_pods: Mapping[str, int]  # By how their instance ended.
    budget_breaches: int


class Meter:
    """Follows a simulation from before it has any pods. `sample` is to be called after every step."""

    def __init__(self, simulation: Simulation) -> None:
        self.samples: list[Sample] = []
        self._simulation, self._store, self._ledger = simulation, simulation.cluster.store, simulation.ledger
        self._placed = self._waiting = self._created = 0
        self._waits: list[float] = []
        self._requested: dict[str, Counter[str]] = defaultdict(Counter)  # By node.
        self._used_usd_per_hour: dict[str, float] = {}  # By node.
        self._changed_nodes: set[str] = set()
        self._fleet_version = (-1, 0)
        self._instances: dict[str, int] = {}
        self._usd_per_hour = 0.0
        self._store.listen(Pod, self._note)

    def sample(self) -> None:
        fleet_version = len(self._ledger.machines), len(self._ledger.terminations)
        if fleet_version != self._fleet_version:
            self._changed_nodes.update(ended.node_name for ended in self._ledger.terminations[self._fleet_version[1] :])
            self._fleet_version, self._instances = fleet_version, self._simulation.sizes()
            groups = self._simulation.cloud.truth.values()
            self._usd_per_hour = math.fsum(group.usd_per_hour * len(group.live) for group in groups)
        elif not self._changed_nodes:
            return
        self._used_usd_per_hour |= {name: self._used(name) for name in self._changed_nodes if name}
        self._changed_nodes.clear()
        self.samples.append(
            Sample(
                seconds=round(self._simulation.agenda.elapsed_seconds, 3),
                placed_pods=self._placed,
                waiting_pods=self._waiting,
                instances=self._instances,
                usd_per_hour=round(self._usd_per_hour, 6),
                wasted_usd_per_hour=round(self._usd_per_hour - math.fsum(self._used_usd_per_hour.values()), 6),
            )
        )

    def summary(self) -> Summary:
        simulation, ledger = self._simulation, self._ledger
        waits = [*self._waits, *(simulation.agenda.now - pod.created_at for pod in simulation.pending())]
        waits = sorted(round(wait, 3) for wait in waits if wait > 0)
        seconds = simulation.agenda.elapsed_seconds
        return Summary(
            seconds=seconds,
            cost_usd=_hours_of(lambda sample: sample.usd_per_hour, self.samples, seconds),
            wasted_usd=_hours_of(lambda sample: sample.wasted_usd_per_hour, self.samples, seconds),
            node_hours=_hours_of(lambda sample: sum(sample.instances.values()), self.samples, seconds),
            peak_nodes=max(sum(sample.instances.values()) for sample in self.samples),
            final_nodes=simulation.sizes(),
            launched=len(ledger.launches),
            terminated=len(ledger.terminations),
            pods_created=self._created,
            pods_that_waited=len(waits),
            pods_still_waiting=self._waiting,
            waited_pod_seconds=round(math.fsum(waits), 3),
            median_wait_seconds=waits[len(waits) // 2] if waits else 0,
            longest_wait_seconds=max(waits, default=0),
            evictions=len(ledger.evicted),
            preemptions=len(ledger.preempted),
            lost_pods=dict(Counter(loss.ending.value for loss in ledger.lost)),
            budget_breaches=len(ledger.breaches),
        )

    def _note(self, before: Pod | None, after: Pod | None) -> None:
        if before and after and before.node_name == after.node_name:
            if before.shape.requests != after.shape.requests:  # Resized in place.
                self._count(before, -1)
                self._count(after, 1)
            return
        if before:
            self._count(before, -1)
            if not before.node_name and not before.shape.daemon:
                self._waits.append(self._simulation.agenda.now - before.created_at)
        if after:
            self._count(after, 1)
            self._created += not before and not after.shape.daemon

    def _count(self, pod: Pod, sign: int) -> None:
        self._changed_nodes.add(pod.node_name)
        for resource in (CPU, MEMORY, GPU):
            self._requested[pod.node_name][resource] += sign * pod.shape.requests.get(resource, 0)
        if not pod.shape.daemon:
            self._placed += sign * bool(pod.node_name)
            self._waiting += sign * (not pod.node_name)

    def _used(self, name: str) -> float:
        """A node's price, times the share that pods request of its most requested resource."""
        node = self._store.nodes.get(name)
        if node is None or (machine := self._ledger.machines[node.instance_id]).ending:
            return 0
        shares = [amount / node.allocatable[resource] for resource, amount in self._requested[name].items() if amount]
        return machine.usd_per_hour * max(shares, default=0)


def _hours_of(rate: Callable[[Sample], float], samples: Sequence[Sample], end_seconds: float) -> float:
    spans = pairwise([*(sample.seconds for sample in samples), end_seconds])
    total = math.fsum(rate(sample) * (end - start) for sample, (start, end) in zip(samples, spans, strict=True))
    return round(total / 3600, 6)
