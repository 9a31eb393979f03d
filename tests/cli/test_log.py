import json
import logging

import pytest

from reconciler.cli.decision_log import DecisionLog
from reconciler.cli.log import JsonFormatter, TextFormatter
from reconciler.control.ports import Refused
from reconciler.model.frozen import FrozenMap
from reconciler.model.plan import Hold, Kept
from reconciler.model.pods import Owner, Shape
from tests.support.reports import done, evict, pod, pods, run, standing, terminate, unplaced


@pytest.fixture
def decisions(caplog):
    caplog.set_level(logging.INFO, "reconciler")
    return DecisionLog()


def test_reasons_for_doing_nothing_are_logged_when_they_change(decisions, caplog):
    for after, hold in enumerate([Hold.BUSY, Hold.BUDGET, Hold.BUDGET, Hold.SYSTEM_POD]):
        decisions.planned(
            run(after, kept={"n1": Kept(hold, f"{hold} at {after}s")}, unplaced=(unplaced(pods(1 + after)),))
        )
    assert caplog.messages == [
        "No group can help shop/web-0: needs 8 of cpu, has 2 (web-a)",
        "Keeping n1: budget at 1s",
        "Keeping n1: system-pod at 3s",
    ]


def test_a_statefulset_that_fits_nowhere_gets_one_line(decisions, caplog):
    owner = Owner("StatefulSet", "db", "1")
    members = [pod(f"db-{index}", owner=owner, shape=Shape(labels=FrozenMap(index=index))) for index in "012"]
    decisions.planned(run(unplaced=tuple(unplaced((member,)) for member in members)))
    assert len(caplog.messages) == 1


def test_health_is_logged_when_it_is_lost_and_regained(decisions, caplog):
    for unready in (0, 5, 6, 1):
        decisions.planned(run(cluster=standing(healthy=unready < 5, ready=9 - unready, unready=unready)))
    assert caplog.messages == [
        "The cluster is unhealthy: 5 of 9 nodes unready",
        "The cluster is healthy: 1 of 9 nodes unready",
    ]


def test_a_failure_that_is_retried_is_logged_every_five_minutes(decisions, caplog):
    for after in range(0, 301, 10):
        decisions.acted(done(evict(), after, Refused("budget")))
    assert caplog.messages == ["Could not evict shop/web-1 from n1: budget"] * 2


def test_json_lines_carry_the_decision_as_fields(decisions, caplog):
    decisions.acted(done(terminate()))
    caplog.records[0].created = 0.25
    assert json.loads(JsonFormatter().format(caplog.records[0])) == {
        "time": "1970-01-01T00:00:00.250Z",
        "level": "info",
        "message": "Terminated n1 (i-1) in web-a: it is not needed",
        "decision": "terminate",
        "group": "web-a",
        "instance": "i-1",
        "node": "n1",
        "cause": "underused",
    }


def test_quoted_text_cannot_start_a_line_of_its_own(decisions, caplog):
    decisions.acted(done(evict(), error=Refused("100%s\nforged")))
    assert (
        TextFormatter().format(caplog.records[0]).endswith("WARNING Could not evict shop/web-1 from n1: 100%s forged")
    )
