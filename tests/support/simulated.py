"""Builders for tests that read like clusters.

    sim = simulated({"web": pool("m6i.large", maxSize=5)}, deployment("shop", replicas=6, cpu="900m"))
    sim.run(minutes(3))
    assert sim.sizes() == {"web": 3}

`Simulation` has the rest: `apply`, `scale`, `delete`, `add_nodes`, `nodes`, `pods`, `pending`, `plan`, `outcomes`,
and its `faults`, `ledger`, `process`, `cloud` and `cluster.kubelets`.
"""

from msgspec.structs import replace

from reconciler.model.pools import groups_of, parse_pools
from reconciler.model.settings import Settings
from reconciler.simulation.world import Simulation

REGION = "us-east-1"


def minutes(count):
    return count * 60


def pool(*instance_types, **settings):
    """As a stack file declares it. An m6i.large, the default, holds two pods of 900m."""
    return {"instanceTypes": list(instance_types or ["m6i.large"]), "maxSize": 100} | settings


def simulated(
    pools=None, *manifests, nodes=None, zones="abc", adopted=False, boot_seconds=60, seed=0, observers=(), **settings
):
    """`nodes` gives each pool's Ready nodes at the start, and `settings` are fields of `Settings`.

    `adopted` groups are as Cluster Autoscaler leaves them: each a pool by itself, with unprotected instances, and
    resized only through its desired capacity.
    """
    specs = parse_pools({"web": pool()} if pools is None else pools).values()
    zone_names = [REGION + letter for letter in zones]
    groups = [group.empty_group("test") for spec in specs for group in groups_of(spec, zone_names)]
    settings = Settings(**{"write_status": False} | settings)  # Rendering it would take most of the time.
    sim = Simulation(groups, settings, boot_seconds=boot_seconds, seed=seed, observers=observers)
    if adopted:
        sim.cloud.protects_new_instances.clear()
    for name, count in (nodes or {}).items():
        sim.add_nodes(count - sim.sizes().get(name, 0), pool=name)
    if adopted:
        for group in groups:
            _adopt(sim, group)
    sim.apply(*manifests)
    return sim


def _adopt(sim, group):
    policy = replace(group.policy, pool=group.name, declared=False, pool_min_nodes=0, pool_max_nodes=None)
    sim.cloud.edit(group.name, policy=policy, max_size=group.policy.pool_max_nodes, launches_synchronously=False)


def template(name, *, cpu="900m", memory="1Gi", requests=None, labels=None, annotations=None, timing=None, **spec):
    """`spec` holds fields of a pod's spec as a manifest spells them, and `timing` is such as {"stop-time": "1m"}."""
    timings = {f"simulation.tidepool.io/{key}": value for key, value in (timing or {}).items()}
    container = {"name": name, "resources": {"requests": {"cpu": cpu, "memory": memory} | (requests or {})}}
    return {
        "metadata": {"labels": {"app": name} | (labels or {}), "annotations": (annotations or {}) | timings},
        "spec": {"containers": [container]} | spec,
    }


def manifest(kind, name, namespace="default", **fields):
    return {"kind": kind, "metadata": {"name": name, "namespace": namespace}} | fields


def deployment(name, replicas=1, *, namespace="default", **pod):
    return manifest("Deployment", name, namespace, spec={"replicas": replicas, "template": template(name, **pod)})


def stateful_set(name, replicas=1, *, namespace="default", volume=True, parallel=False, **pod):
    spec = {
        "replicas": replicas,
        "template": template(name, **pod),
        "podManagementPolicy": "Parallel" if parallel else "OrderedReady",
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": {}}] if volume else [],
    }
    return manifest("StatefulSet", name, namespace, spec=spec)


def job(name, parallelism=1, *, completions=None, run_time="5m", namespace="default", **pod):
    pods = template(name, timing={"run-time": run_time}, **pod)
    spec = {"parallelism": parallelism, "completions": completions, "template": pods}
    return manifest("Job", name, namespace, spec=spec)


def daemon_set(name, *, cpu="100m", memory="100Mi", namespace="kube-system", **pod):
    return manifest("DaemonSet", name, namespace, spec={"template": template(name, cpu=cpu, memory=memory, **pod)})


def bare_pod(name, *, namespace="default", **pod):
    parts = template(name, **pod)
    return parts | {"kind": "Pod", "metadata": parts["metadata"] | {"name": name, "namespace": namespace}}


def budget(app, *, namespace="default", **spec):
    """Give `minAvailable` or `maxUnavailable`."""
    return manifest("PodDisruptionBudget", app, namespace, spec={"selector": {"matchLabels": {"app": app}}} | spec)


def priority_class(name, value):
    return manifest("PriorityClass", name, value=value)


def spread(app, key="topology.kubernetes.io/zone", **constraint):
    """Use as `deployment("web", **spread("web"))`."""
    selected = {
        "topologyKey": key,
        "whenUnsatisfiable": "DoNotSchedule",
        "labelSelector": {"matchLabels": {"app": app}},
    }
    return {"topologySpreadConstraints": [selected | constraint]}


def apart_from(app, key="kubernetes.io/hostname"):
    """Use as `deployment("web", **apart_from("web"))`."""
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}}
