"""Clusters that are odd but valid, and nodes that misbehave."""

import pytest
from msgspec.structs import replace

from reconciler.core.replicas import MOST_EXPECTED
from reconciler.model.changes import Changed
from reconciler.model.names import ACCELERATOR_LABEL, REMOVAL_TAINT, ZONE
from reconciler.model.nodes import Cause, Node, Phase, Removal, Taint
from reconciler.model.plan import Launch, Mark, Obstacle, Terminate
from tests.support.planned import NOW, Planned, timestamp
from tests.support.simulated import apart_from, bare_pod, daemon_set, deployment, minutes, pool, simulated, spread


@pytest.mark.parametrize("stale_is_deleted", [False, True])
def test_a_stale_node_of_the_same_instance_does_not_cost_the_working_one(stale_is_deleted):
    cluster = Planned(bare_pod("busy", nodeName="one"))
    cluster.join("one")
    cluster.put(Node(name="old-name", instance_id="i-one", ready=False))
    if stale_is_deleted:
        cluster.state.apply(Changed(Node, removed=["old-name"]))
    assert not cluster.planned(Terminate)
    cluster.now += minutes(30)
    assert not cluster.planned(Terminate)


def test_requests_beyond_64_bits_are_explained_and_hold_nobody_up():
    giant = bare_pod("giant", memory="8Ei")
    giant["spec"]["containers"] *= 2
    cluster = Planned(giant, bare_pod("small"))
    assert cluster.nodes_asked_for() == 1
    assert [each.pods[0].name for each in cluster.plan.unplaced] == ["giant"]


def test_huge_requests_do_not_add_up_to_room():
    cluster = Planned(daemon_set("one", memory="8Ei"), daemon_set("two", memory="8Ei"), bare_pod("small"))
    assert cluster.nodes_asked_for() == 0


def test_a_mistyped_replica_count_is_planned_for_a_part_at_a_time():
    typo = deployment("shop", 2_000_000_000, **spread("shop"))
    cluster = Planned(typo | {"metadata": {"name": "shop", "uid": "shop"}})
    assert 0 < cluster.nodes_asked_for() < MOST_EXPECTED


def test_a_node_that_is_terminated_while_it_waits_for_its_replacement_is_drained():
    cluster = Planned(bare_pod("busy", nodeName="old"))
    cluster.join("old", removal=Removal(cause=Cause.ROLLOUT, phase=Phase.MAKING_ROOM, since=NOW, group_size=1))
    group = cluster.group
    cluster.put(replace(group, instances=(replace(group.instances[0], state="leaving", held=True, outdated=True),)))
    assert [mark.removal.cause for mark in cluster.planned(Mark)] == [Cause.INTERRUPTED]


def test_a_node_that_cluster_autoscaler_left_tainted_is_used_before_another_is_bought():
    cluster = Planned(bare_pod("wanted"))
    cluster.join("one", taints=(Taint(REMOVAL_TAINT),), created_at=0, ready_changed_at=0)
    assert [(type(action), action.removal) for action in cluster.step()] == [(Mark, None)]


@pytest.mark.parametrize("taint", ["maintenance", "node.kubernetes.io/disk-pressure"])
def test_pods_do_not_wait_for_a_young_node_that_has_been_tainted(taint):
    cluster = Planned()
    cluster.join("one")
    cluster.step()
    cluster.edit("one", taints=(Taint(taint),))
    cluster.apply(bare_pod("wanted"))
    assert cluster.nodes_asked_for() == 2


def test_a_startup_taint_that_no_flag_names_buys_no_second_node():
    cluster = Planned(bare_pod("wanted"))
    assert cluster.nodes_asked_for() == 1
    cluster.join("one", ready=False, taints=(Taint("mesh.example/not-ready"),))
    assert cluster.nodes_asked_for() == 1
    cluster.edit("one", ready=True)
    assert cluster.nodes_asked_for() == 1
    cluster.now += 60
    assert cluster.nodes_asked_for() == 1


