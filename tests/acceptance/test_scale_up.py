import pytest

from tests.support.aws.cloud import ZONES
from tests.support.kubelets import EBS_ZONE, ZONE
from tests.support.world import CONFIG_MAPS, spread

pytestmark = pytest.mark.real
A, B, C = ZONES


def test_a_group_grows_for_pending_pods_and_says_so(world):
    world.pool("web", "m6i.xlarge", size=(1, 1, 10))
    autoscaler = world.start_autoscaler()
    world.deploy("web", 9, 1200)

    world.settles_at({"web-a": 3})

    world.until(lambda: world.events("TriggeredScaleUp"), "a TriggeredScaleUp event")
    world.until(lambda: "web-a" in world.status(), "the status to name the group")
    assert autoscaler.healthy()
    assert autoscaler.metric("cluster_autoscaler_scaled_up_nodes_total") == 2
    world.until(lambda: autoscaler.metric("cluster_autoscaler_nodes_count") == 3, "the metrics to count the nodes")


def test_only_the_zone_that_a_spread_needs_grows(world):
    """Zone a holds two replicas and zone b one, and both are full."""
    world.pool("web", "m6i.large", [A, B], size=(1, 1, 5))
    world.place("other", 1, 900, nodeSelector={ZONE: B})
    world.place("web", 3, 900, topologySpreadConstraints=spread("web", ZONE))
    world.start_autoscaler()
    world.scale("web", 4)

    world.settles_at({"web-a": 1, "web-b": 2})

    assert world.zones_of("web") == {A: 2, B: 2}


def test_min_domains_opens_three_empty_zones(world):
    world.pool("web", "m6i.large", ZONES)
    world.start_autoscaler()
    world.deploy("web", 3, 200, topologySpreadConstraints=spread("web", ZONE, minDomains=3))

    world.settles_at({"web-a": 1, "web-b": 1, "web-c": 1})


def test_pools_are_mixed_to_cost_least(world):
    world.pool("small", "t3.small")
    world.pool("large", "r6i.large")
    world.strand("little", 1, 100, 1024)
    world.strand("big", 1, 100, 14200)
    world.start_autoscaler()

    world.settles_at({"small-a": 1, "large-a": 1})


def test_an_empty_group_is_judged_by_what_reservations_and_daemons_leave(world):
    world.pool("small", "m6i.large")
    world.pool("large", "m6i.xlarge")
    world.daemon_set("agent", 100, 600)
    world.start_autoscaler()
    world.deploy("web", 1, 500, 6700)

    world.settles_at({"large-a": 1})


def test_an_empty_groups_pod_limit_is_known_in_one_request(world):
    """An m6i.large has addresses for 29 pods."""
    world.pool("web", "m6i.large")
    world.strand("web", 60, 10, 16)
    world.start_autoscaler()

    world.settles_at({"web-a": 3})

    assert len(world.cloud.grown_at) == 1


def test_pods_are_steered_to_the_nodes_that_were_bought_for_them(world):
    """Left to itself, the scheduler could spread the small pods over both nodes and strand the large one."""
    world.pool("web", "m6i.xlarge")
    world.strand("small", 3, 1200)
    world.strand("large", 1, 3600)
    world.kubelets.registers_at_share = 0
    world.start_autoscaler(boot_seconds=600)

    world.until(lambda: all(pod.nominated_node for pod in world.kubelets.pods.values()), "nominations")
    world.kubelets.boot_seconds = 0

    world.settles_at({"web-a": 2})


def test_steering_does_not_lock_spread_replicas_out_of_their_nodes(world):
    """The scheduler counts the pods nominated for a node against each other's skew."""
    world.pool("web", "m6i.xlarge", ZONES)
    world.strand("web", 9, 1200, topologySpreadConstraints=spread("web", ZONE, minDomains=3))
    world.kubelets.registers_at_share = 0
    world.start_autoscaler(boot_seconds=600)

    world.until(lambda: sum(bool(pod.nominated_node) for pod in world.kubelets.pods.values()) >= 3, "nominations")
    world.kubelets.boot_seconds = 0

    world.settles_at({"web-a": 1, "web-b": 1, "web-c": 1})


def test_a_tainted_pool_grows_only_for_pods_that_tolerate_it(world):
    world.pool("gpu", "g5.xlarge", taints=[{"key": "gpu", "value": "true", "effect": "NoSchedule"}])
    world.pool("web", "m6i.2xlarge")
    world.start_autoscaler()
    world.deploy("web", 1, 3500)
    world.deploy("train", 2, 1000, gpus=1, tolerations=[{"key": "gpu", "operator": "Exists"}])

    world.settles_at({"gpu-a": 2, "web-a": 1})


