import pytest

from reconciler.model.nodes import Phase
from reconciler.model.plan import Hold
from tests.support.simulated import (
    apart_from,
    bare_pod,
    budget,
    daemon_set,
    deployment,
    minutes,
    pool,
    simulated,
)

QUICK = {"unneeded_seconds": 20, "delay_after_add_seconds": 20}
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SCRATCH = [{"name": "scratch", "emptyDir": {}}]
HALF = 965  # Of an m6i.large's millicores.


def two_nodes(*manifests, web=None, **settings):
    """The scheduler puts one of two replicas on each."""
    return simulated({"web": web or pool()}, *manifests, nodes={"web": 2}, zones="a", **QUICK | settings)


def holds(sim):
    return {kept.hold for kept in sim.plan.kept.values()}


def going(sim):
    return [node for node in sim.nodes() if node.removal]


def shop(cpu="300m", memory="100Mi", **pod):
    return deployment("shop", 2, cpu=cpu, memory=memory, **pod)


SHRINKS = {
    "CPU just under half": lambda: two_nodes(shop(f"{HALF - 1}m")),
    "memory under half": lambda: two_nodes(shop(memory="3Gi")),
    "under a raised threshold": lambda: two_nodes(shop(f"{HALF}m"), utilization_threshold=0.51),
    "under the pool's own threshold": lambda: two_nodes(
        shop(), web=pool(scaleDown={"utilizationThreshold": 0.2}), utilization_threshold=0.1
    ),
    "DaemonSets left out": lambda: two_nodes(shop(), daemon_set("agent", cpu="700m"), ignore_daemon_utilization=True),
    "local storage that is safe to lose": lambda: two_nodes(shop(volumes=SCRATCH, annotations={SAFE_TO_EVICT: "true"})),
    "local storage with the guard off": lambda: two_nodes(shop(volumes=SCRATCH), keep_local_storage=False),
    "a system pod with a budget": lambda: two_nodes(
        shop(namespace="kube-system"), budget("shop", namespace="kube-system", maxUnavailable=1)
    ),
    "a budget with one to spare": lambda: two_nodes(shop(), budget("shop", minAvailable=1)),
    "one above the minimum": lambda: two_nodes(shop(), web=pool(minSize=1)),
}
STAYS = {
    "CPU at half": (lambda: two_nodes(shop(f"{HALF}m")), Hold.BUSY),
    "memory over half": (lambda: two_nodes(shop(memory="3800Mi")), Hold.BUSY),
    "over the pool's own threshold": (
        lambda: two_nodes(shop(), web=pool(scaleDown={"utilizationThreshold": 0.1})),
        Hold.BUSY,
    ),
    "DaemonSets counted": (lambda: two_nodes(shop(), daemon_set("agent", cpu="700m")), Hold.BUSY),
    "no controller": (
        lambda: two_nodes(bare_pod("one", cpu="300m"), bare_pod("two", cpu="300m")),
        Hold.NO_CONTROLLER,
    ),
    "local storage": (lambda: two_nodes(shop(volumes=SCRATCH)), Hold.LOCAL_STORAGE),
    "a system pod": (lambda: two_nodes(shop(namespace="kube-system")), Hold.SYSTEM_POD),
    "not safe to evict": (lambda: two_nodes(shop(annotations={SAFE_TO_EVICT: "false"})), Hold.NOT_SAFE_TO_EVICT),
    "a spent budget": (lambda: two_nodes(shop(), budget("shop", minAvailable=2)), Hold.BUDGET),
    "fits nowhere else": (lambda: two_nodes(shop(**apart_from("shop"))), Hold.FITS_NOWHERE),
    "at the minimum": (lambda: two_nodes(shop(), web=pool(minSize=2)), Hold.MINIMUM_SIZE),
    "scale-down off": (lambda: two_nodes(shop(), scale_down=False), Hold.DISABLED),
}


@pytest.mark.parametrize("build", SHRINKS.values(), ids=list(SHRINKS))
def test_an_underused_node_goes(build):
    sim = build()
    sim.run(minutes(2))
    assert sim.sizes() == {"web": 1}
    assert len(sim.ledger.evicted) == 1
    assert not sim.pending()
    assert not sim.ledger.lost
    assert not sim.ledger.launches


