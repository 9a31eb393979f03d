from msgspec.structs import replace

from reconciler.model.names import GPU
from reconciler.model.nodes import Cause, Node, Phase, Removal
from reconciler.model.plan import Hold
from tests.support.lifecycle import KEEP, edit_node, marked, names, request_drain
from tests.support.simulated import deployment, minutes, pool, simulated

TOLERATES_ALL = {"tolerations": [{"operator": "Exists"}]}


def consolidate(sim, *nodes):
    for name in nodes:
        edit_node(sim, name, removal=Removal(cause=Cause.CONSOLIDATION, phase=Phase.MAKING_ROOM, since=sim.agenda.now))


def test_a_pod_that_tolerates_the_taint_keeps_its_node_from_scale_down():
    sim = simulated(None, deployment("operator", 2, cpu="100m", **TOLERATES_ALL), nodes={"web": 2}, unneeded_seconds=0)
    sim.run(30)
    assert [kept.hold for kept in sim.plan.kept.values()] == [Hold.RETURNS] * 2


def test_a_pod_that_comes_back_to_a_draining_node_is_not_evicted_again():
    sim = simulated(None, deployment("operator", 1, cpu="100m", **TOLERATES_ALL), nodes={"web": 2}, scale_down=False)
    sim.run(6)
    (pod,) = sim.pods()
    (other,) = set(names(sim.nodes())) - {pod.node_name}
    sim.apply(deployment("shop", 1, nodeSelector={"kubernetes.io/hostname": other}))
    request_drain(sim, pod.node_name)
    sim.run(minutes(2))
    assert (len(sim.ledger.evicted), sim.ledger.lost, sim.plan.kept[pod.node_name].hold) == (1, [], Hold.RETURNS)


def test_a_move_whose_replacement_never_came_is_released_untainted():
    sim = simulated(None, deployment("shop", 4), nodes={"web": 2})
    consolidate(sim, "node-1", "node-2")
    assert sim.run_until(lambda: not marked(sim) or any(node.taints for node in sim.nodes()))
    assert not marked(sim)


def test_a_move_of_many_nodes_leaves_half_of_a_workload_ready():
    sim = simulated({"web": pool(), "big": pool("m6i.2xlarge")}, deployment("shop", 4), nodes={"web": 2})
    sim.run(6)
    sim.add_nodes(1, pool="big")
    sim.run(10)
    consolidate(sim, "node-1", "node-2")
    ready = []
    assert sim.run_until(lambda: ready.append(sum(pod.ready for pod in sim.pods())) or sim.sizes() == {"big": 1})
    assert min(ready) == 2


def test_a_request_for_a_node_of_no_group_is_taken_back():
    sim = simulated()
    sim.cluster.store.put(Node(name="foreign", instance_id="i-foreign"))
    request_drain(sim, "foreign")
    sim.run(15)
    assert sim.cluster.store.nodes["foreign"].removal is None


def test_a_node_whose_group_vanishes_in_its_drain_returns_to_service(monkeypatch):
    shop = deployment("shop", 2, cpu="100m", timing={"stop-time": "25s"})
    sim = simulated(None, shop, nodes={"web": 2}, unneeded_seconds=0)
    assert sim.run_until(lambda: sim.ledger.evicted)
    monkeypatch.setattr(sim.cloud, "groups", lambda *_: [])
    sim.run(minutes(16))
    assert [(node.removal, node.taints, node.cordoned) for node in sim.nodes()] == [(None, (), False)] * 2


def test_dead_nodes_go_one_a_minute():
    sim = simulated(nodes={"web": 2}, unready_seconds=60)
    for name in names(sim.nodes()):
        sim.cluster.kubelets.fail(name)
    sim.run(minutes(3))
    first, second = (machine.ended_at for machine in sim.ledger.terminations)
    assert second - first >= 60


def test_nothing_is_removed_while_too_many_nodes_are_unready():
    sim = simulated(nodes={"web": 6}, unready_seconds=60, unneeded_seconds=0)
    for name in names(sim.nodes())[:4]:
        sim.cluster.kubelets.fail(name)
    sim.run(minutes(3))
    assert sim.ledger.terminations == []


def test_a_node_that_recovers_unseen_is_not_terminated():
    sim = simulated(None, deployment("shop", 2), nodes={"web": 1}, unready_seconds=60)
    sim.run(6)
    sim.cluster.kubelets.fail("node-1")
    sim.run(59)
    sim.faults.watch_lag_seconds = 3
    sim.cluster.kubelets.recover("node-1")
    sim.run(minutes(1))
    assert sim.faults.calls["mark"] > 0
    assert (sim.ledger.terminations, marked(sim)) == ([], {})


def test_a_node_that_dies_in_a_blocked_drain_is_repaired():
    sim = simulated(None, deployment("batch", 1, annotations=KEEP), nodes={"web": 1}, unready_seconds=60)
    request_drain(sim, "node-1")
    sim.run(minutes(2))
    sim.cluster.kubelets.fail("node-1")
    sim.run(minutes(2))
    assert (names(sim.nodes()), sim.pending()) == (["node-2"], [])


def test_a_gpu_node_whose_gpus_are_late_is_not_bought_twice_and_in_the_end_rests_its_group():
    sim = simulated(
        {"gpu": pool("g5.xlarge")}, deployment("train", requests={GPU: 1}), zones="a", provision_seconds=200
    )
    assert sim.run_until(sim.nodes)
    (node,) = sim.nodes()
    sim.cluster.store.put(replace(node, allocatable={**node.allocatable, GPU: 0}))
    sim.run(minutes(5))
    assert len(sim.ledger.launches) == 1
    assert [standing.backoff.code for standing in sim.plan.groups.values()] == ["Timeout"]
