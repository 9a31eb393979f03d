from random import Random

import pytest

from reconciler.core.consolidation import step
from reconciler.model.flags import settings_from
from reconciler.model.groups import Allowance
from reconciler.model.nodes import Cause
from reconciler.model.plan import Mark
from tests.support.simulated import (
    apart_from,
    budget,
    daemon_set,
    deployment,
    minutes,
    pool,
    simulated,
    spread,
    stateful_set,
)

ON = {"consolidate": True, "unneeded_seconds": 20, "delay_after_add_seconds": 20}


def bill(sim):
    return round(sum(group.usd_per_hour * len(group.live) for group in sim.cloud.truth.values()), 6)


def going(sim):
    return [node for node in sim.nodes() if node.removal]


def released(sim):
    return [each for each in sim.outcomes if isinstance(each.action, Mark) and not each.action.removal]


def over_half(*manifests, nodes=3, web=None, pod=None, **settings):
    """Each node is 62% full, and two hold the pods of three."""
    shop = deployment("shop", 4 * nodes, cpu="300m", memory="100Mi", **pod or {})
    return simulated({"web": web or pool()}, shop, *manifests, nodes={"web": nodes}, zones="a", **ON | settings)


def oversized(*manifests, big=None, **settings):
    pools = {"big": big or pool("m6i.4xlarge"), "small": pool("m6i.large")}
    return simulated(pools, deployment("shop", 2), *manifests, nodes={"big": 1}, zones="a", **ON | settings)


def on_fallback(**settings):
    sim = simulated({"web": pool(market="spot-with-fallback")}, zones="a", **ON | settings)
    sim.add_nodes(2, market="on-demand")
    sim.apply(deployment("shop", 4))
    return sim


SHRINKS = {
    "on by its flag": over_half,
    "on for the pool": lambda: over_half(web=pool(consolidate=True), consolidate=False),
    "under the pool's own threshold": lambda: over_half(web=pool(scaleDown={"utilizationThreshold": 0.65})),
    "above the minimum": lambda: over_half(web=pool(minSize=2)),
    "a budget with one to spare": lambda: over_half(budget("shop", maxUnavailable=1)),
}
STAYS = {
    "off": lambda: over_half(consolidate=False),
    "off for the pool": lambda: over_half(web=pool(consolidate=False)),
    "over the pool's own threshold": lambda: over_half(web=pool(scaleDown={"utilizationThreshold": 0.6})),
    "at the minimum": lambda: over_half(web=pool(minSize=3)),
    "a spent budget": lambda: over_half(budget("shop", maxUnavailable=0)),
    "no disruption allowed": lambda: over_half(disruption_budget=Allowance(0)),
    "local storage": lambda: over_half(pod={"volumes": [{"name": "scratch", "emptyDir": {}}]}),
    "scale-down off": lambda: over_half(scale_down=False),
}


@pytest.mark.parametrize("build", SHRINKS.values(), ids=list(SHRINKS))
def test_a_node_over_half_full_goes_if_its_pods_fit_elsewhere(build):
    sim = build()
    sim.run(minutes(3))
    assert sim.sizes() == {"web": 2}
    assert len(sim.ledger.evicted) == 4
    assert not sim.pending()
    assert not sim.ledger.launches


@pytest.mark.parametrize("build", STAYS.values(), ids=list(STAYS))
def test_it_is_left_alone(build):
    sim = build()
    sim.run(minutes(2))
    assert not sim.outcomes


def test_it_waits_for_the_unneeded_time():
    sim = over_half(unneeded_seconds=300)
    assert not sim.run_until(lambda: going(sim), 299)
    assert sim.run_until(lambda: going(sim), 20)
    assert going(sim)[0].removal.cause is Cause.CONSOLIDATION


def test_room_that_has_just_come_free_is_not_counted_on():
    sim = over_half(deployment("batch", 3, cpu="600m", memory="1Mi"), unneeded_seconds=120)
    sim.run(minutes(3))
    sim.delete("batch")
    assert not sim.run_until(lambda: going(sim), 119)
    assert sim.run_until(lambda: going(sim), 30)


def test_it_waits_for_the_delay_after_a_scale_up():
    sim = over_half(delay_after_add_seconds=300)
    sim.run(1)
    sim.apply(deployment("batch", cpu="1800m"))
    assert not sim.run_until(lambda: going(sim), 299)
    assert len(sim.ledger.launches) == 1
    assert sim.run_until(lambda: going(sim), 30)


def test_a_cheaper_node_is_ready_before_any_pod_is_evicted():
    sim = oversized()
    assert sim.run_until(lambda: sim.ledger.evicted, minutes(3))
    assert [node.ready for node in sim.nodes(pool="small")] == [True]
    sim.run(minutes(1))
    assert sim.sizes() == {"small": 1}


def test_a_small_saving_moves_nothing():
    pools = {"intel": pool("m6i.large"), "amd": pool("m6a.large")}
    sim = simulated(pools, deployment("shop", 2), nodes={"intel": 1}, zones="a", **ON)
    sim.run(minutes(2))
    assert not sim.outcomes


