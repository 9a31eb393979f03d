import json
import logging

import pytest

from reconciler.cli.decision_log import DecisionLog, DryRunLog
from reconciler.cli.log import JsonFormatter, TextFormatter
from reconciler.control.ports import Refused
from reconciler.model.frozen import FrozenMap
from reconciler.model.nodes import Phase
from reconciler.model.plan import Hold, Kept
from reconciler.model.pods import Owner, Shape
from tests.support.reports import NOW, done, evict, launch, mark, pod, pods, run, standing, terminate, unplaced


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


def test_nodes_that_wait_alike_share_a_line_that_is_seldom_repeated(decisions, caplog):
    for after, count in ((0, 30), (10, 40), (300, 41)):
        waiting = {f"n{n}": Kept(Hold.RECENTLY_BUSY, "too soon", NOW + 600 + n) for n in range(count)}
        awaited = {f"m{n}": Kept(Hold.AWAITED, "pods need it") for n in range(count)}
        decisions.planned(run(after, kept=waiting | awaited))
    assert caplog.messages == ["Keeping n0, n1, n2 and 27 more for 10m: too soon", "Keeping n40 for 5m40s: too soon"]


def test_a_dry_run_logs_each_intention_once_for_as_long_as_it_stands(caplog):
    caplog.set_level(logging.INFO, "reconciler")
    intentions = DryRunLog()
    for after in range(0, 3600, 60):
        count = 2 if after < 1800 else 3
        intentions.planned(run(after, actions=(launch(count, pods(1 + after // 60)), mark(Phase.DRAINING, "empty"))))
    assert caplog.messages == [
        "Would grow web-a from 4 to 6 nodes for pending pods (shop/web-0)",
        "Would drain n1: it is not needed (empty)",
        "Would grow web-a from 4 to 7 nodes for pending pods (shop/web-0, shop/web-1, shop/web-2 and 28 more)",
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
