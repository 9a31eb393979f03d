"""Seats on nodes that have registered and are not Ready yet."""

from collections import Counter

import pytest
from msgspec.structs import replace

from reconciler.control.lanes import Lanes
from reconciler.control.renewals import Renewer
from reconciler.model.plan import Launch, Nominate
from tests.support.planned import Planned
from tests.support.simulated import bare_pod, deployment, simulated, spread

REFUSED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}


def refused(name, nominated="", **pod):
    return bare_pod(name, **pod) | {"status": REFUSED | {"nominatedNodeName": nominated}}


def starting(*pods, nodes):
    cluster = Planned(*pods)
    for name in nodes:
        cluster.join(name, ready=False)
    return cluster


def seats(cluster):
    return {action.pod.name: action.node_name for action in cluster.planned(Nominate)}


def test_a_pod_keeps_its_seat_when_its_nomination_is_cleared():
    cluster = starting(*(refused(f"web-{n}") for n in range(4)), nodes=["one", "two"])
    first = seats(cluster)
    assert Counter(first.values()) == {"one": 2, "two": 2}
    cluster.apply(refused("web-0"))
    assert seats(cluster) == first


def test_a_pod_that_the_scheduler_has_not_refused_is_left_to_it():
    assert seats(starting(bare_pod("new"), nodes=["one"])) == {}


def test_no_more_spread_replicas_are_nominated_for_a_node_than_their_skew():
    pods = (refused(f"web-{n}", cpu="100m", labels={"app": "web"}, **spread("web", maxSkew=2)) for n in range(5))
    assert list(seats(starting(*pods, nodes=["one"])).values()) == ["one", "one"]


def test_a_small_pod_changes_seats_before_a_node_is_bought():
    """Each node has room for 1,930m, so the large pod fits only if the small ones share."""
    small = refused("small-0", "one", cpu="600m"), refused("small-1", "two", cpu="600m")
    cluster = starting(*small, nodes=["one", "two"])
    assert not cluster.step()
    cluster.apply(refused("large", cpu="1700m"))
    assert not cluster.planned(Launch)
    moved = seats(cluster)
    assert len(moved) == 2
    assert len(set(moved.values())) == 2


def test_a_pod_whose_twin_took_its_seat_gets_the_twins_and_nobody_else_moves():
    pods = [refused("large-0", "one", cpu="1000m"), refused("small", "one", cpu="800m")]
    pods += [refused("large-1", "two", cpu="1000m"), refused("other", "two", cpu="900m")]
    for each in (pods[0], pods[2]):
        each["metadata"]["labels"] = {"app": "large"}
        each["spec"]["containers"][0]["name"] = "large"
    cluster = starting(*pods, nodes=["one", "two"])
    cluster.edit("one", ready=True)
    assert not cluster.step()
    pods[2]["spec"]["nodeName"] = "one"
    cluster.apply(pods[2])
    assert not cluster.planned(Launch)
    assert seats(cluster) == {"large-0": "two"}


@pytest.mark.parametrize(("pairs", "steer", "nodes"), [(19, True, 19), (20, True, 21), (20, False, 20)])
def test_a_large_burst_of_mixed_pods_gets_one_spare_seat(pairs, steer, nodes):
    apps = deployment("large", pairs, cpu="1200m"), deployment("small", pairs, cpu="700m")
    sim = simulated(None, *apps, steer=steer)
    sim.run(50)
    assert sum(group.desired for group in sim.cloud.truth.values()) == nodes


class Nominations(list):
    def nominate(self, pod, node_name):
        self.append((pod.name, node_name))


def renewals(*sightings, leading=True):
    (pod,) = Planned(refused("web")).state.pending.values()
    made = Nominations()
    renewer = Renewer(made, Lanes(lambda job: job()), lambda: leading)
    renewer.seats = {pod.uid: "one"}
    for fields in sightings:
        renewer.notice([replace(pod, **fields)])
    return made


def test_only_a_leader_renews_and_only_a_nomination_that_was_cleared():
    nominated = {"nominated_node": "one"}
    assert renewals(nominated, {}, {}) == [("web", "one")]
    assert renewals({}) == []
    assert renewals(nominated, {"node_name": "two"}) == []
    assert renewals(nominated, {}, leading=False) == []
