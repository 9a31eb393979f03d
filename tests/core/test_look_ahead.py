from random import Random
from statistics import median

import pytest

from reconciler.core.horizontal.trend import Point, climb
from reconciler.model.config import ConfigError
from reconciler.model.plan import Launch, Nominate
from reconciler.model.pools import groups_of, parse_pools
from reconciler.simulation.usage import Curve
from tests.support.simulated import deployment, manifest, minutes, pool, simulated, template

RAMP = {120: 4, 300: 22}  # Replicas' worth of load, by the second. An m6i.large holds two.
AN_AVERAGE = {"type": "AverageValue", "averageValue": 1}
METRICS = {
    "cpu": {"type": "Resource", "resource": {"name": "cpu", "target": AN_AVERAGE}},
    "hits": {"type": "Pods", "pods": {"metric": {"name": "hits"}, "target": AN_AVERAGE}},
    "queue": {"type": "External", "external": {"metric": {"name": "queue"}, "target": AN_AVERAGE}},
}


def loaded(points, *, kind="Deployment", metric="cpu", annotations=None, spec=None, **settings):
    workload = manifest(
        kind, "shop", spec={"replicas": 4, "podManagementPolicy": "Parallel", "template": template("shop")}
    )
    scaling = {"scaleTargetRef": {"kind": kind, "name": "shop"}, "maxReplicas": 100, "metrics": [METRICS[metric]]}
    hpa = manifest("HorizontalPodAutoscaler", "shop", spec=scaling | (spec or {}))
    hpa["metadata"]["annotations"] = annotations or {}
    sim = simulated(None, workload, hpa, nodes={"web": 2}, zones="a", **settings)
    sim.cluster.usage.loads = {f"{kind}/default/shop": {metric: Curve(tuple(points), tuple(points.values()))}}
    return sim


def bought_ahead(sim):
    launches = (outcome.action for outcome in sim.outcomes if isinstance(outcome.action, Launch))
    return sum(launch.count for launch in launches if not launch.pods)


def longest_queue(sim, seconds):
    queues = []
    sim.run(seconds, lambda: queues.append(len(sim.pending())))
    return max(queues)


def waited_pod_seconds(sim, from_seconds, seconds=120):
    sim.run(from_seconds)
    return sum(sim.run(1) or len(sim.pending()) for _ in range(seconds))


@pytest.mark.parametrize(
    ("kind", "metric"),
    [("Deployment", "cpu"), ("StatefulSet", "hits"), ("ReplicaSet", "queue"), ("ReplicationController", "cpu")],
)
def test_pods_hardly_wait_once_a_ramp_has_shown_itself(kind, metric):
    ahead, plain = (loaded(RAMP, kind=kind, metric=metric, look_ahead=on) for on in (True, False))
    assert waited_pod_seconds(ahead, 210) < waited_pod_seconds(plain, 210) / 8


@pytest.mark.parametrize("off", [{"look_ahead": False}, {"annotations": {"tidepool.io/look-ahead": "false"}}])
def test_look_ahead_can_be_turned_off(off):
    sim = loaded(RAMP, **off)
    sim.run(225)
    assert (longest_queue(sim, 120) > 3, bought_ahead(sim)) == (True, 0)


def test_a_slow_boot_is_measured_and_bought_for_earlier():
    ahead, plain = (loaded({120: 4, 600: 52}, boot_seconds=120, look_ahead=on) for on in (True, False))
    assert waited_pod_seconds(ahead, 430) < waited_pod_seconds(plain, 430) / 8


@pytest.mark.parametrize("points", [{0: 4}, {200: 4, 201: 12}, {200: 4, 201: 12, 230: 12, 231: 4}, {190: 4, 210: 30}])
def test_a_flat_load_a_step_and_a_spike_buy_nothing_ahead(points):
    sim = loaded(points)
    sim.run(minutes(7))
    assert bought_ahead(sim) == 0


def test_noise_is_almost_never_taken_for_a_climb():
    random = Random(0)
    points = [Point(15 * index, random.gauss(30, 3)) for index in range(2000)]
    assert sum(bool(climb(points[end - 40 : end])) for end in range(40, len(points))) <= 2


def test_a_climb_is_seen_through_noise():
    random = Random(0)
    points = [Point(15 * index, random.gauss(100 + index, 2)) for index in range(240)]
    slopes = [trend.per_second for end in range(40, 240) if (trend := climb(points[end - 40 : end]))]
    assert len(slopes) > 150
    assert median(slopes) == pytest.approx(1 / 15, rel=0.35)


