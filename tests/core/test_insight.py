import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.core.insight.cost import take_cost
from reconciler.core.insight.node import explain_node
from reconciler.core.insight.pod import explain_pod
from reconciler.core.insight.sight import look
from reconciler.core.insight.status import take_status
from reconciler.core.memory import Lasting, Memory
from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed
from reconciler.model.groups import Group
from reconciler.model.nodes import Cause
from reconciler.model.plan import Backoff, Hold, Obstacle
from reconciler.model.settings import Settings
from tests.support.simulated import apart_from, bare_pod, daemon_set, deployment, minutes, pool, simulated

M6I_LARGE = 0.096


def sight_of(sim, lasting=None, **flags):
    """As a command would see the cluster now."""
    sim.cluster.settle()
    state = ClusterState()
    for news in sim.cluster.store.listing():
        state.apply(news)
    state.apply(Changed(Group, list(sim.cloud.truth.values()), complete=True))
    return look(state, Memory(lasting=lasting or Lasting()), Settings(**flags), sim.agenda.now)


PODS = {
    "no type is large enough": ({"cpu": "8"}, {}, "stuck"),
    "a node is to be bought": ({}, {}, "launching"),
    "it is too young": ({}, {"new_pod_delay_seconds": 60}, "delayed"),
    "it is expendable": ({}, {"expendable_below_priority": 1}, "ignored"),
    "the cluster is at its limit": ({}, {"cores_total": (0, 1)}, "stuck"),
}


@pytest.mark.parametrize(("pod", "flags", "state"), PODS.values(), ids=list(PODS))
def test_a_pending_pod_is_explained(pod, flags, state):
    sim = simulated(None, deployment("shop", **pod))
    sight = sight_of(sim, **flags)
    assert explain_pod(sight, sim.pending()[0]).state == state


def test_a_pod_whose_node_is_booting_is_told_so():
    sim = simulated(None, deployment("shop"))
    sim.run(10)
    assert explain_pod(sight_of(sim), sim.pending()[0]).state == "arriving"


def test_each_group_gives_its_own_verdict_after_daemon_sets():
    pools = {"small": pool(), "large": pool("m6i.xlarge")}
    sim = simulated(pools, daemon_set("logs", cpu="500m"), deployment("shop", cpu="1800m"), zones="ab")
    (resting,) = sim.groups(pool="large", zone="us-east-1a")
    rest = Backoff(failures=1, failed_at=sim.agenda.now, until=sim.agenda.now + 300, code="Sold", message="out")
    sight = sight_of(sim, Lasting(backoffs={resting: rest}))
    verdicts = {(each.pool, each.zone[-1]): each for each in explain_pod(sight, sim.pending()[0]).verdicts}
    assert verdicts["small", "a"].detail == "needs 1800m of cpu, has 1430m after DaemonSets"
    assert (verdicts["large", "a"].obstacle, verdicts["large", "a"].backoff.retry_at) == (Obstacle.BACKOFF, rest.until)
    assert verdicts["large", "b"].obstacle is None


def test_a_node_gives_what_would_keep_it_next_as_well():
    sim = simulated({"web": pool(minSize=1)}, bare_pod("debug", cpu="100m"), nodes={"web": 1})
    answer = explain_node(sight_of(sim), sim.nodes()[0])
    assert answer.kept.hold is Hold.MINIMUM_SIZE
    assert [kept.hold for kept in answer.also] == [Hold.NO_CONTROLLER]


def test_an_idle_node_stays_until_its_timer_runs_out_and_then_is_to_go():
    sim = simulated(nodes={"web": 1})
    (node,), now = sim.nodes(), sim.agenda.now
    waiting, due = (
        explain_node(sight_of(sim, Lasting(underused_since={node.name: now - s})), node) for s in (599, 600)
    )
    assert (waiting.cause, waiting.kept.until) == (None, now + 1)
    assert (due.cause, due.kept) == (Cause.UNDERUSED, None)


def test_status_adds_a_pool_up_over_its_zones():
    sim = simulated({"web": pool(minSize=2, maxSize=7)}, deployment("shop", 4), nodes={"web": 4})
    (web,) = take_status(sight_of(sim), []).pools
    assert (web.total.size, web.total.min_size, web.total.max_size) == (4, 2, 7)
    assert [zone.ready for zone in web.zones.values()] == [2, 1, 1]
    assert web.total.use.cpu == pytest.approx(900 / 1930, abs=1e-3)


def test_blockers_are_ranked_by_the_price_of_what_they_keep():
    pools = {"small": pool(), "large": pool("m6i.2xlarge")}
    pins = [bare_pod(name, cpu="100m", nodeSelector={"tidepool.io/pool": name}) for name in pools]
    cost = take_cost(sight_of(simulated(pools, *pins, nodes={"small": 1, "large": 1})))
    assert [(each.detail, each.usd_per_hour) for each in cost.blockers] == [
        ("default/large has no controller", pytest.approx(4 * M6I_LARGE)),
        ("default/small has no controller", pytest.approx(M6I_LARGE)),
    ]


@pytest.mark.parametrize(("rules", "nodes"), [({}, 3), (apart_from("shop"), 6)])
def test_the_bound_is_the_cheapest_packing_where_that_is_plain(rules, nodes):
    sim = simulated(None, deployment("shop", 6, **rules), nodes={"web": 6})
    cost = take_cost(sight_of(sim))
    assert cost.usd_per_hour == pytest.approx(6 * M6I_LARGE)
    assert 0.9 * nodes * M6I_LARGE < cost.lower_bound_usd_per_hour <= nodes * M6I_LARGE


WORKLOADS = st.lists(st.tuples(st.integers(1, 6), st.integers(1, 35), st.integers(1, 12), st.booleans()), max_size=4)


@settings(max_examples=15)
@given(WORKLOADS)
def test_the_bound_is_never_above_the_bill(workloads):
    manifests = [
        deployment(f"w{n}", replicas, cpu=f"{cpu}00m", memory=f"{gib}Gi", **(apart_from(f"w{n}") if alone else {}))
        for n, (replicas, cpu, gib, alone) in enumerate(workloads)
    ]
    sim = simulated({"web": pool("m6i.large", "c6i.xlarge", "r6i.xlarge")}, daemon_set("logs"), *manifests, zones="a")
    sim.run(minutes(2))
    cost = take_cost(sight_of(sim))
    assert bool(workloads) == (cost.lower_bound_usd_per_hour > 0)
    assert cost.lower_bound_usd_per_hour <= cost.usd_per_hour
