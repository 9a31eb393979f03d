"""Cluster Autoscaler's metrics, under its names and labels."""

from collections import Counter as Tally
from collections.abc import Callable, Iterator, Mapping

from msgspec import Struct
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from reconciler.control.observer import Outcome, Pass
from reconciler.control.recent import Drains
from reconciler.model.groups import Group
from reconciler.model.nodes import Cause
from reconciler.model.plan import Evict, Launch, LetGo, Nominate, Plan, Terminate, Withdraw
from reconciler.model.pods import Pod

PREFIX = "cluster_autoscaler_"
BUCKETS_SECONDS = [round(0.01 * 1.5**step, 6) for step in range(30)]


class LastPass(Struct, frozen=True):
    """What the gauges need, copied out of the snapshot so that they can be worked out when scraped."""

    plan: Plan
    groups: list[Group]
    pending: list[Pod]


class Metrics(Collector):
    def __init__(self, max_nodes_total: int, is_leader: Callable[[], bool]) -> None:
        self._max_nodes_total = max_nodes_total
        self._is_leader = is_leader
        self._last: LastPass | None = None
        self._drains = Drains()

        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._activity = Gauge(
            PREFIX + "last_activity", "When each activity last ran.", ["activity"], registry=self.registry
        )
        self._duration = Histogram(
            PREFIX + "function_duration_seconds",
            "How long planning takes.",
            ["function"],
            buckets=BUCKETS_SECONDS,
            registry=self.registry,
        ).labels("main")
        self._added = self._counter("scaled_up_nodes_total", "Nodes launched.")
        self._removed = self._counter(
            "scaled_down_nodes_total", "Nodes removed.", reason=("empty", "underutilized", "unready")
        )
        self._failed = self._counter(
            "failed_scale_ups_total", "Failed launches.", reason=("cloudProviderError", "timeout")
        )
        self._evicted = self._counter("evicted_pods_total", "Evictions.", eviction_result=("succeeded", "failed"))
        self._errors = self._counter("errors_total", "Failed actions.", type=("cloudProviderError", "apiCallError"))

    def _counter(self, name: str, meaning: str, **values_by_label: tuple[str, ...]) -> Counter:
        counter = Counter(PREFIX + name, meaning, list(values_by_label), registry=self.registry)
        # A series must start at zero, or `increase` misses its first step.
        for values in values_by_label.values():
            for value in values:
                counter.labels(value)
        return counter

    def planned(self, run: Pass) -> None:
        self._last = LastPass(run.plan, list(run.snapshot.all(Group).values()), list(run.snapshot.pending.values()))
        self._duration.observe(run.took_seconds)
        # Every pass considers both directions, and alerts written for Cluster Autoscaler watch each of these.
        for activity in ("main", "autoscaling", "scaleUp", "scaleDown"):
            self._activity.labels(activity).set(run.now)
        for setback in run.plan.setbacks:
            self._failed.labels("timeout" if setback.timed_out else "cloudProviderError").inc()

    def acted(self, outcome: Outcome) -> None:
        self._drains.note(outcome)
        match action := outcome.action:
            case Nominate():
                pass  # Losing a race with the scheduler is no error.
            case Evict():
                self._evicted.labels("failed" if outcome.error else "succeeded").inc()
            case _ if outcome.error:
                of_cloud = isinstance(action, Launch | Withdraw | Terminate | LetGo)
                self._errors.labels("cloudProviderError" if of_cloud else "apiCallError").inc()
            case Launch():
                self._added.inc(action.count)
            case Terminate():
                self._removed.labels(self._removal_reason(action, outcome.now)).inc()

    def _removal_reason(self, action: Terminate, now: float) -> str:
        if action.cause is Cause.UNDERUSED:
            return "empty" if self._drains.was_empty(action, now) else "underutilized"
        return "unready" if action.cause is Cause.DEAD else action.cause

    def collect(self) -> Iterator[GaugeMetricFamily]:
        # A former leader's figures would be added to its successor's.
        if self._last and self._is_leader():
            yield from _cluster_gauges(self._last, self._max_nodes_total)
            yield from _group_gauges(self._last)


def _cluster_gauges(last: LastPass, max_nodes_total: int) -> Iterator[GaugeMetricFamily]:
    plan, counts = last.plan, last.plan.cluster.counts
    states = {
        "ready": counts.ready,
        "unready": counts.unready,
        "notStarted": counts.not_started,
        "unregistered": counts.unregistered,
        "longUnregistered": counts.long_unregistered,
    }
    tried = Tally(pod.unschedulable for pod in last.pending if not pod.handling.gated)
    pending = {"unschedulable": tried[True], "scheduler_unprocessed": tried[False]}
    most_nodes = sum(group.max_size for group in last.groups)
    holds = Tally(str(kept.hold) for kept in plan.kept.values())
    yield _gauge("cluster_safe_to_autoscale", "1 while the cluster is healthy.", plan.cluster.healthy)
    yield _gauges("nodes_count", "Nodes.", "state", states)
    yield _gauges("node_groups_count", "Managed groups.", "node_group_type", {"autoscaled": len(last.groups)})
    yield _gauges("unschedulable_pods_count", "Pending pods.", "type", pending)
    yield _gauge("max_nodes_count", "The most nodes allowed.", min(most_nodes, max_nodes_total or most_nodes))
    yield _gauge("unneeded_nodes_count", "Nodes that only a timer or the queue keeps.", plan.cluster.candidates)
    yield _gauges("unremovable_nodes_count", "Nodes that are staying.", "reason", holds)
    yield _gauge("scale_down_in_cooldown", "1 while scale-down pauses.", plan.cooling_down)


def _group_gauges(last: LastPass) -> Iterator[GaugeMetricFamily]:
    for name, meaning, field in (
        ("node_group_min_count", "A group's minimum size.", "min_size"),
        ("node_group_max_count", "A group's maximum size.", "max_size"),
        ("node_group_target_count", "A group's desired capacity.", "desired"),
    ):
        yield _gauges(name, meaning, "node_group", {group.name: getattr(group, field) for group in last.groups})
    standings = last.plan.groups
    healthy = {name: standing.healthy for name, standing in standings.items()}
    yield _gauges("node_group_healthiness", "1 while a group is healthy.", "node_group", healthy)
    resting = GaugeMetricFamily(
        PREFIX + "node_group_backoff_status", "1 while a group rests.", labels=["node_group", "reason"]
    )
    for name, standing in standings.items():
        if standing.backoff:
            resting.add_metric([name, standing.backoff.code], 1)
    yield resting


def _gauge(name: str, meaning: str, value: float) -> GaugeMetricFamily:
    return GaugeMetricFamily(PREFIX + name, meaning, value=float(value))


def _gauges(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(PREFIX + name, meaning, labels=[label])
    for label_value, value in values.items():
        family.add_metric([label_value], value)
    return family