def test_nothing_is_bought_beyond_the_most_replicas():
    sim = loaded(RAMP, spec={"maxReplicas": 12})
    sim.run(minutes(6))
    assert (sim.sizes(), bought_ahead(sim) > 0) == ({"web": 6}, True)


def test_nothing_is_bought_beyond_a_rate_policy():
    sim = loaded(
        RAMP, spec={"behavior": {"scaleUp": {"policies": [{"type": "Pods", "value": 2, "periodSeconds": 600}]}}}
    )
    sim.run(minutes(6))
    assert sim.sizes() == {"web": 3}


def test_speculative_nodes_are_bounded():
    sim, spare = loaded(RAMP, max_look_ahead_nodes=1), []
    sim.run(minutes(6), lambda: spare.append(sim.sizes()["web"] - (len(sim.pods()) + 1) // 2))
    assert max(spare) == 1


def test_room_for_a_load_that_levels_off_is_released():
    sim = loaded(RAMP, unneeded_seconds=60, delay_after_add_seconds=60)
    sim.run(minutes(6))
    peak = sim.sizes()["web"]
    sim.run(minutes(6))
    assert peak > sim.sizes()["web"] == (len(sim.pods()) + 1) // 2


def with_headroom(headroom, replicas=4, nodes=2, **settings):
    pools = {"web": pool(headroom=headroom, maxSize=8, taints=["web:NoSchedule"]), "other": pool("t3.medium")}
    shop = deployment(
        "shop", replicas, tolerations=[{"key": "web", "operator": "Exists"}], nodeSelector={"tidepool.io/pool": "web"}
    )
    return simulated(
        pools, shop, nodes={"web": nodes}, zones="a", unneeded_seconds=60, delay_after_add_seconds=60, **settings
    )


@pytest.mark.parametrize("consolidate", [False, True])
@pytest.mark.parametrize(("headroom", "nodes"), [({"pods": 4, "cpu": "900m"}, 4), ("50%", 3), ("0%", 2)])
def test_headroom_is_bought_in_its_pool_and_then_nothing_changes(headroom, nodes, consolidate):
    sim = with_headroom(headroom, consolidate=consolidate)
    sim.run(minutes(8))
    assert (sim.sizes(), len(sim.ledger.launches), sim.ledger.terminations) == ({"web": nodes}, nodes - 2, [])
    assert (sim.plan.unplaced, sim.ledger.evicted) == ((), [])


def test_a_step_lands_in_the_headroom_which_is_then_bought_again():
    sim = with_headroom({"pods": 4, "cpu": "900m"}, nodes=4)
    sim.run(10)
    sim.scale("shop", 8)
    assert longest_queue(sim, minutes(2)) == 0
    assert sim.sizes() == {"web": 6}
    assert not any(isinstance(outcome.action, Nominate) for outcome in sim.outcomes)


@pytest.mark.parametrize("consolidate", [False, True])
def test_nodes_beyond_the_headroom_go(consolidate):
    sim = with_headroom({"pods": 2, "cpu": "900m"}, nodes=8, consolidate=consolidate)
    sim.run(minutes(8))
    assert (sim.sizes(), sim.ledger.launches) == ({"web": 3}, [])


def test_headroom_beyond_the_pools_maximum_is_not_reported_as_pending():
    sim = with_headroom({"pods": 100, "cpu": "900m"})
    sim.run(minutes(3))
    assert (sim.sizes(), sim.plan.unplaced) == ({"web": 8}, ())


@pytest.mark.parametrize("headroom", ["20%", "0%", {"pods": 3, "cpu": 0.25, "memory": "1Gi"}, "pods=2 cpu=1"])
def test_headroom_travels_in_a_tag(headroom):
    spec = parse_pools({"web": pool(headroom=headroom)})["web"]
    assert groups_of(spec, ["us-east-1a"])[0].empty_group("test").policy.headroom == spec.headroom


@pytest.mark.parametrize(
    ("headroom", "message"),
    [
        (3, "neither a share nor pods"),
        ({"pods": 3}, "gives its pods no size"),
        ({"pods": -1, "cpu": 1}, "headroom.pods: is -1"),
        ({"memroy": "1Gi"}, "did you mean memory"),
        ({"cpu": 2}, "a pod of cpu 2 fits none of the pool's types"),
    ],
)
def test_headroom_that_cannot_be_kept_is_refused(headroom, message):
    with pytest.raises(ConfigError, match=message):
        parse_pools({"web": pool(headroom=headroom)})
