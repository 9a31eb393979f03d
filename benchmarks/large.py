"""The `large` measure: one busy cluster, filled once, in which the contenders take turns."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.contenders import Contender
from benchmarks.measures import probe
from benchmarks.stage import Figures, Stage
from tests.support.aws.cloud import ZONES
from tests.support.world import APPS, pod_template

PODS_A_NODE = 30
WHOLE_NODE_MILLI = 7000
IDLE_SECONDS = 30


def fill(world: Stage, nodes: int) -> None:
    """Pods are created already bound, and the controllers start afterwards: at their rate it would be slow."""
    world.exact_pool("web", "m6i.2xlarge", ZONES[:2], (0, nodes // 2, 5000))
    names = sorted(world.kubelets.nodes)
    with ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda n: _add_service(world, n, names), range(len(names))))
    world.until(world.all_running, "the cluster to fill", 1800)
    world.api.start_scheduler()
    world.api.start_controllers()
    world.hold(len(names) / 15)  # The controllers write a status for every ReplicaSet, at 20 a second.


def large(world: Stage, contender: Contender, trials: int) -> Figures:
    """Start with one pod waiting, then react to more, then idle. The cluster is left as it was found."""
    nodes, wanted = set(world.kubelets.nodes), dict(world.wanted)
    try:
        figures = _start_cold(world, contender) | probe(world, contender, trials, WHOLE_NODE_MILLI)
        cpu_seconds_before = world.usage()["cpu_s"]
        world.hold(IDLE_SECONDS)
        usage = world.usage()
        return figures | usage | {"idle_cpu_pct": round(100 * (usage["cpu_s"] - cpu_seconds_before) / IDLE_SECONDS, 1)}
    finally:
        contender.stop(world)
        _remove_apps(world, world.wanted.keys() - wanted.keys())
        _restore_nodes(world, nodes)


def _add_service(world: Stage, number: int, nodes: list[str]) -> None:
    app = f"svc{number}"
    template = pod_template(app, 200, 600)
    spec = {"replicas": PODS_A_NODE, "selector": {"matchLabels": {"app": app}}, "template": template}
    uid = world.api.post(f"{APPS}/default/replicasets", {"metadata": {"name": app}, "spec": spec})["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": app, "uid": uid, "controller": True}
    for replica in range(PODS_A_NODE):
        metadata = template["metadata"] | {"name": f"{app}-{replica}", "ownerReferences": [owner]}
        bound = template["spec"] | {"nodeName": nodes[(number + replica) % len(nodes)]}
        world.api.post("/api/v1/namespaces/default/pods", {"metadata": metadata, "spec": bound})
    world.wanted[app] = PODS_A_NODE


def _start_cold(world: Stage, contender: Contender) -> Figures:
    world.strand("waiting", 1, WHOLE_NODE_MILLI)
    world.hold(5)
    requests = world.cloud.grown_at
    requests.clear()
    contender.start(world)
    began = time.time()
    world.until(lambda: requests, "a request for a node", 600)
    world.until(world.all_running, "the pod to run", 120)
    return {"pods": len(world.kubelets.pods), "cold_start_s": round(requests[0] - began, 2)}


def _remove_apps(world: Stage, apps: set[str]) -> None:
    for app in apps:
        world.api.delete(f"{APPS}/default/deployments/{app}")
        del world.wanted[app]
    world.until(lambda: not any(map(world.pods, apps)), "the probes to go")


def _restore_nodes(world: Stage, original: set[str]) -> None:
    nodes = world.kubelets.nodes
    kept = {node["spec"]["providerID"].rpartition("/")[2] for name, node in nodes.items() if name in original}
    with world.cloud.lock:
        for group in world.cloud.groups.values():
            group.instances = [instance for instance in group.instances if instance.id in kept]
            group.desired = len(group.live)
            for instance in group.instances:
                instance.protected = False
    for name, node in nodes.items():
        path = f"/api/v1/nodes/{name}"
        if not node["spec"]["providerID"].startswith("aws:"):  # No instance's end will remove it.
            world.force_delete(path)
        elif name in original and (node["spec"].get("taints") or node["metadata"].get("annotations")):
            world.api.patch(path, {"metadata": {"annotations": None}, "spec": {"taints": None, "unschedulable": None}})
    world.until(lambda: world.kubelets.nodes.keys() == original and world.all_running(), "the cluster to be as it was")