def test_no_replacement_is_bought_beyond_a_limit():
    sim = oversized(max_nodes_total=1)
    sim.run(minutes(2))
    assert not sim.outcomes


@pytest.mark.parametrize(("order", "kept"), [("listed", "m6i.4xlarge"), ("cheapest", "m6i.large")])
def test_a_listed_type_is_not_given_up_for_a_later_one(order, kept):
    sim = simulated({"web": pool("m6i.4xlarge", "m6i.large", typeOrder=order)}, zones="a", **ON)
    sim.add_nodes(1, instance_type="m6i.4xlarge")
    sim.apply(deployment("shop", 2))
    sim.run(minutes(3))
    assert sim.sizes("type") == {kept: 1}


def test_a_replacement_that_does_not_come_releases_the_old_node():
    sim = oversized()
    sim.faults.sold_out.update(sim.groups(pool="small"))
    sim.run(minutes(2))
    assert released(sim)
    assert sim.sizes() == {"big": 1}
    assert not going(sim)
    assert not sim.ledger.evicted


def test_it_returns_to_spot_once_spot_is_back_and_tries_ever_less_until_then():
    sim = on_fallback(scan_interval_seconds=30)
    sim.faults.sold_out.update(sim.groups(market="spot"))
    sim.run(minutes(30))
    assert sim.faults.calls["launch"] == 3  # After 0, 5 and 15 minutes.
    assert not sim.ledger.evicted
    sim.faults.sold_out.clear()
    sim.run(minutes(10))
    assert sim.sizes("market") == {"spot": 2}


@pytest.mark.parametrize(
    ("flags", "most"),
    [
        ({}, 3),
        ({"disruption-budget": "20%"}, 2),
        ({"max-drain-parallelism": 1}, 1),
        ({"max-scale-down-parallelism": 2}, 2),
    ],
    ids=str,
)
def test_a_limit_that_the_user_gave_holds(flags, most):
    given = settings_from(flags)
    limits = {name: getattr(given, name) for name in ("disruption_budget", "max_drains", "max_removals")}
    sim, counts = over_half(nodes=9, **limits), []
    sim.run(minutes(4), lambda: counts.append(len(going(sim))))
    assert max(counts) == most
    assert sim.sizes() == {"web": 6}


def test_zones_stay_balanced():
    sim = simulated(None, deployment("shop", 36, cpu="300m", memory="1Mi"), nodes={"web": 9}, **ON)
    sim.run(minutes(2))
    assert list(sim.sizes("zone").values()) == [2, 2, 2]


def test_headroom_is_kept():
    sim = over_half(nodes=6, web=pool(headroom={"pods": 6, "cpu": "300m", "memory": "100Mi"}))
    sim.run(minutes(5))
    assert not sim.ledger.launches
    assert len(sim.nodes()) == 5


def test_an_unchanged_cluster_is_not_searched_again(monkeypatch):
    sim, regions, mapper = over_half(), [], step.Mapper
    sim.run(minutes(2))
    monkeypatch.setattr(step, "Mapper", lambda *given: regions.append(given) or mapper(*given))
    sim.run(minutes(5))
    assert not regions
    sim.scale("shop", 11)
    sim.run(minutes(1))
    assert regions


def test_a_node_is_looked_at_again_once_its_blocker_is_gone():
    sim = over_half(budget("shop", maxUnavailable=0))
    sim.run(minutes(1))
    sim.apply(budget("shop", maxUnavailable=1))
    assert sim.run_until(lambda: sim.sizes() == {"web": 2}, minutes(2))


def mixed_workloads(draw):
    def sized():
        cpu = draw.choice([250, 500, 1000, 1500])
        return {"cpu": f"{cpu}m", "memory": f"{cpu * draw.choice([1, 4, 8])}Mi"}

    return {
        "plain": deployment("plain", 14, **sized()),
        "small": deployment("small", 14, **sized()),
        "spread": deployment("spread", 9, **sized(), **spread("spread")),
        "apart": deployment("apart", 4, **sized(), **apart_from("apart")),
        "store": stateful_set("store", 4, parallel=True, **sized()),
        "train": deployment("train", 4, requests={"nvidia.com/gpu": 1}),
    }


@pytest.mark.parametrize("seed", range(2))
def test_the_bill_only_falls_and_a_steady_workload_settles(seed):
    draw = Random(seed)
    workloads = mixed_workloads(draw)
    pools = {"web": pool("c6i.xlarge", "m6i.2xlarge", "r6i.xlarge"), "gpu": pool("g4dn.xlarge", "g4dn.12xlarge")}
    sim = simulated(pools, daemon_set("agent"), *workloads.values(), seed=seed, **ON)
    sim.run(minutes(2))
    for name in workloads:
        sim.scale(name, draw.randint(2, 4))
    bills = [bill(sim)]
    sim.run(minutes(8), lambda: going(sim) or bills.append(bill(sim)))
    assert bills == sorted(bills, reverse=True)
    assert bills[-1] < bills[0]
    assert not sim.pending()
    assert not sim.ledger.lost
    assert not released(sim)
    done = len(sim.outcomes)
    sim.run(minutes(5))
    assert len(sim.outcomes) == done