def bound_volume(world, name, zone):
    """Make a disk and its claim, and return the pod volume that mounts it."""
    disk = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    in_zone = {"key": EBS_ZONE, "operator": "In", "values": [zone]}
    volume = disk | {
        "capacity": {"storage": "1Gi"},
        "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": name},
        "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": [in_zone]}]}},
    }
    claim = disk | {"resources": {"requests": {"storage": "1Gi"}}, "volumeName": name}
    world.api.post("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": volume})
    world.api.post("/api/v1/namespaces/default/persistentvolumeclaims", {"metadata": {"name": name}, "spec": claim})
    return {"name": name, "persistentVolumeClaim": {"claimName": name}}


def test_a_pod_gets_a_node_in_its_volumes_zone(world):
    world.pool("db", "m6i.large", ZONES)
    volume = bound_volume(world, "data", C)
    world.start_autoscaler()
    world.deploy("db", 1, 500, volumes=[volume])

    world.settles_at({"db-c": 1})


def test_growth_stops_at_the_groups_and_the_clusters_limits(world):
    world.pool("one", "m6i.large", size=(0, 0, 2))
    world.pool("two", "m6i.large", size=(0, 0, 9))
    world.start_autoscaler("--max-nodes-total=5", "--scan-interval=1s")

    world.deploy("first", 4, 1500, nodeSelector={"pool": "one"})
    world.until(lambda: len(world.running("first")) == 2, "the first pool to fill")
    world.deploy("second", 9, 1500, nodeSelector={"pool": "two"})
    world.until(lambda: len(world.running("second")) == 3, "the cluster to fill")

    world.hold(3, lambda: world.sizes() == {"one-a": 2, "two-a": 3}, "it passed a limit")


def test_pods_that_a_node_cannot_help_buy_nothing(world):
    world.pool("web", "m6i.large", size=(0, 0, 5))
    world.api.post("/apis/scheduling.k8s.io/v1/priorityclasses", {"metadata": {"name": "filler"}, "value": -11})
    world.deploy("gated", 1, 500, schedulingGates=[{"name": "example.com/wait"}])
    world.deploy("foreign", 1, 500, schedulerName="another")
    world.strand("expendable", 1, 500, priorityClassName="filler")
    world.strand("huge", 1, 64000)
    world.start_autoscaler()

    def explained():
        return [e for e in world.events("NotTriggerScaleUp") if e["involvedObject"]["name"].startswith("huge")]

    world.until(explained, "an event about the pod that fits nowhere")
    world.hold(2, lambda: not world.cloud.grown_at, "it launched a node")
    assert "cpu" in explained()[0]["message"].lower()


def test_replicas_that_a_quota_forbids_buy_nothing(world):
    world.pool("web", "m6i.large", size=(0, 0, 50))
    quotas = "/api/v1/namespaces/default/resourcequotas"
    world.api.post(quotas, {"metadata": {"name": "cap"}, "spec": {"hard": {"pods": "2"}}})
    world.start_autoscaler()
    world.await_autoscaler()
    world.until(lambda: world.api.get(f"{quotas}/cap")["status"].get("used"), "the quota to take effect")

    world.deploy("web", 40, 1500)

    world.until(lambda: len(world.running("web")) == 2, "the two pods that it allows")
    world.hold(3, lambda: world.sizes() == {"web-a": 2}, "it bought nodes for pods that cannot exist")


def test_the_priority_expander_follows_edits_to_its_config_map(world):
    name = "cluster-autoscaler-priority-expander"
    world.pool("cheap", "c6i.large")
    world.pool("dear", "r6i.large")
    world.api.post(CONFIG_MAPS, {"metadata": {"name": name}, "data": {"priorities": "10: ['.*']\n50: ['^dear-']"}})
    autoscaler = world.start_autoscaler("--expander=priority,price")
    world.deploy("web", 1, 1500)
    world.settles_at({"dear-a": 1})

    world.api.patch(f"{CONFIG_MAPS}/{name}", {"data": {"priorities": "50: ['(unclosed']"}})
    world.until(lambda: autoscaler.lines_with("(unclosed"), "a warning about the pattern")
    world.scale("web", 2)

    world.settles_at({"dear-a": 1, "cheap-a": 1})
