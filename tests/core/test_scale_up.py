"""Which groups grow, and by how much: the real loop, in virtual time."""

import pytest

from reconciler.model.objects import Priorities
from reconciler.model.plan import Launch, Obstacle
from tests.support.simulated import (
    apart_from,
    daemon_set,
    deployment,
    minutes,
    pool,
    priority_class,
    simulated,
    spread,
    stateful_set,
)

ZONE = "topology.kubernetes.io/zone"
HOST = "kubernetes.io/hostname"
A, B, C = (f"us-east-1{letter}" for letter in "abc")


def launches(sim):
    return [each.action for each in sim.outcomes if isinstance(each.action, Launch) and each.action.count]


def settled(*arguments, **options):
    """Every pod runs after a single boot."""
    sim = simulated(*arguments, **options)
    sim.run(70)
    assert not sim.pending()
    return sim


def obstacles(sim):
    return {refusal.obstacle for unplaced in sim.plan.unplaced for refusal in unplaced.refusals.values()}


def near(app, key):
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}


def on_port(name, replicas):
    manifest = deployment(name, replicas, cpu="100m", memory="100Mi")
    manifest["spec"]["template"]["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 80}]
    return manifest


def test_equal_choices_are_balanced_over_zones_in_one_pass():
    sim = settled(None, deployment("web", 12))
    assert sim.sizes("zone") == {A: 2, B: 2, C: 2}
    assert len({each.now for each in sim.outcomes if isinstance(each.action, Launch)}) == 1


def test_nodes_on_their_way_are_counted():
    sim = simulated(None, deployment("web", 3))
    sim.run(20)
    sim.scale("web", 4)
    sim.run(minutes(2))
    assert sim.sizes() == {"web": 2}


def test_a_restart_while_nodes_boot_buys_nothing_more():
    pools = {"web": pool("c6i.xlarge", "m6i.2xlarge", "r6i.xlarge")}
    apps = [deployment(f"app{n}", 7, cpu=f"{300 + 410 * n}m", memory=f"{9000 - 1300 * n}Mi") for n in range(6)]
    sim = simulated(pools, *apps)
    sim.run(10)
    asked = sim.sizes("group")
    sim.process.kill()
    sim.process.start()
    sim.run(minutes(2))
    assert sim.sizes("group") == asked
    assert not sim.pending()


NOT_BOUGHT_FOR = {
    "gated": {"schedulingGates": [{"name": "wait"}]},
    "expendable": {"priorityClassName": "spare"},
    "another scheduler's": {"schedulerName": "volcano"},
}


@pytest.mark.parametrize("spec", NOT_BOUGHT_FOR.values(), ids=list(NOT_BOUGHT_FOR))
def test_some_pods_buy_nothing(spec):
    sim = simulated(None, priority_class("spare", -11), deployment("web", 2, **spec))
    sim.run(minutes(2))
    assert sim.sizes() == {}


def test_a_pod_at_the_expendable_cutoff_buys_a_node():
    assert settled(None, priority_class("low", -10), deployment("web", priorityClassName="low")).sizes() == {"web": 1}


def test_a_young_pod_waits_out_its_delay():
    sim = simulated(None, deployment("web"), new_pod_delay_seconds=33)
    sim.run(32)
    assert sim.sizes() == {}
    sim.run(2)
    assert sim.sizes() == {"web": 1}


def test_daemon_sets_take_their_share_only_where_they_land():
    pools = {"small": pool("m6i.large"), "large": pool("m6i.xlarge")}
    elsewhere = daemon_set("agent", cpu="500m", nodeSelector={"tidepool.io/pool": "large"})
    assert settled(pools, elsewhere, deployment("web", cpu="1800m")).sizes() == {"small": 1}
    assert settled(pools, daemon_set("agent", cpu="500m"), deployment("web", cpu="1800m")).sizes() == {"large": 1}


CONSTRAINED = {
    "one to a host": ([deployment("web", 5, cpu="100m", **apart_from("web"))], 5),
    "one to a zone": ([deployment("web", 3, cpu="100m", **apart_from("web", ZONE))], 3),
    "apart from another": ([deployment("a", 2, cpu="100m", **apart_from("b")), deployment("b", 2, cpu="100m")], 2),
    "a host port, shared between apps": ([on_port("a", 2), on_port("b", 2)], 4),
    "spread over zones": ([deployment("web", 12, **spread("web"))], 6),
    "spread over hosts, with none yet": ([deployment("web", 6, cpu="100m", **spread("web", HOST))], 1),
    "together in a zone": ([deployment("web", 6, **near("web", ZONE))], 3),
    "beside another": ([deployment("cache", cpu="500m"), deployment("web", cpu="500m", **near("cache", HOST))], 1),
    "each with a shape of its own": ([stateful_set("db", 6, parallel=True, **spread("db"))], 3),
}


@pytest.mark.parametrize(("manifests", "nodes"), CONSTRAINED.values(), ids=list(CONSTRAINED))
def test_constraints_are_met_with_the_fewest_nodes(manifests, nodes):
    sim = settled(None, *manifests)
    sim.run(minutes(2))
    assert sim.sizes() == {"web": nodes}


def test_spread_uses_the_room_that_one_zone_has_and_buys_in_the_others():
    sim = simulated({"web": pool("m6i.large", "m6i.4xlarge")})
    sim.add_nodes(1, zone=A, instance_type="m6i.4xlarge")
    sim.apply(deployment("web", 6, **spread("web", minDomains=3)))
    sim.run(70)
    assert not sim.pending()
    assert sim.sizes("zone") == {A: 1, B: 1, C: 1}


def test_a_fourth_pod_that_needs_a_zone_to_itself_buys_nothing_and_is_explained():
    sim = simulated(None, deployment("web", 4, **apart_from("web", ZONE)))
    sim.run(minutes(5))
    assert sim.sizes() == {"web": 3}
    assert obstacles(sim) == {Obstacle.POD_ANTI_AFFINITY}


def test_attach_limits_call_for_more_nodes():
    sim = settled({"web": pool("m6i.4xlarge")}, stateful_set("db", 40, parallel=True, cpu="10m", memory="10Mi"))
    assert sim.sizes() == {"web": 2}


def test_a_pod_that_fits_nowhere_is_explained_with_numbers_and_holds_nobody_up():
    sim = simulated(None, deployment("huge", cpu="3"), deployment("web"), zones="a")
    sim.run(70)
    [unplaced] = sim.plan.unplaced
    assert [refusal.detail for refusal in unplaced.refusals.values()] == ["needs 3 of cpu, has 1930m after DaemonSets"]
    assert sim.sizes() == {"web": 1}


LIMITS = {
    "the pool's maximum": ({"maxSize": 4}, {}, 4),
    "the cluster's nodes": ({}, {"max_nodes_total": 5}, 5),
    "the cluster's cores": ({}, {"cores_total": (0, 7)}, 3),
    "the cluster's memory": ({}, {"memory_total_gib": (0, 23)}, 2),
}


@pytest.mark.parametrize(("declared", "settings", "nodes"), LIMITS.values(), ids=list(LIMITS))
def test_growth_stops_at_a_limit(declared, settings, nodes):
    sim = simulated({"web": pool(**declared)}, deployment("web", 40), **settings)
    sim.run(minutes(5))
    assert sim.sizes() == {"web": nodes}
    assert obstacles(sim) <= {Obstacle.GROUP_LIMIT, Obstacle.CLUSTER_LIMIT}
    assert sum(len(unplaced.pods) for unplaced in sim.plan.unplaced) == 40 - 2 * nodes


def test_no_more_than_the_cap_are_ever_unjoined():
    sim = simulated(None, deployment("web", 10), max_unjoined_nodes=3)
    sim.run(30)
    assert sim.sizes() == {"web": 3}
    sim.run(minutes(2))
    assert sim.sizes() == {"web": 5}


def test_a_pool_is_brought_to_its_minimum_evenly():
    sim = simulated({"web": pool("m6i.xlarge", "m6i.large", minSize=6)})
    sim.run(minutes(30))
    assert sim.sizes("zone") == {A: 2, B: 2, C: 2}
    assert sim.sizes("type") == {"m6i.large": 6}


def test_a_fixed_pool_does_not_grow():
    sim = simulated({"web": pool(autoscaling=False, minSize=1, maxSize=1)}, deployment("web", 6))
    sim.run(minutes(5))
    assert sim.sizes() == {"web": 1}


def test_price_mixes_types_across_groups():
    pools = {"web": pool("c6i.xlarge", "r6i.xlarge")}
    sim = settled(pools, deployment("cpu", 2, cpu="3800m"), deployment("memory", cpu="3", memory="26Gi"))
    assert sim.sizes("type") == {"c6i.xlarge": 2, "r6i.xlarge": 1}


EXPANDERS = {
    ("price",): {"c6i.large": 4},
    ("least-nodes",): {"m6i.4xlarge": 1},
    ("least-waste",): {"c6i.large": 4},
    ("most-pods", "least-nodes"): {"m6i.4xlarge": 1},
    ("priority", "least-waste"): {"r6i.large": 4},
    ("priority",): {"r6i.large": 4},
}


@pytest.mark.parametrize(("chain", "types"), EXPANDERS.items(), ids=[",".join(chain) for chain in EXPANDERS])
def test_expanders_choose_in_their_own_ways(chain, types):
    sim = simulated({"web": pool("c6i.large", "r6i.large", "m6i.4xlarge")}, expanders=chain)
    sim.cluster.store.put(Priorities(key="kube-system/priorities", patterns={10: (".*",), 50: ("r6i",)}))
    sim.apply(deployment("web", 4, cpu="1800m"))
    sim.run(70)
    assert sim.sizes("type") == types


def test_the_random_expander_reaches_every_group():
    def chosen(seconds):
        sim = simulated({"web": pool("c6i.large", "r6i.large")}, expanders=("random",), zones="a")
        sim.run(seconds)
        sim.apply(deployment("web"))
        sim.run(1)
        return next(iter(sim.sizes("type")))

    assert {chosen(seconds) for seconds in range(1, 12)} == {"c6i.large", "r6i.large"}


def test_listed_types_are_tried_in_every_zone_before_the_next_type():
    sim = simulated({"web": pool("m6i.xlarge", "m6i.large", typeOrder="listed")})
    sim.faults.sold_out |= set(sim.groups(instance_type="m6i.xlarge"))
    sim.apply(deployment("web"))
    sim.run(70)
    tried = [each.action.group for each in sim.outcomes if isinstance(each.action, Launch)]
    assert tried == [*sim.groups(instance_type="m6i.xlarge"), *sim.groups(instance_type="m6i.large", zone=A)]
    assert not sim.pending()


@pytest.mark.parametrize(("retry", "tries"), [("incremental", 1), ("immediate", 4)])
def test_the_retry_policy_decides_how_soon_a_sold_out_group_is_tried_again(retry, tries):
    sim = simulated({"web": pool(retry=retry)}, zones="a")
    sim.faults.sold_out |= set(sim.groups())
    sim.apply(deployment("web"))
    sim.run(minutes(4))
    assert sim.faults.calls["launch"] == tries
    sim.faults.sold_out.clear()
    sim.run(minutes(3))
    assert not sim.pending()


def test_an_adopted_group_that_is_sold_out_is_withdrawn_and_another_is_tried():
    sim = simulated({"web": pool("m6i.large", "m6i.xlarge")}, zones="a", adopted=True)
    [sold_out] = sim.groups(instance_type="m6i.large")
    sim.faults.sold_out.add(sold_out)
    sim.apply(deployment("web"))
    sim.run(80)
    assert not sim.pending()
    assert sim.cloud.truth[sold_out].desired == 0


def test_an_instance_that_never_joins_is_replaced_elsewhere():
    sim = simulated({"web": pool("m6i.large", "m6i.xlarge")}, zones="a")
    sim.faults.never_joins |= set(sim.groups(instance_type="m6i.large"))
    sim.apply(deployment("web"))
    sim.run(minutes(14))
    assert sim.sizes("type") == {"m6i.large": 1}
    sim.run(minutes(3))
    assert sim.sizes("type") == {"m6i.xlarge": 1}
    assert not sim.pending()


def tight_mix():
    sizes = [(2300, 2000), (1500, 9000), (900, 1000), (700, 6000), (400, 500), (250, 3000)]
    apps = [deployment(f"app{n}", 14, cpu=f"{cpu}m", memory=f"{mib}Mi") for n, (cpu, mib) in enumerate(sizes)]
    return {"web": pool("c6i.2xlarge", "m6i.2xlarge", "r6i.2xlarge")}, *apps


def test_steering_lands_a_tight_packing_in_one_round():
    steered, unsteered = simulated(*tight_mix()), simulated(*tight_mix(), steer=False)
    for sim in (steered, unsteered):
        sim.run(61)
    assert not steered.pending()
    assert unsteered.pending()
    assert unsteered.faults.calls["nominate"] == 0


def test_every_pod_still_runs_when_nominations_are_ignored():
    sim = simulated(*tight_mix())
    sim.faults.nominations_ignored = True
    sim.run(minutes(5))
    assert not sim.pending()
