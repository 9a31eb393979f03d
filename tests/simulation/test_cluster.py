import pytest
from msgspec.structs import replace

from reconciler.control.ports import Eviction, Refused
from reconciler.model.names import REMOVAL_TAINT, ZONE
from reconciler.model.nodes import Cause, Phase, Removal
from tests.support.simulated import (
    bare_pod,
    budget,
    daemon_set,
    deployment,
    job,
    minutes,
    pool,
    priority_class,
    stateful_set,
)

DRAINING = Removal(cause=Cause.UNDERUSED, phase=Phase.DRAINING, since=0)


def ready(sim, name):
    return sum(pod.ready for pod in sim.pods(name))


def test_pods_that_do_not_fit_are_marked_unschedulable(unmanaged):
    sim = unmanaged(deployment("shop", 5), nodes={"web": 2})
    sim.run(10)
    assert (ready(sim, "shop"), [pod.unschedulable for pod in sim.pending()]) == (4, [True])


def test_scaling_in_takes_waiting_pods_first(unmanaged):
    sim = unmanaged(deployment("shop", 5), nodes={"web": 1})
    sim.run(10)
    running = [pod for pod in sim.pods() if pod.ready]
    sim.scale("shop", 2)
    sim.run(10)
    assert sim.pods() == running


def test_a_new_template_rolls_out_within_its_surge_and_unavailability(unmanaged):
    sim = unmanaged(deployment("shop", 8, cpu="100m"), nodes={"web": 2})
    sim.run(10)
    sim.apply(deployment("shop", 8, cpu="200m"))
    seen = []
    sim.run(minutes(2), lambda: seen.append((ready(sim, "shop"), len(sim.pods()))))
    assert (min(up for up, _ in seen), max(total for _, total in seen)) == (6, 10)
    assert [pod.shape.requests["cpu"] for pod in sim.pods()] == [200] * 8


def test_a_job_runs_its_completions_and_ends(unmanaged):
    sim = unmanaged(job("report", 2, completions=5, run_time="55s"), nodes={"web": 3})
    counts = []
    for _ in range(4):
        sim.run(59)
        counts.append(len(sim.pods()))
    assert counts == [2, 2, 1, 0]


def test_a_stateful_pod_comes_back_only_in_its_volumes_zone(unmanaged):
    sim = unmanaged(stateful_set("db", 2), nodes={"web": 3})
    sim.run(1)
    assert [pod.name for pod in sim.pods()] == ["db-0"]
    sim.run(20)
    first = sim.pods()[0]
    home = sim.cluster.store.nodes[first.node_name]
    sim.cluster.mark(home, DRAINING, cordon=True)
    sim.cluster.evict(first, 30)
    sim.run(20)
    assert [pod.name for pod in sim.pending()] == ["db-0"]
    assert sim.cluster.evict(first, 30) is Eviction.GONE
    (added,) = sim.add_nodes(1, zone=home.labels[ZONE])
    sim.run(1)
    assert sim.cluster.store.pods[first.key].node_name == added


def test_a_daemon_set_runs_once_on_each_node_that_it_tolerates(unmanaged):
    pools = {"web": pool(), "batch": pool(taints=["batch:NoSchedule"])}
    sim = unmanaged(daemon_set("logs"), pools=pools, nodes={"web": 2, "batch": 1})
    sim.cloud.launch(sim.groups(pool="web")[0], 1, "token")
    sim.cloud.terminate("i-00001", decrement=True)
    sim.run(minutes(2))
    assert sorted(pod.node_name for pod in sim.pods("logs")) == ["node-2", "node-4"]