def test_a_node_that_fails_just_after_it_was_ready_is_not_waited_for():
    cluster = Planned()
    cluster.join("one")
    cluster.edit("one", ready=False, ready_changed_at=NOW + 5)
    cluster.apply(bare_pod("wanted"))
    assert cluster.nodes_asked_for() == 2


def test_a_group_whose_new_nodes_keep_failing_rests():
    cluster = Planned(bare_pod("wanted"))
    for number in range(4):
        assert cluster.nodes_asked_for() == number + 1
        cluster.join(f"n{number}", ready=False, ready_changed_at=NOW + 20)
    assert cluster.nodes_asked_for() == 4
    assert [refusal.obstacle for refusal in cluster.plan.unplaced[0].refusals.values()] == [Obstacle.BACKOFF]


@pytest.mark.parametrize(("pods", "terminations"), [((), 1), ((bare_pod("wanted"),), 0)])
def test_a_short_unready_time_also_ends_a_starting_node_unless_pods_wait_for_it(pods, terminations):
    cluster = Planned(*pods, unready_seconds=30)
    cluster.put(replace(cluster.group, policy=replace(cluster.group.policy, declared=False)))
    cluster.join("one", ready=False)
    assert not cluster.planned(Terminate)
    cluster.now += 30
    assert len(cluster.planned(Terminate)) == terminations


def test_a_request_that_cannot_be_withdrawn_is_never_counted_on_again():
    cluster = Planned(types=("m6i.large", "m6i.xlarge"))
    cluster.put(replace(cluster.group, desired=1))
    for wait_seconds in (0, minutes(15), minutes(200)):
        cluster.now += wait_seconds
        cluster.step()
    cluster.apply(bare_pod("wanted"))
    assert len(cluster.planned(Launch)) == 1


def test_a_stuck_pod_is_waited_for_as_long_as_its_deletion_allows():
    stuck = bare_pod("stuck", nodeName="one", terminationGracePeriodSeconds=86_400)
    stuck["metadata"] |= {"deletionTimestamp": timestamp(NOW + 600), "deletionGracePeriodSeconds": 600}
    cluster = Planned(stuck)
    cluster.join("one", removal=Removal(cause=Cause.UNDERUSED, phase=Phase.DRAINING, since=NOW))
    for wait_seconds, terminations in ((0, 0), (600, 0), (30, 1)):
        cluster.now += wait_seconds
        assert len(cluster.planned(Terminate)) == terminations


GPUS = {"gpu": pool("g5.xlarge", labels={ACCELERATOR_LABEL: "nvidia-a10g"})}
TRAINING = {"requests": {"nvidia.com/gpu": 1}, "tolerations": [{"operator": "Exists"}]}


@pytest.mark.parametrize(("kind", "nodes"), [("nvidia-a10g", 2), ("nvidia-t4", 4)])
def test_gpus_of_a_limited_type_stop_at_the_limit(kind, nodes):
    sim = simulated(GPUS, deployment("train", 4, **TRAINING), gpu_totals=((kind, 0, 2),))
    sim.run(minutes(2))
    assert sim.sizes() == {"gpu": nodes}


def test_the_fewest_gpus_are_kept():
    sim = simulated(GPUS, nodes={"gpu": 3}, gpu_totals=(("nvidia-a10g", 2, 9),), unneeded_seconds=0)
    sim.run(minutes(1))
    assert sim.sizes() == {"gpu": 2}


def test_a_pod_that_another_keeps_out_is_looked_at_again_when_that_one_goes():
    cluster = Planned(bare_pod("rival", nodeName="one"), bare_pod("shy", cpu="1500m", **apart_from("rival", ZONE)))
    cluster.join("one")
    assert cluster.nodes_asked_for() == cluster.nodes_asked_for() == 1
    cluster.apply(bare_pod("rival", nodeName="one", labels={"app": "friend"}))
    assert cluster.nodes_asked_for() == 2
