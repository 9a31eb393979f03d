"""The planner alone, in-process, up to Kubernetes's own ceiling: `python -m benchmarks.scale [NODES ...]`.

Times are CPU seconds. Each size runs in a process of its own, so that its peak memory is its own.
"""

import gc
import json
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from random import Random

from msgspec.structs import replace

from reconciler.core.memory import Memory
from reconciler.core.planner import plan
from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed
from reconciler.model.frozen import FrozenMap
from reconciler.model.groups import Group, Instance
from reconciler.model.names import CPU, HOSTNAME, MEMORY, PODS, ZONE
from reconciler.model.nodes import Node
from reconciler.model.plan import Launch, Mark, Plan
from reconciler.model.pods import AffinityTerm, Owner, Pod, Shape, Spread
from reconciler.model.pools import groups_of, parse_pools
from reconciler.model.selectors import selector_of
from reconciler.model.settings import Settings
from reconciler.model.workloads import Quota, ReplicaSet

TYPES = ["c6i.xlarge", "c6i.4xlarge", "m6i.2xlarge", "m6i.4xlarge", "r6i.xlarge", "r6i.4xlarge"]
ZONES = ["us-east-1a", "us-east-1b", "us-east-1c"]
PODS_A_NODE = 30
NOW = 1_800_000_000.0
MIB = 2**20
SETTINGS = Settings(max_nodes_per_scale_up=10**5, max_unjoined_nodes=10**5, cores_total=(0, 10**7))


def shape(app: str, millicores: int, memory_mib: int) -> Shape:
    requests = FrozenMap({CPU: millicores, MEMORY: memory_mib * MIB, PODS: 1})
    return Shape(labels=FrozenMap(app=app), requests=requests)


def pending(name: str, kind: Shape, count: int = 1) -> list[Pod]:
    return [Pod(key=f"default/{name}-{n}", uid=f"{name}-{n}", shape=kind, unschedulable=True) for n in range(count)]


def cluster(size: int, millicores: int) -> ClusterState:
    """Nodes of one type, with 30 pods each from 30 different ReplicaSets."""
    pool = parse_pools({"web": {"instanceTypes": TYPES, "maxSize": 10**5}})["web"]
    groups = [spec.empty_group("benchmark") for spec in groups_of(pool, ZONES)]
    nodes: list[Node] = []
    homes = [group for group in groups if group.instance_types == ("m6i.2xlarge",)]
    for zone, group in enumerate(homes):
        names = [f"i-{n:017x}" for n in range(zone, size, len(homes))]
        instances = tuple(Instance(id=name, instance_type="m6i.2xlarge") for name in names)
        groups[groups.index(group)] = replace(group, desired=len(names), instances=instances)
        labels, allocatable = group.template.labels, group.template.allocatable
        nodes += [
            Node(name=name, instance_id=name, labels={**labels, HOSTNAME: name}, allocatable=dict(allocatable))
            for name in names
        ]
    state = ClusterState()
    for kind, values in ((Group, groups), (Node, nodes), (Quota, [])):
        state.apply(Changed(kind, values, complete=True))
    for n in range(size):
        app, kind = f"service-{n}", shape(f"service-{n}", millicores, 2 * millicores)
        owner = Owner("ReplicaSet", app, app)
        hosts = (nodes[(n + replica) % size].name for replica in range(PODS_A_NODE))
        pods = [
            Pod(key=f"default/{app}-{i}", uid=f"{n:032x}{i:04x}", shape=kind, owner=owner, node_name=host)
            for i, host in enumerate(hosts)
        ]
        state.apply(Changed(Pod, pods))
        state.apply(Changed(ReplicaSet, [ReplicaSet(key=f"default/{app}", uid=app, wanted=PODS_A_NODE, template=kind)]))
    return state


