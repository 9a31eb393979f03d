import pytest
import yaml

from reconciler.model.groups import MANAGED_LABEL
from reconciler.model.names import ZONE
from reconciler.model.nodes import Phase, Taint
from reconciler.model.plan import Hold
from tests.support.lifecycle import KEEP, edit_node, marked, names, outdated, tag, update_template
from tests.support.simulated import budget, daemon_set, deployment, minutes, pool, simulated


def full_pool(nodes, *manifests, **options):
    pools = {"web": pool(minSize=nodes, maxSize=nodes, disruptionBudget=2)}
    return simulated(pools, deployment("shop", 2 * nodes), *manifests, nodes={"web": nodes}, **options)


def is_rolled(sim):
    return not outdated(sim) and not marked(sim)


def test_a_full_pool_is_replaced_zone_for_zone_with_a_canary_and_then_within_its_budget():
    sim = full_pool(6)
    old, seen = set(names(sim.nodes())), []

    def watch():
        assert not sim.pending()
        assert sum(node.ready and not node.taints for node in sim.nodes()) >= 6
        seen.append((len(old - set(names(sim.nodes()))), len(marked(sim))))
        return is_rolled(sim)

    update_template(sim)
    assert sim.run_until(watch)
    assert max(going for gone, going in seen if gone == 0) == 1
    assert max(going for _, going in seen) == 2
    assert list(sim.sizes("zone").values()) == [2, 2, 2]
    assert (len(sim.ledger.launches), sim.ledger.lost) == (6, [])


def test_the_new_node_comes_first_even_when_the_pods_would_fit_elsewhere():
    sim = simulated(None, deployment("shop", 1), nodes={"web": 2}, scale_down=False)
    update_template(sim)
    assert sim.run_until(lambda: any(removal.phase is Phase.DRAINING for removal in marked(sim).values()))
    old, _, new = sim.nodes()
    assert old.removal
    assert new.ready
    assert new.labels[ZONE] == old.labels[ZONE]


def test_an_image_that_never_joins_halts_the_rollout_until_it_is_mended():
    sim = full_pool(3, provision_seconds=120, scan_interval_seconds=30)
    old = sim.nodes()
    sim.faults.never_joins.update(sim.groups())
    update_template(sim)
    sim.run(minutes(4))
    assert [(node.name, node.removal, node.taints) for node in sim.nodes()] == [(node.name, None, ()) for node in old]
    assert (len(sim.ledger.launches), sim.ledger.evicted) == (1, [])
    assert all("no node joined within 2m" in sim.plan.kept[node.name].detail for node in old)

    sim.faults.never_joins.clear()
    assert sim.run_until(lambda: is_rolled(sim))


def test_no_pod_is_moved_while_a_daemon_that_works_on_the_old_node_fails_on_the_new():
    sim = full_pool(1, daemon_set("network", timing={"start-time": "3m"}))
    sim.run(minutes(3))
    update_template(sim)
    sim.run(minutes(3))
    assert sim.ledger.evicted == []
    assert "is not Ready on the new node" in sim.plan.kept["node-1"].detail
    assert sim.run_until(lambda: is_rolled(sim))


def test_pods_that_do_not_tolerate_the_new_nodes_stay_where_they_are():
    sim = full_pool(2)
    update_template(sim, taints=(Taint("dedicated"),))
    sim.run(minutes(4))
    assert (len(sim.ledger.launches), sim.ledger.evicted) == (1, [])
    assert sim.plan.kept["node-1"].hold is Hold.FITS_NOWHERE


def test_a_node_that_cannot_be_drained_is_passed_over_and_named_in_the_status():
    manifests = deployment("vault", 1, cpu="10m"), budget("vault", minAvailable=1)
    sim = full_pool(3, *manifests, write_status=True, scan_interval_seconds=60)
    sim.run(1)
    (vault,) = sim.pods("Deployment/vault")
    update_template(sim)
    sim.run(minutes(8))
    why = f"disruption budget default/vault does not let {vault.key} go yet"
    left = {"pool": "web", "cause": "rollout", "nodesLeft": 1, "underWay": 0, "poolSize": 3}
    assert yaml.safe_load(sim.cluster.status)["removals"] == [left | {"waiting": {vault.node_name: why}}]


def test_a_pod_that_may_not_be_evicted_and_arrives_late_is_waited_for_on_a_tainted_node():
    sim = full_pool(1)
    update_template(sim)
    sim.run(20)
    sim.apply(deployment("batch", 1, cpu="10m", annotations=KEEP))
    sim.run(minutes(3))
    assert (marked(sim)["node-1"].phase, sim.ledger.evicted) == (Phase.DRAINING, [])
    sim.delete("batch")
    assert sim.run_until(lambda: is_rolled(sim))


@pytest.mark.parametrize(
    "stop", [lambda sim: tag(sim, rollout=False), lambda sim: edit_node(sim, "node-1", protected=True)]
)
def test_a_rollout_that_is_stopped_releases_its_node(stop):
    sim = full_pool(1)
    update_template(sim)
    assert sim.run_until(lambda: marked(sim))
    stop(sim)
    sim.run(15)
    assert not marked(sim)


@pytest.mark.parametrize("calls", range(1, 14, 2))
def test_a_kill_at_any_call_launches_no_second_replacement(calls):
    sim = full_pool(1, scan_interval_seconds=30)
    update_template(sim)
    sim.faults.calls_until_kill = calls
    assert sim.run_until(lambda: is_rolled(sim))
    assert len(sim.ledger.launches) == 1


def test_an_adopted_group_is_rolled_only_on_request_and_says_when_it_has_no_room_to_surge():
    sim = simulated({"web": pool(maxSize=1)}, deployment("shop", 2), nodes={"web": 1}, zones="a", adopted=True)
    update_template(sim)
    sim.run(30)
    assert not sim.plan.leaving
    tag(sim, rollout=True)
    sim.run(30)
    assert "the maximum size of web-us-east-1a-m6i.large is reached" in sim.plan.kept["node-1"].detail
    sim.cloud.edit(*sim.groups(), max_size=2)
    assert sim.run_until(lambda: is_rolled(sim))


def test_a_managed_node_group_is_left_to_eks():
    sim = full_pool(1)
    update_template(sim, labels={MANAGED_LABEL: "apps"})
    sim.run(30)
    assert not sim.plan.leaving


def test_a_rollout_goes_on_beside_a_shrink_that_has_no_room():
    sim = simulated({"web": pool(disruptionBudget=2)}, deployment("shop", 4), nodes={"web": 2}, zones="a")
    tag(sim, autoscaling=False, pool_size=1)
    sim.run(15)
    update_template(sim)
    sim.run(minutes(3))
    assert len(sim.ledger.launches) == 1
    assert sim.faults.calls["mark"] <= 4
