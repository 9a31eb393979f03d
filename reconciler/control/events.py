"""Kubernetes events, with Cluster Autoscaler's reasons."""

import logging
from collections import deque
from collections.abc import Callable, Iterator

from reconciler.control import narration
from reconciler.control.observer import Outcome, Pass
from reconciler.control.ports import Cluster, Event, PortError
from reconciler.control.recent import Drains, Recent
from reconciler.model.nodes import Cause, Phase
from reconciler.model.plan import Evict, Launch, Mark, Obstacle, Terminate, Unplaced

log = logging.getLogger(__name__)

PER_SECOND = 10
BURST = 100
BACKLOG = 1000
REPEAT_SECONDS = 300
UNPLACED_REPEAT_SECONDS = 1800  # The API server keeps an event for an hour.
PODS_REVIEWED_PER_SECOND = 10_000


class EventRecorder:
    """Queues events and sends them at a steady rate, one batch at a time. Those about pending pods go last."""

    def __init__(self, cluster: Cluster, submit: Callable[[Callable[[], None]], object]) -> None:
        self._cluster = cluster
        self._submit = submit
        self._urgent: deque[Event] = deque(maxlen=BACKLOG)
        self._about_pending: deque[Event] = deque(maxlen=BACKLOG)
        self._said = Recent(REPEAT_SECONDS)
        self._told_unplaced = Recent(UNPLACED_REPEAT_SECONDS)
        self._drains = Drains()
        self._review_at = 0.0
        self._spent_until = 0.0  # When the events sent so far would have ended, at the steady rate.
        self._sending = False
        self._failing = False

    def planned(self, run: Pass) -> None:
        for setback in run.plan.setbacks:
            reason = "ScaleUpTimedOut" if setback.timed_out else "FailedToScaleUpGroup"
            self._say(_warning(reason, narration.describe_setback(setback)), run.now)
        if not run.plan.cluster.healthy and self._said.is_news("ClusterUnhealthy", run.now):
            self._urgent.append(_warning("ClusterUnhealthy", narration.describe_health(run.plan.cluster)))
        if run.now >= self._review_at:
            # Smallest first, so that one huge workload cannot hide the others.
            for unplaced in sorted(run.plan.unplaced, key=lambda unplaced: len(unplaced.pods)):
                self._review(unplaced, run.now)
            self._review_at = run.now + sum(len(each.pods) for each in run.plan.unplaced) / PODS_REVIEWED_PER_SECOND
        self._send(run.now)

    def acted(self, outcome: Outcome) -> None:
        self._drains.note(outcome)
        message = narration.describe(outcome)
        if message is None:
            return
        for event in _failure_events(outcome, message) if outcome.error else self._success_events(outcome, message):
            self._say(event, outcome.now)
        if isinstance(outcome.action, Launch) and not outcome.error:
            triggered = f"pod triggered scale-up: {narration.growth(outcome.action)}"
            pods = outcome.action.pods[:BACKLOG]
            self._about_pending.extend(Event(subject=pod, reason="TriggeredScaleUp", message=triggered) for pod in pods)
        self._send(outcome.now)

    def _success_events(self, outcome: Outcome, message: str) -> Iterator[Event]:
        match action := outcome.action:
            case Launch():
                yield Event(subject=None, reason="ScaledUpGroup", message=message)
            case Mark(removal=None) if action.node.removal:
                yield Event(subject=action.node, reason="ScaleDownFailed", message=message, type="Warning")
            case Mark() if action.removal and action.removal.phase is Phase.DRAINING:
                yield Event(subject=action.node, reason="ScaleDown", message=message)
            case Evict():
                why = narration.CAUSES[action.cause]
                yield Event(subject=action.pod, reason="ScaleDown", message=f"{message}, which is going: {why}")
            case Terminate(cause=Cause.NEVER_JOINED):
                yield Event(subject=None, reason="DeleteUnregistered", message=message)
            case Terminate():
                reason = "ScaleDownEmpty" if self._drains.was_empty(action, outcome.now) else "ScaleDown"
                yield Event(subject=None, reason=reason, message=message)

    def _review(self, unplaced: Unplaced, now: float) -> None:
        limit = next((each for each in unplaced.refusals.values() if each.obstacle is Obstacle.CLUSTER_LIMIT), None)
        if limit and self._said.is_news("MaxNodesTotalReached", now):
            self._urgent.append(_warning("MaxNodesTotalReached", f"The cluster may not grow: {limit.detail}"))
        obstacles = frozenset(refusal.obstacle for refusal in unplaced.refusals.values())
        message = ""
        for pod in unplaced.pods:
            if len(self._about_pending) >= BURST:
                return  # A later pass reaches the rest, if they are still pending.
            if self._told_unplaced.is_news((pod.uid, obstacles), now):
                message = message or f"pod didn't trigger scale-up: {narration.describe_refusals(unplaced.refusals)}"
                self._about_pending.append(Event(subject=pod, reason="NotTriggerScaleUp", message=message))

    def _say(self, event: Event, now: float) -> None:
        if self._said.is_news((event.subject.key if event.subject else "", event.reason, event.message), now):
            self._urgent.append(event)

    def _send(self, now: float) -> None:
        if self._sending:
            return
        self._spent_until = max(self._spent_until, now - BURST / PER_SECOND)
        allowed = int((now - self._spent_until) * PER_SECOND)
        batch: list[Event] = []
        while len(batch) < allowed and (queue := self._urgent or self._about_pending):
            batch.append(queue.popleft())
        if batch:
            self._spent_until += len(batch) / PER_SECOND
            self._sending = True
            self._submit(lambda: self._record(batch))

    def _record(self, batch: list[Event]) -> None:
        try:
            for event in batch:
                self._record_one(event)
        finally:
            self._sending = False

    def _record_one(self, event: Event) -> None:
        try:
            self._cluster.record(event)
        except PortError as error:
            if not self._failing:
                log.warning("Could not record an event: %s", error)
            self._failing = True
        else:
            self._failing = False


def _failure_events(outcome: Outcome, message: str) -> Iterator[Event]:
    match action := outcome.action:
        case Launch():
            yield _warning("FailedToScaleUpGroup", message)
        case Terminate(cause=Cause.NEVER_JOINED):
            yield _warning("DeleteUnregisteredFailed", message)
        case Terminate() | Mark():
            yield Event(subject=action.node, reason="ScaleDownFailed", message=message, type="Warning")


def _warning(reason: str, message: str) -> Event:
    return Event(subject=None, reason=reason, message=message, type="Warning")