def burst(shapes: int, draw: Random) -> Iterator[Pod]:
    """A hundred pods of each shape. A third of the shapes are spread over zones and keep off each other's nodes."""
    for n in range(shapes):
        millicores = draw.choice([100, 250, 500, 1000, 1500, 2000, 3000])
        kind = shape(f"new-{n}", millicores, millicores * draw.choice([1, 2, 4, 8]))
        if n % 3 == 0:
            own = selector_of(kind.labels)
            apart = AffinityTerm(topology_key=HOSTNAME, selector=own, namespaces=("default",))
            kind = replace(kind, spreads=(Spread(topology_key=ZONE, selector=own),), anti_affinity=(apart,))
        yield from pending(f"new-{n}", kind, 100)


class Stopwatch:
    def __init__(self) -> None:
        self.figures: dict[str, float] = {}

    def plan(
        self, name: str, state: ClusterState, memory: Memory, pods: Sequence[Pod], settings: Settings, now: float
    ) -> tuple[Plan, Memory]:
        """Time one pass, with the pods' arrival. They are taken away again afterwards."""
        gc.collect()
        began = time.process_time()
        state.apply(Changed(Pod, pods))
        result = plan(state, memory, settings, now)
        self.figures[f"{name}_s"] = round(time.process_time() - began, 3)
        state.apply(Changed(Pod, removed=[pod.key for pod in pods]))
        return result


def launched(decided: Plan) -> int:
    return sum(action.count for action in decided.actions if isinstance(action, Launch))


def growing(size: int, watch: Stopwatch) -> None:
    state, draw = cluster(size, 250), Random(size)
    _, memory = plan(state, Memory(), SETTINGS, NOW)
    gc.freeze()
    lone = pending("lone", shape("lone", 3000, 4096))
    watch.plan("no_change", state, memory, [], SETTINGS, NOW + 1)
    assert launched(watch.plan("one_pod", state, memory, lone, SETTINGS, NOW + 1)[0]) == 1

    decided, _ = watch.plan("burst", state, memory, list(burst(size * 3 // 50, draw)), SETTINGS, NOW + 1)
    assert not decided.unplaced
    watch.figures["burst_nodes"] = launched(decided)

    unique = [pod for n in range(size) for pod in pending(f"odd-{n}", shape(f"odd-{n}", 500 + n % 2500, 512 + n))]
    assert not watch.plan("all_different", state, memory, unique, SETTINGS, NOW + 1)[0].unplaced

    hopeless = [pod for n in range(size) for pod in pending(f"huge-{n}", shape(f"huge-{n}", 10**6 + n, 512))]
    _, memory = watch.plan("hopeless_first_seen", state, memory, hopeless, SETTINGS, NOW + 1)
    state.apply(Changed(Pod, hopeless))
    assert launched(watch.plan("one_pod_among_hopeless", state, memory, lone, SETTINGS, NOW + 2)[0]) == 1


def shrinking(size: int, watch: Stopwatch) -> None:
    """Every node is underused, and has been for long enough."""
    state = cluster(size, 100)
    gc.freeze()
    for name, settings in (("scale_down", SETTINGS), ("consolidation", replace(SETTINGS, consolidate=True))):
        _, memory = plan(state, Memory(), settings, NOW)
        now, passes = NOW + settings.unneeded_seconds, []
        while True:  # A search is spread over passes.
            decided, memory = watch.plan(name, state, memory, [], settings, now)
            passes.append(watch.figures[f"{name}_s"])
            if any(isinstance(action, Mark) for action in decided.actions):
                break
            now = decided.wake_at
            assert now < NOW + settings.unneeded_seconds + settings.scan_interval_seconds
        watch.figures |= {f"{name}_s": round(sum(passes), 3), f"{name}_longest_pass_s": max(passes)}


def measure(size: int) -> dict[str, float]:
    watch = Stopwatch()
    growing(size, watch)
    gc.unfreeze()
    gc.collect()
    shrinking(size, watch)
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return {"nodes": size, "pods": size * PODS_A_NODE, **watch.figures, "peak_mib": peak_mib}


def main() -> None:
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for figures in pool.map(measure, [int(size) for size in sys.argv[1:]] or [500, 5000]):
            print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
