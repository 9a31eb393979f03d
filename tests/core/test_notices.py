from itertools import permutations

import pytest

from reconciler.model.nodes import Cause, Node, Phase
from reconciler.simulation.ledger import Ending
from tests.support.lifecycle import KEEP, marked, names, notify
from tests.support.simulated import budget, deployment, minutes, pool, simulated


def spot_node(*manifests, market="spot", zones="ab", **pod):
    pools = {"web": pool(market=market)}
    sim = simulated(pools, deployment("shop", 2, **pod), *manifests, nodes={"web": 1}, zones=zones)
    sim.run(6)
    return sim, sim.nodes()[0]


def test_a_warning_buys_elsewhere_and_evicts_even_annotated_pods_within_two_seconds():
    sim, node = spot_node(annotations=KEEP)
    notify(sim, node, "warning")
    sim.run(2)
    assert len(sim.ledger.evicted) == 2
    assert [machine.group for machine in sim.ledger.launches] == sim.groups(zone="b")
    sim.run(minutes(2) - 2)
    assert (sim.sizes("zone"), sim.pending(), sim.ledger.lost) == ({"us-east-1b": 1}, [], [])


@pytest.mark.parametrize(("market", "bought"), [("spot-with-fallback", "on-demand"), ("spot", "spot")])
def test_a_warned_offering_is_the_last_resort(market, bought):
    sim, node = spot_node(market=market, zones="a")
    notify(sim, node, "warning")
    sim.run(minutes(2))
    assert sim.sizes("market") == {bought: 1}


def test_advice_moves_no_pod_and_steers_purchases_for_a_while():
    sim, node = spot_node(market="spot-with-fallback", zones="a")
    notify(sim, node, "advice")
    sim.scale("shop", 4)
    sim.run(minutes(15) + 1)
    sim.scale("shop", 6)
    sim.run(1)
    assert (sim.sizes("market"), sim.ledger.evicted) == ({"spot": 2, "on-demand": 1}, [])


def test_a_warning_does_not_override_a_disruption_budget():
    sim, node = spot_node(budget("shop", minAvailable=1))
    notify(sim, node, "warning")
    sim.run(30)
    assert len(sim.ledger.evicted) == 1


@pytest.mark.parametrize("kinds", list(permutations(["warning", "advice", "maintenance"])))
def test_repeated_reordered_and_foreign_notices_come_to_the_same(kinds):
    sim, node = spot_node()
    for kind in kinds * 2:
        notify(sim, node, kind)
        notify(sim, Node(name="theirs", instance_id="i-theirs"), kind)
    sim.run(10)
    assert (marked(sim)[node.name].cause, len(sim.ledger.launches)) == (Cause.INTERRUPTED, 1)


def test_maintenance_waits_for_room_and_for_annotated_pods_until_its_last_hour_across_a_restart():
    sim, node = spot_node(annotations=KEEP)
    notify(sim, node, "maintenance", due_at=sim.agenda.now + minutes(63))
    sim.run(minutes(1))
    sim.process.kill()
    sim.run(minutes(1))
    assert (marked(sim), sim.plan.leaving) == ({}, {node.name: Cause.MAINTENANCE})
    sim.run(minutes(1) + 15)
    assert len(sim.ledger.evicted) == 2


def test_maintenance_makes_room_first():
    sim, node = spot_node()
    notify(sim, node, "maintenance")
    assert sim.run_until(lambda: sim.pending() or node.name not in names(sim.nodes()))
    assert not sim.pending()


def test_the_hook_holds_an_instance_that_somebody_terminates_until_it_is_drained():
    sim, node = spot_node()
    sim.cloud.hooked.update(sim.groups())
    sim.cloud.end(node.instance_id, Ending.OUTSIDE)
    sim.run(minutes(2))
    assert node.name not in sim.cluster.store.nodes
    assert (len(sim.ledger.evicted), sim.ledger.lost, sim.ledger.cut_short) == (2, [], [])
    assert (sim.faults.calls["terminate"], sim.faults.calls["let_go"], len(sim.ledger.launches)) == (0, 1, 1)


def test_our_own_termination_does_not_wait_out_the_hook():
    sim = simulated(nodes={"web": 1}, unneeded_seconds=0)
    sim.cloud.hooked.update(sim.groups())
    sim.run(40)
    assert not sim.cluster.store.nodes


def test_a_shrink_in_the_console_is_drained_with_no_second_decrement():
    sim = simulated(None, deployment("shop", 3), nodes={"web": 3}, zones="a", scale_down=False)
    (name,) = sim.groups()
    sim.cloud.resize(name, 2)
    assert sim.run_until(lambda: any(each.phase is Phase.DRAINING for each in marked(sim).values()))
    assert sim.run_until(lambda: len(sim.nodes()) == 2, 15)
    sim.run(minutes(2))
    assert (sim.cloud.truth[name].desired, len(sim.nodes()), len(sim.ledger.evicted), sim.ledger.lost) == (2, 2, 1, [])


def test_the_pods_of_an_instance_that_is_already_terminating_are_bought_for():
    sim, node = spot_node(market="on-demand", zones="a")
    (name,) = sim.groups()
    sim.cloud.hooked.add(name)
    sim.cloud.tag(name, declared=False)  # So the hook is somebody else's, as a managed node group's is.
    sim.cloud.resize(name, 0)
    sim.cloud.end(node.instance_id, Ending.OUTSIDE)
    sim.run(15)
    assert (len(sim.ledger.launches), sim.ledger.evicted, sim.faults.calls["let_go"]) == (1, [], 0)
