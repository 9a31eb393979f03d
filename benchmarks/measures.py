"""What is measured of one contender in a world of its own. Each public function returns its figures."""

import math
import os
import statistics
import time
from random import Random

from benchmarks.contenders import Contender
from benchmarks.stage import Figures, Stage
from benchmarks.workloads import AGENT, Workload
from tests.support.aws.cloud import ZONES
from tests.support.metrics_api import MetricsApi, Query, pod_metrics

BOOT_SECONDS = 60
SHORT_TIMERS = ("--scale-down-unneeded-time=5s", "--scale-down-delay-after-add=5s")
SETTLE_SECONDS = 300
RAMP_TAIL_SECONDS = 120
TARGET_MILLI = 500  # The use of one replica that the HPA aims for.


def reaction(world: Stage, contender: Contender, trials: int) -> Figures:
    """One pod needs a node, several times, in an empty cluster."""
    world.exact_pool("web", "m6i.xlarge", ZONES, (0, 0, 100))
    with world.turn():
        contender.start(world)
        contender.await_start(world)
    return probe(world, contender, trials, cpu_milli=3000) | world.usage()


def probe(world: Stage, contender: Contender, trials: int, cpu_milli: int) -> Figures:
    """From sending a Deployment whose one pod needs a new node, to the cloud being asked for it."""
    seconds, requests = [], world.cloud.grown_at
    for trial in range(trials):
        world.hold(contender.rest_seconds)
        with world.turn():
            world.hold(Random(trial).uniform(0, 5))  # Out of step with any periodic scan.
            asked, sent_at = len(requests), time.time()
            world.deploy(f"probe{trial}", 1, cpu_milli)
            world.until(lambda asked=asked: len(requests) > asked, "a request for a node", 120)
            seconds.append(requests[asked] - sent_at)
        world.until(world.all_running, "the pod to run", 120)
    return {"reaction_median_s": round(statistics.median(seconds), 3), "reaction_max_s": round(max(seconds), 3)}


def cycle(world: Stage, contender: Contender, workload: Workload, least_grown: float, least_shrunk: float) -> Figures:
    """Deploy a workload onto empty pools, then cut it to about 40%. Waste is cost above the least, in USD an hour."""
    for instance_type in workload.instance_types:
        world.exact_pool(instance_type.replace(".", "-"), instance_type, ZONES, (0, 0, 300))
    world.daemon_set(AGENT.name, AGENT.cpu_milli, AGENT.memory_mib)
    for app in workload.apps:
        if app.volume_zone:
            world.add_volume(app.name, app.volume_zone)

    with world.turn():
        contender.start(world, *SHORT_TIMERS, boot_seconds=BOOT_SECONDS)
        contender.await_start(world)
        figures = _grow(world, workload) | _cost("up", contender.usd_per_hour(world), least_grown)
        for app in workload.shrunk().apps:
            world.scale(app.name, app.replicas)
    world.hold(SETTLE_SECONDS)
    world.until(world.all_running, "every pod to run again", 120)
    figures |= {"pods_left": sum(world.wanted.values()), "evictions": len(world.kubelets.evicted)}
    return figures | _cost("down", contender.usd_per_hour(world), least_shrunk) | world.usage()


def _grow(world: Stage, workload: Workload) -> Figures:
    began = time.time()
    for app in workload.apps:
        world.deploy_app(app)
    world.until(world.all_running, "every pod to run", 900)
    seconds = time.time() - began
    return {
        "pods": sum(world.wanted.values()),
        "all_running_s": round(seconds, 1),
        "wait_beyond_boot_s": round(seconds - BOOT_SECONDS, 1),
        "last_launch_s": round(world.cloud.grown_at[-1] - began, 1),
        "up_load_average": round(os.getloadavg()[0], 1),
    }


def _cost(phase: str, paid: float, least: float) -> Figures:
    return {
        f"{phase}_usd_h": round(paid, 2),
        f"{phase}_bound_usd_h": round(least, 2),
        f"{phase}_waste_pct": round(100 * (paid / least - 1), 1),
    }


def ramp(world: Stage, contender: Contender, start: int, end: int, seconds: int) -> Figures:
    """The real HPA follows a load that climbs steadily from `start` replicas' worth to `end`."""
    world.exact_pool("web", "m6i.xlarge", ZONES, (0, 0, 100))
    began = math.inf

    def samples(_: Query) -> list[dict[str, object]]:
        """The running replicas share the load equally."""
        progress = min(max((time.time() - began) / seconds, 0), 1)
        load_milli = TARGET_MILLI * (start + progress * (end - start))
        names = [pod.path.rpartition("/")[2] for pod in world.running("web")]
        usage = {"cpu": f"{load_milli / max(len(names), 1):.0f}m", "memory": "64Mi"}
        return [pod_metrics(name, {"main": usage}, window="1s") for name in names]

    with MetricsApi(world.api, samples):
        contender.start(world, boot_seconds=BOOT_SECONDS)
        world.deploy("web", start, 1200)
        _autoscale(world, "web", start, 4 * end)
        world.until(world.all_running, "the first replicas", 200)
        world.hold(70)
        began = time.time()
        return _tally(world, contender, began, seconds + RAMP_TAIL_SECONDS)


def _tally(world: Stage, contender: Contender, began: float, seconds: int) -> Figures:
    pending_pod_seconds = node_seconds = 0
    for second in range(1, seconds):
        world.hold(began + second - time.time())
        pending_pod_seconds += sum(not pod.node for pod in world.kubelets.pods.values())
        node_seconds += contender.nodes_paid_for(world)
    return {
        "pending_pod_s": pending_pod_seconds,
        "node_minutes": round(node_seconds / 60),
        "replicas": len(world.running("web")),
        "nodes": contender.nodes_paid_for(world),
    }


def _autoscale(world: Stage, app: str, least: int, most: int) -> None:
    target = {"type": "AverageValue", "averageValue": f"{TARGET_MILLI}m"}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": app},
        "minReplicas": least,
        "maxReplicas": most,
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
    }
    path = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"
    world.api.post(path, {"metadata": {"name": app}, "spec": spec})
