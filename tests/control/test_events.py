import pytest

from reconciler.control.events import BACKLOG, BURST, PER_SECOND, EventRecorder
from reconciler.control.observer import Outcome
from reconciler.control.ports import Denied, Refused
from reconciler.model.nodes import Cause, Phase
from reconciler.model.plan import Obstacle, Refusal
from reconciler.model.pods import Shape
from tests.support.reports import done, evict, launch, mark, pods, run, setback, standing, terminate, unplaced


class Events(list):
    record = list.append

    def said(self):
        return [(event.subject.key if event.subject else "status", event.reason, event.type) for event in self]


def events_after(*reports):
    events = Events()
    recorder = EventRecorder(events, lambda job: job())
    for report in reports:
        (recorder.acted if isinstance(report, Outcome) else recorder.planned)(report)
    return events


CASES = {
    "a launch tells its pods": (
        [done(launch(2, pods(1)))],
        [("status", "ScaledUpGroup", "Normal"), ("shop/web-0", "TriggeredScaleUp", "Normal")],
    ),
    "a refused launch does not": (
        [done(launch(2, pods(1)), error=Denied("no"))],
        [("status", "FailedToScaleUpGroup", "Warning")],
    ),
    "setbacks": (
        [run(setbacks=(setback(), setback(timed_out=True)))],
        [("status", "FailedToScaleUpGroup", "Warning"), ("status", "ScaleUpTimedOut", "Warning")],
    ),
    "a pod that no group helps is told once": (
        [run(after, unplaced=(unplaced(pods(1)),)) for after in (0, 10, 600)],
        [("shop/web-0", "NotTriggerScaleUp", "Normal")],
    ),
    "and again when the reason changes": (
        [
            run(0, unplaced=(unplaced(pods(1)),)),
            run(10, unplaced=(unplaced(pods(1), Refusal(Obstacle.CLUSTER_LIMIT, "5 nodes")),)),
        ],
        [
            ("shop/web-0", "NotTriggerScaleUp", "Normal"),
            ("status", "MaxNodesTotalReached", "Warning"),
            ("shop/web-0", "NotTriggerScaleUp", "Normal"),
        ],
    ),
    "an unhealthy cluster is repeated every five minutes": (
        [run(after, cluster=standing(healthy=False, unready=after)) for after in (0, 299, 300)],
        [("status", "ClusterUnhealthy", "Warning")] * 2,
    ),
    "a drain": (
        [done(mark(Phase.DRAINING)), done(evict()), done(mark(Phase.TERMINATING)), done(terminate())],
        [("n1", "ScaleDown", "Normal"), ("shop/web-1", "ScaleDown", "Normal"), ("status", "ScaleDown", "Normal")],
    ),
    "a node with only daemons is empty": (
        [done(evict(shape=Shape(daemon=True))), done(terminate())],
        [("shop/web-1", "ScaleDown", "Normal"), ("status", "ScaleDownEmpty", "Normal")],
    ),
    "an abandoned drain": ([done(mark(None, was=Phase.DRAINING))], [("n1", "ScaleDownFailed", "Warning")]),
    "a termination that keeps failing": (
        [done(terminate(), after, Refused("no")) for after in range(5)],
        [("n1", "ScaleDownFailed", "Warning")],
    ),
    "an instance that never joined": (
        [done(terminate(Cause.NEVER_JOINED))],
        [("status", "DeleteUnregistered", "Normal")],
    ),
}


@pytest.mark.parametrize(("reports", "expected"), CASES.values(), ids=list(CASES))
def test_events(reports, expected):
    assert events_after(*reports).said() == expected


def test_thirty_thousand_pending_pods_are_told_at_a_steady_rate_and_hide_no_other():
    waiting = (unplaced(pods(30_000)), unplaced(pods(1, "lone")))
    events = events_after(*(run(tenths / 10, unplaced=waiting) for tenths in range(601)))
    assert BURST + 55 * PER_SECOND <= len(events) <= BURST + 60 * PER_SECOND
    assert len({event.subject.key for event in events}) == len(events)
    assert events[0].subject.key == "shop/lone-0"


def test_a_stalled_api_server_holds_one_batch_and_a_bounded_queue_with_failures_first():
    events, jobs = Events(), []
    recorder = EventRecorder(events, jobs.append)
    for second in range(5):
        recorder.acted(done(launch(2, pods(BACKLOG, f"job{second}")), after=second))
    recorder.planned(run(5, setbacks=(setback(),)))
    assert (len(jobs), events) == (1, [])

    for second in range(10, 1000, 10):
        if jobs:
            jobs.pop()()
        recorder.planned(run(second))
    queued = [event.reason for event in events[BURST:]]
    assert queued == ["ScaledUpGroup"] * 4 + ["FailedToScaleUpGroup"] + ["TriggeredScaleUp"] * BACKLOG


def test_a_missing_permission_costs_one_log_line(caplog):
    class Forbidden:
        def record(self, event):
            raise Denied("may not create events")

    EventRecorder(Forbidden(), lambda job: job()).acted(done(launch(2, pods(5))))
    assert caplog.messages == ["Could not record an event: may not create events"]
