import re
from http.client import HTTPConnection
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from reconciler.cli.metrics import PREFIX, Metrics
from reconciler.cli.server import MonitoringServer
from reconciler.control.ports import Refused
from reconciler.model.nodes import Cause, Phase
from reconciler.model.plan import Hold, Kept, LetGo
from reconciler.model.pods import Handling
from tests.support.reports import NOW, done, evict, group, launch, mark, pod, run, setback, standing, terminate


def value(metrics, name, **labels):
    return metrics.registry.get_sample_value(PREFIX + name, labels)


@pytest.fixture
def metrics():
    return Metrics(max_nodes_total=0, is_leader=lambda: True)


def test_gauges_show_the_last_pass(metrics):
    metrics.planned(run(known=[group("gone")]))
    metrics.planned(
        run(
            known=[group("a", min_size=1, desired=4), group("b")],
            pending=[pod("1", unschedulable=True), pod("2"), pod("3"), pod("4", handling=Handling(gated=True))],
            cluster=standing(healthy=False, ready=4, not_started=2, candidates=3),
            kept={"n1": Kept(Hold.BUDGET)},
            cooling_down=True,
        )
    )
    assert value(metrics, "cluster_safe_to_autoscale") == 0
    assert [value(metrics, "nodes_count", state=state) for state in ("ready", "notStarted", "unready")] == [4, 2, 0]
    assert value(metrics, "node_groups_count", node_group_type="autoscaled") == 2
    assert value(metrics, "unschedulable_pods_count", type="unschedulable") == 1
    assert value(metrics, "unschedulable_pods_count", type="scheduler_unprocessed") == 2
    assert value(metrics, "max_nodes_count") == 18
    assert value(metrics, "unneeded_nodes_count") == 3
    assert value(metrics, "unremovable_nodes_count", reason="budget") == 1
    assert value(metrics, "scale_down_in_cooldown") == 1
    assert value(metrics, "last_activity", activity="main") == NOW
    assert value(metrics, "function_duration_seconds_count", function="main") == 2
    assert [value(metrics, f"node_group_{n}_count", node_group="a") for n in ("min", "target", "max")] == [1, 4, 9]
    assert value(metrics, "node_group_max_count", node_group="gone") is None


def test_counters_count_only_what_happened(metrics):
    for action in (launch(3), terminate(), evict(), terminate(), terminate(Cause.DEAD)):
        metrics.acted(done(action))
    for action in (launch(5), terminate(), evict(), mark(Phase.DRAINING), LetGo(group="a", instance_id="i-1")):
        metrics.acted(done(action, error=Refused("no")))
    metrics.planned(run(setbacks=(setback(timed_out=True),)))

    assert value(metrics, "scaled_up_nodes_total") == 3
    for reason in ("empty", "underutilized", "unready"):
        assert value(metrics, "scaled_down_nodes_total", reason=reason) == 1
    for result in ("succeeded", "failed"):
        assert value(metrics, "evicted_pods_total", eviction_result=result) == 1
    assert [value(metrics, "errors_total", type=kind) for kind in ("cloudProviderError", "apiCallError")] == [3, 1]
    assert [value(metrics, "failed_scale_ups_total", reason=why) for why in ("timeout", "cloudProviderError")] == [1, 0]


def test_a_former_leader_stops_reporting_the_cluster():
    metrics = Metrics(max_nodes_total=0, is_leader=lambda: False)
    metrics.planned(run())
    assert value(metrics, "nodes_count", state="ready") is None


def test_the_server_gives_the_metrics_in_the_manual_and_the_health_check(metrics):
    def get(path):
        connection = HTTPConnection(*server.server_address)
        connection.request("GET", path)
        with connection.getresponse() as response:
            return response.status, response.read().decode()

    complaints = iter(["", "stuck"])
    metrics.planned(run())
    with MonitoringServer(("127.0.0.1", 0), metrics.registry, lambda: next(complaints)) as server:
        server.start()
        answers = [get(path) for path in ("/metrics", "/health-check", "/health-check", "/")]
        server.shutdown()

    assert answers[1:3] == [(200, "OK"), (500, "stuck")]
    assert answers[3][0] == 404
    served = {
        family.name.removeprefix(PREFIX) + ("_total" if family.type == "counter" else "")
        for family in text_string_to_metric_families(answers[0][1])
        if family.name.startswith(PREFIX)
    }
    manual = (Path(__file__).parents[2] / "docs/monitoring.md").read_text().partition("## Metrics")[2]
    assert set(re.findall(r"^\| `(\w+)`", manual, re.MULTILINE)) == served
