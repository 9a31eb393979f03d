import pytest

from tests.support.kubelets import STOP_SECONDS
from tests.support.world import QUICK_SCALE_DOWN, apart

pytestmark = pytest.mark.real
SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"


def test_underused_nodes_are_drained_down_to_one(world):
    world.pool("web", "m6i.xlarge", size=(1, 3, 5))
    world.daemon_set("agent", 100)
    world.place("web", 3, 500)
    autoscaler = world.start_autoscaler(*QUICK_SCALE_DOWN)

    world.shrinks_to({"web-a": 1})

    assert not world.cloud.grown_at
    assert not world.tainted_nodes()
    assert {event["involvedObject"]["kind"] for event in world.events("ScaleDown")} >= {"Node", "Pod"}
    assert autoscaler.metric("cluster_autoscaler_scaled_down_nodes_total") == 2


def test_a_node_outlives_its_pod_that_stops_slowly(world):
    world.pool("web", "m6i.xlarge", size=(1, 2, 5))
    world.place("web", 2, 500, annotations={STOP_SECONDS: "6"})
    world.start_autoscaler(*QUICK_SCALE_DOWN)

    world.shrinks_to({"web-a": 1})

    assert len(world.kubelets.evicted) == 1
    assert world.kubelets.killed == []


def test_a_budget_lets_slow_pods_go_one_at_a_time(world):
    world.pool("old", "m6i.xlarge", size=(0, 1, 1))
    world.place("web", 3, 300, annotations={STOP_SECONDS: "1"})
    world.budget("web", maxUnavailable=1)
    world.pool("new", "m6i.xlarge", size=(1, 1, 1))
    world.start_autoscaler(*QUICK_SCALE_DOWN)

    world.shrinks_to({"new-a": 1})

    assert len(world.kubelets.evicted) == 3


def test_pinned_nodes_stay(world):
    """Each pool's two nodes are underused, and all but `free` are pinned, each in its own way."""
    pods_by_pool = {
        "annotated": {"annotations": {SAFE_TO_EVICT: "false"}},
        "storage": {"volumes": [{"name": "scratch", "emptyDir": {}}]},
        "system": {"namespace": "kube-system"},
        "apart": {"affinity": apart("apart")},
        "budgeted": {},
        "protected": {},
        "ownerless": {},
        "free": {},
    }
    for name, pod in pods_by_pool.items():
        world.pool(name, "m6i.large", size=(0, 2, 2))
        world.place(name, 2, 300, nodeSelector={"pool": name}, **pod)
    world.budget("budgeted", minAvailable=2)
    for pod in world.running("protected"):
        disabled = {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"}
        world.api.patch(f"/api/v1/nodes/{pod.node}", {"metadata": {"annotations": disabled}})
    for pod in world.running("ownerless"):
        spec = {"nodeName": pod.node, "containers": [{"name": "main", "image": "registry.example/bare:1"}]}
        world.api.post("/api/v1/namespaces/default/pods", {"metadata": {"generateName": "bare-"}, "spec": spec})
    expected = {f"{name}-a": 2 for name in pods_by_pool} | {"free-a": 1}
    world.start_autoscaler(*QUICK_SCALE_DOWN)

    world.until(lambda: world.sizes()["free-a"] == 1, "the free pool to shrink")
    world.hold(5, lambda: world.sizes() == expected, "a pinned node went")

    assert [pod.app for pod in world.kubelets.evicted] == ["free"]
    assert not world.tainted_nodes()


def test_nodes_of_other_groups_are_left_alone(world):
    world.pool("mine", "m6i.large", size=(0, 1, 2))
    world.pool("theirs", "m6i.large", size=(0, 1, 2))
    world.cloud.groups["theirs-a"].tags.clear()
    theirs = "/api/v1/nodes?labelSelector=pool=theirs"
    [untouched] = world.api.items(theirs)
    world.start_autoscaler(*QUICK_SCALE_DOWN)

    world.shrinks_to({"theirs-a": 1})

    assert world.api.items(theirs) == [untouched]
