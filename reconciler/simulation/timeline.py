"""A run's story: what the scenario did, what the reconciler did about it, and what came of that."""

from typing import Literal

from msgspec import Struct

from reconciler.control.narration import describe, describe_setback, describe_unplaced
from reconciler.control.observer import Outcome, Pass
from reconciler.control.recent import Recent
from reconciler.model.horizontal import HorizontalAutoscaler
from reconciler.model.phrases import counted, listed
from reconciler.model.plan import Evict
from reconciler.model.pods import Shape
from reconciler.model.quantities import format_duration
from reconciler.simulation.agenda import START

Source = Literal["scenario", "reconciler", "autoscaler", "cluster", "trouble"]

REPEAT_SECONDS = 600  # A complaint is not repeated sooner.


class Line(Struct, frozen=True):
    seconds: float
    source: Source
    text: str


class Timeline:
    def __init__(self) -> None:
        self.lines: list[Line] = []
        self._complaints = Recent(REPEAT_SECONDS)
        self._unplaced: set[Shape] = set()
        self._evictions: dict[str, tuple[int, list[str]]] = {}  # By node: its latest line's index and pods.
        self._waiting_since: float | None = None
        self._most_waiting = 0

    def add(self, now: float, source: Source, text: str) -> None:
        self.lines.append(Line(round(now - START, 3), source, text))

    def planned(self, run: Pass) -> None:
        for setback in run.plan.setbacks:
            self.add(run.now, "trouble", describe_setback(setback))
        for unplaced in run.plan.unplaced:
            if unplaced.shape not in self._unplaced:
                self._complain(run.now, describe_unplaced(unplaced))
        self._unplaced = {unplaced.shape for unplaced in run.plan.unplaced}

    def acted(self, outcome: Outcome) -> None:
        text = describe(outcome)
        if text and outcome.error:
            self._complain(outcome.now, text)
        elif isinstance(outcome.action, Evict):
            if not outcome.action.pod.shape.daemon:
                self._add_eviction(outcome.now, outcome.action.pod.node_name, outcome.action.pod.key)
        elif text:
            self.add(outcome.now, "reconciler", text)

    def note_sync(self, now: float, autoscaler: HorizontalAutoscaler) -> None:
        before, after = autoscaler.current_replicas, autoscaler.desired_replicas
        if before != after:
            name = autoscaler.workload.partition("/")[2].removeprefix("default/")
            readings = zip(autoscaler.metrics, autoscaler.readings, strict=False)
            shares = [
                f"{m.name} at {reading / m.target:.0%} of target" for m, reading in readings if reading is not None
            ]
            why = f" ({', '.join(shares)})" if shares else ""
            self.add(now, "autoscaler", f"The HPA scaled {name} from {before} to {counted(after, 'replica')}{why}")

    def note_waiting(self, now: float, pods: int) -> None:
        self._most_waiting = max(self._most_waiting, pods)
        if pods and self._waiting_since is None:
            self._waiting_since = now
        elif not pods and self._waiting_since is not None:
            took = format_duration(round(now - self._waiting_since))
            self.add(now, "cluster", f"No pod is waiting, after {took} with a queue of up to {self._most_waiting}")
            self._waiting_since, self._most_waiting = None, 0

    def _complain(self, now: float, text: str) -> None:
        if self._complaints.is_news(text, now):
            self.add(now, "trouble", text)

    def _add_eviction(self, now: float, node_name: str, pod_key: str) -> None:
        """Evictions from one node share a line, while nothing else comes between them."""
        index, pods = self._evictions.get(node_name, (None, []))
        if index != len(self.lines) - 1:
            self.add(now, "reconciler", "")
            index, pods = self._evictions[node_name] = len(self.lines) - 1, []
        pods.append(pod_key)
        self.lines[-1] = Line(self.lines[-1].seconds, "reconciler", f"Evicted {listed(pods)} from {node_name}")