@pytest.mark.parametrize(("build", "hold"), STAYS.values(), ids=list(STAYS))
def test_a_node_stays_and_says_why(build, hold):
    sim = build()
    sim.run(minutes(2))
    assert sim.sizes() == {"web": 2}
    assert holds(sim) == {hold}
    assert not sim.ledger.evicted


@pytest.mark.parametrize(
    ("web", "seconds"), [(pool(), 600), (pool(scaleDown={"unneededTime": "3m"}), 180)], ids=["default", "the pool's"]
)
def test_a_node_goes_only_once_it_has_been_underused_for_long_enough(web, seconds):
    sim = two_nodes(shop(), web=web, unneeded_seconds=600)
    sim.run(seconds - 1)
    assert holds(sim) == {Hold.RECENTLY_BUSY}
    sim.run(3)
    assert len(going(sim)) == 1


def test_a_busy_moment_starts_the_timer_again():
    sim = two_nodes(shop(), unneeded_seconds=100)
    sim.run(80)
    sim.scale("shop", 8)
    sim.run(15)
    sim.scale("shop", 2)
    sim.run(95)
    assert not going(sim)
    assert sim.sizes() == {"web": 2}
    assert sim.run_until(lambda: going(sim), 60)


def test_nothing_goes_until_the_delay_after_a_scale_up_has_passed():
    sim = two_nodes(deployment("shop", 3, cpu="1500m"), delay_after_add_seconds=300)
    sim.run(90)
    sim.scale("shop", 1)
    sim.run(205)
    assert sim.sizes() == {"web": 3}
    assert Hold.COOLDOWN in holds(sim)
    assert sim.run_until(lambda: sim.sizes() == {"web": 1}, 40)


@pytest.mark.parametrize(
    ("replicas", "limit", "most"), [(0, {}, 10), (0, {"max_removals": 3}, 3), (12, {}, 1), (12, {"max_drains": 4}, 4)]
)
def test_nodes_go_in_parallel_up_to_a_limit(replicas, limit, most):
    sim = simulated(None, deployment("shop", replicas, cpu="100m", memory="1Mi"), nodes={"web": 12}, **QUICK | limit)
    counts = []
    sim.run(minutes(6), lambda: counts.append(len(going(sim))))
    assert max(counts) == most
    assert len(sim.nodes()) == min(replicas, 1)


def test_a_node_is_tainted_before_its_pod_is_evicted_and_terminated_after_it_has_stopped():
    sim = two_nodes(shop(timing={"stop-time": "25s"}))
    assert sim.run_until(lambda: going(sim), 60)
    (node,) = going(sim)
    assert node.removal.phase is Phase.DRAINING
    assert node.taints
    assert not sim.ledger.evicted
    assert sim.run_until(lambda: sim.ledger.evicted, 10)
    sim.run(24)
    assert not sim.ledger.terminations
    sim.run(10)
    assert [machine.node_name for machine in sim.ledger.terminations] == [node.name]


def test_a_node_is_released_if_its_room_elsewhere_is_taken_after_the_taint():
    sim = two_nodes(shop())
    assert sim.run_until(lambda: going(sim), 60)
    sim.apply(deployment("late", cpu="1500m"))
    sim.run(30)
    assert not going(sim)
    assert not sim.ledger.evicted
    assert not sim.ledger.launches
    assert sim.sizes() == {"web": 2}


def test_slow_pods_under_one_budget_get_the_time_that_they_need():
    slow = deployment("shop", 8, cpu="100m", memory="1Mi", timing={"stop-time": "100s", "start-time": "90s"})
    slow["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = 110
    sim = two_nodes(slow, budget("shop", maxUnavailable=1))
    assert sim.run_until(lambda: sim.sizes() == {"web": 1}, minutes(12))
    assert len(sim.ledger.evicted) == 4
    assert not sim.ledger.cut_short
    assert not sim.ledger.breaches


def test_a_verdict_does_not_outlive_its_cause():
    sim = two_nodes(shop(), budget("shop", minAvailable=2))
    sim.run(60)
    assert holds(sim) == {Hold.BUDGET}
    sim.apply(budget("shop", minAvailable=1))
    assert sim.run_until(lambda: sim.sizes() == {"web": 1}, 60)
