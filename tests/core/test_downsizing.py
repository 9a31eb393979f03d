from reconciler.model.lifecycle import REPORT_SECONDS
from reconciler.model.nodes import Phase
from reconciler.model.plan import Hold
from tests.support.lifecycle import KEEP, edit_node, marked, names, request_drain, tag
from tests.support.simulated import budget, deployment, minutes, pool, simulated, spread


def never_pending(sim, done):
    assert sim.run_until(lambda: sim.pending() or done())
    assert (sim.pending(), sim.ledger.lost) == ([], [])


def test_a_pool_held_at_a_size_grows_to_it_and_shrinks_oldest_first():
    sim = simulated({"web": pool(maxSize=6)}, deployment("shop", 3), nodes={"web": 2})
    tag(sim, autoscaling=False, pool_size=4)
    sim.run(minutes(2))
    newest = names(sim.nodes())[2:]
    tag(sim, pool_size=2)
    never_pending(sim, lambda: names(sim.nodes()) == newest)


def test_a_size_counts_for_nothing_while_the_pool_is_autoscaled():
    sim = simulated(None, deployment("shop", 4), nodes={"web": 2})
    tag(sim, pool_size=1)
    sim.run(30)
    assert not sim.plan.leaving


def test_a_shrink_passes_over_a_protected_node_and_waits_where_pods_have_no_room():
    sim = simulated(None, deployment("shop", 3), nodes={"web": 3})
    edit_node(sim, "node-1", protected=True)
    tag(sim, autoscaling=False, pool_size=2)
    never_pending(sim, lambda: names(sim.nodes()) == ["node-1", "node-3"])
    tag(sim, pool_size=1)
    sim.run(minutes(1))
    assert (marked(sim)["node-3"].phase, sim.plan.kept["node-3"].hold) == (Phase.MAKING_ROOM, Hold.FITS_NOWHERE)
    tag(sim, pool_size=2)
    sim.run(15)
    assert not marked(sim)


def test_a_lowered_maximum_that_pulls_the_desired_capacity_down_forces_nothing():
    sim = simulated(None, deployment("batch", 4, annotations=KEEP), nodes={"web": 4}, zones="a")
    sim.run(1)
    tag(sim, pool_max_nodes=1)
    sim.cloud.edit(*sim.groups(), max_size=2, desired=2)
    sim.run(minutes(2))
    assert sim.ledger.evicted == []
    sim.delete("batch")
    assert sim.run_until(lambda: sim.sizes() == {"web": 1})
    assert [group.desired for group in sim.cloud.truth.values()] == [1]


def test_a_requested_drain_keeps_the_pools_minimum():
    sim = simulated({"web": pool(minSize=2, maxSize=2)}, nodes={"web": 2})
    request_drain(sim, "node-1")
    assert sim.run_until(lambda: "node-1" not in names(sim.nodes()))
    assert [node.ready for node in sim.nodes()] == [True, True]


def test_a_retiring_zone_empties_into_the_others_of_a_full_pool():
    sim = simulated({"web": pool(minSize=3, maxSize=3)}, deployment("shop", 6), nodes={"web": 3})
    tag(sim, {"zone": "c"}, retiring="drain")
    never_pending(sim, lambda: "us-east-1c" not in sim.sizes("zone"))
    sim.run(15)
    assert (sim.sizes(), len(sim.ledger.launches)) == ({"web": 3}, 1)
    assert [(report.nodes, report.pods, report.obstacle) for report in sim.cloud.reports.values()] == [(0, 0, "")]


def test_a_spread_over_zones_does_not_hold_a_zone_that_is_being_left():
    sim = simulated(None, deployment("shop", 6, **spread("shop")), nodes={"web": 3})
    sim.run(6)
    tag(sim, {"zone": "c"}, retiring="drain")
    sim.run(minutes(5))
    assert (sim.sizes("zone"), sim.pending()) == ({"us-east-1a": 2, "us-east-1b": 2}, [])


def test_a_retiring_pool_has_no_minimum_and_is_never_bought_from():
    pools = {"old": pool(minSize=2), "new": pool("m6i.xlarge")}
    sim = simulated(pools, deployment("shop", 4), nodes={"old": 2})
    tag(sim, {"pool": "old"}, retiring="drain")
    never_pending(sim, lambda: "old" not in sim.sizes())
    sim.scale("shop", 5)
    sim.run(minutes(2))
    assert sim.sizes() == {"new": 2}


def test_a_blocked_deletion_keeps_reporting_its_cause_and_leaves_the_node_alone():
    sim = simulated(None, deployment("shop", 1), budget("shop", minAvailable=1), nodes={"web": 1}, zones="ab")
    sim.run(6)
    tag(sim, {"zone": "a"}, retiring="drain")
    sim.run(minutes(2))
    (report,) = sim.cloud.reports.values()
    assert report.obstacle.startswith("node-1: disruption budget default/shop")
    assert report.at >= sim.agenda.now - REPORT_SECONDS
    assert (marked(sim), sim.ledger.launches) == ({}, [])


def test_force_evicts_what_would_have_blocked():
    sim = simulated(None, deployment("batch", 1, annotations=KEEP), nodes={"web": 1})
    sim.run(6)
    tag(sim, retiring="force")
    sim.run(minutes(1))
    assert (sim.sizes(), len(sim.ledger.evicted), sim.ledger.lost) == ({}, 1, [])


def test_detaching_returns_a_draining_node_to_service_and_removes_nothing():
    sim = simulated(nodes={"web": 2}, unneeded_seconds=0, delay_after_taint_seconds=30)
    assert sim.run_until(lambda: marked(sim))
    tag(sim, retiring="detach")
    sim.run(minutes(5))
    assert [node.taints for node in sim.nodes()] == [(), ()]
    assert {report.nodes for report in sim.cloud.reports.values()} == {0}