@pytest.mark.parametrize("spec", [{"maxUnavailable": 1}, {"minAvailable": 3}, {"minAvailable": "70%"}])
def test_a_budget_allows_the_next_eviction_once_the_replacement_is_ready(unmanaged, spec):
    sim = unmanaged(deployment("shop", 4), budget("shop", **spec), nodes={"web": 3})
    sim.run(10)
    first, second, *_ = sim.pods()
    assert [sim.cluster.evict(pod, 30) for pod in (first, second)] == [Eviction.STARTED, Eviction.BLOCKED]
    sim.run(4)
    assert sim.cluster.evict(second, 30) is Eviction.BLOCKED
    sim.run(2)
    assert sim.cluster.evict(second, 30) is Eviction.STARTED


@pytest.mark.parametrize(("grace_seconds", "gone_after"), [(600, 90), (20, 20)])
def test_an_evicted_pod_holds_its_room_until_it_stops_or_its_grace_ends(unmanaged, grace_seconds, gone_after):
    sim = unmanaged(bare_pod("slow", timing={"stop-time": "90s"}), nodes={"web": 1})
    sim.run(10)
    sim.cluster.evict(sim.pods()[0], grace_seconds)
    assert sim.run_until(lambda: not sim.cluster.pods_on("node-1"))
    assert sim.agenda.elapsed_seconds == 10 + gone_after


def test_a_mark_is_undone_and_a_stale_one_is_refused(unmanaged):
    sim = unmanaged(nodes={"web": 1})
    (node,) = sim.nodes()
    marked = sim.cluster.mark(node, DRAINING, cordon=True)
    assert (marked.cordoned, [taint.key for taint in marked.taints]) == (True, [REMOVAL_TAINT])
    with pytest.raises(Refused):
        sim.cluster.mark(node, None, cordon=True)
    assert replace(sim.cluster.mark(marked, None, cordon=True), version=node.version) == node


@pytest.mark.parametrize(("ignored", "waits"), [(False, "small"), (True, "large")])
def test_a_nomination_reserves_room(unmanaged, ignored, waits):
    sim = unmanaged(bare_pod("small", cpu="500m"), bare_pod("large", cpu="1800m"))
    sim.faults.nominations_ignored = ignored
    sim.cloud.launch(sim.groups()[0], 1, "token")
    sim.run_until(sim.nodes)
    sim.cluster.nominate(sim.pods("large")[0], "node-1")
    sim.run(30)
    assert [pod.name for pod in sim.pending()] == [waits]


def test_a_pod_preempts_only_as_many_lesser_pods_as_it_needs(unmanaged):
    sim = unmanaged(priority_class("spare", -20), deployment("spare", 4, priorityClassName="spare"), nodes={"web": 2})
    sim.run(10)
    sim.apply(deployment("shop", 3))
    sim.run(30)
    assert (ready(sim, "shop"), ready(sim, "spare"), len(sim.ledger.preempted)) == (3, 1, 3)


def test_the_pods_of_a_failed_node_are_replaced_after_five_minutes(unmanaged):
    sim = unmanaged(deployment("shop", 2), nodes={"web": 2})
    sim.run(10)
    sim.cluster.kubelets.fail("node-1")
    sim.run(minutes(5) - 1)
    assert ready(sim, "shop") == 1
    sim.run(10)
    assert ready(sim, "shop") == 2
    sim.cloud.terminate("i-00001", decrement=True)
    assert sim.ledger.lost == sim.ledger.cut_short == []


def test_a_budget_that_is_applied_again_or_deleted_lets_go_of_its_pods(unmanaged):
    sim = unmanaged(deployment("shop", 2), deployment("till", 2), budget("shop", maxUnavailable=0), nodes={"web": 2})
    sim.run(60)

    def evictable():
        return [name for name in ("shop", "till") if sim.cluster.budgets.allow(sim.pods(f"deployment/{name}")[0])]

    assert evictable() == ["till"]
    sim.apply(budget("shop", maxUnavailable=0, selector={"matchLabels": {"app": "till"}}))
    assert evictable() == ["shop"]
    sim.delete("poddisruptionbudget/shop")
    assert evictable() == ["shop", "till"]
