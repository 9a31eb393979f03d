"""From saved objects to what the simulated cluster runs, with every pod counted once.

Saved pods come first, since only they show what admission added. A controller stands in if none of its pods is there.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.manifests.kinds import without_nulls
from reconciler.model.names import NODE_NAME
from reconciler.model.nodes import Node
from reconciler.model.pods import Handling, Pod, Shape
from reconciler.simulation.documents import Entry
from reconciler.simulation.manifests import Manifests
from reconciler.simulation.pods import Timing
from reconciler.simulation.resources import Resource
from reconciler.simulation.what_if.saved import CONTROLLERS, RULES, SETTING, Saved, metadata_of, value_of
from reconciler.simulation.what_if.storage import with_storage
from reconciler.simulation.workloads import Workload


class Origin(Struct, frozen=True):
    controller: str  # Kind/namespace/name of the topmost one known, or of the pod itself.
    pods: Sequence[Pod] = ()  # Those that had no node come first. None, if only the controller was saved.


class Replayed(Struct, frozen=True):
    resources: Sequence[Resource]  # In an order in which they can be applied.
    origins: dict[str, Origin]  # By the key of each workload.


def is_fargate(node: Node | None) -> bool:
    return node is not None and node.labels.get("eks.amazonaws.com/compute-type") == "fargate"


def replayed(saved: Saved) -> Replayed:
    parents = _parents(saved)
    families: dict[str, list[Pod]] = defaultdict(list)
    for pod in saved.pods:
        controller = _controller_of(pod)
        family = families[parents.get(controller, controller)]
        if reason := _why_left_out(pod, saved):
            saved.passed_over[reason] += 1
        else:
            family.append(pod)
    given = [entry for kind in (*SETTING, *RULES) for entry in saved.entries[kind].values()]
    resources = Manifests().read_entries([*given, *_stand_ins(saved, parents, families)])
    origins = {one.key: Origin(one.key) for one in resources if isinstance(one.value, Workload)}
    resources = [replace(one, value=_lasting(one.value)) if one.key in origins else one for one in resources]
    for controller, pods in families.items():
        for workload, its_pods in _workloads(controller, pods, saved):
            resources.append(Resource(workload.key, workload))
            origins[workload.key] = Origin(controller, sorted(its_pods, key=lambda pod: bool(pod.node_name)))
    return Replayed(with_storage(resources, saved), origins)


def _controller_of(pod: Pod) -> str:
    """A ReplicaSet's name gives away its Deployment, whether or not either was saved."""
    if pod.owner is None:
        return f"Pod/{pod.key}"
    kind, name = pod.owner.kind, pod.owner.name
    if kind == "ReplicaSet" and name.endswith(suffix := f"-{pod.shape.labels.get('pod-template-hash')}"):
        kind, name = "Deployment", name.removesuffix(suffix)
    return f"{kind}/{pod.shape.namespace}/{name}"


def _parents(saved: Saved) -> dict[str, str]:
    """The Deployment of each ReplicaSet that has one."""
    return {
        f"ReplicaSet/{key}": f"Deployment/{key.partition('/')[0]}/{owner.name}"
        for key, entry in saved.entries["ReplicaSet"].items()
        for owner in metadata_of(entry).owner_references
        if owner.controller and owner.kind == "Deployment"
    }


def _why_left_out(pod: Pod, saved: Saved) -> str:
    owner = pod.owner.kind if pod.owner else ""
    if pod.shape.terminating and owner != "StatefulSet":  # Other controllers have made its replacement already.
        return "terminating Pod"
    if is_fargate(saved.nodes.get(pod.node_name)) or pod.handling.scheduler == "fargate-scheduler":
        return "Fargate Pod"
    return "static Pod" if pod.shape.daemon and owner in ("", "Node") else ""


def _stand_ins(saved: Saved, parents: dict[str, str], families: dict[str, list[Pod]]) -> Iterator[Entry]:
    deployments = {f"Deployment/{key}" for key in saved.entries["Deployment"]}
    for kind in CONTROLLERS:
        for key, entry in sorted(saved.entries[kind].items()):
            name = f"{kind}/{key}"
            if parents.get(name, name) in families or parents.get(name) in deployments:
                continue
            if metadata_of(entry).deletion_timestamp or (kind == "Job" and _is_idle(entry)):
                saved.passed_over[f"idle {kind}"] += 1
            else:
                yield _self_contained(entry, saved)


def _is_idle(job: Entry) -> bool:
    endings = (one for one in job["status"]["conditions"].items() if one["type"].value in ("Complete", "Failed"))
    return bool(job["spec"]["suspend"].value) or any(one["status"].value == "True" for one in endings)


def _self_contained(entry: Entry, saved: Saved) -> Entry:
    """Without its owner, or a priority class that was not saved."""
    copy = replace(entry, value=without_nulls(entry.value))
    copy.value["metadata"].pop("ownerReferences", None)
    spec = copy["spec"]["template"]["spec"]
    name = spec["priorityClassName"].value
    if name and not str(name).startswith("system-") and f"default/{name}" not in saved.entries["PriorityClass"]:
        del spec.value["priorityClassName"]
    return copy


def _lasting(workload: Workload) -> Workload:
    """All of its pods at once, and for good."""
    replicas = min(workload.replicas, workload.completions or workload.replicas)
    return replace(workload, replicas=replicas, ordered=False, timing=Timing())


def _workloads(controller: str, pods: list[Pod], saved: Saved) -> Iterator[tuple[Workload, list[Pod]]]:
    """One for each set of like pods, named for the first of them."""
    if daemons := [pod for pod in pods if pod.shape.daemon]:
        yield _daemon_set(controller, daemons, saved), daemons
    alike: dict[tuple[Shape, Handling], list[Pod]] = defaultdict(list)
    for pod in pods:
        if not pod.shape.daemon:
            alike[replace(pod.shape, terminating=False), _handling(pod)].append(pod)
    for (shape, handling), siblings in alike.items():
        template = Pod(key=siblings[0].key, uid="", shape=shape, handling=handling)
        yield Workload(kind="ReplicaSet", template=template, replicas=len(siblings)), siblings


def _handling(pod: Pod) -> Handling:
    """Under a ReplicaSet, a pod with no controller or a custom one must hold its node as it did."""
    if pod.handling.safe_to_evict is None and not (pod.owner and pod.owner.kind in CONTROLLERS):
        return replace(pod.handling, safe_to_evict="false")
    return pod.handling


def _daemon_set(controller: str, pods: list[Pod], saved: Saved) -> Workload:
    """Its pods have lost its node affinity, which only the DaemonSet itself still has."""
    newest, key = max(pods, key=lambda pod: pod.created_at), controller.partition("/")[2]
    terms = tuple(tuple(one for one in term if one.key != NODE_NAME) for term in newest.shape.node_terms)
    if (entry := saved.entries["DaemonSet"].get(key)) and (daemon_set := value_of(entry)):
        terms = daemon_set.shape.node_terms
    shape = replace(newest.shape, node_terms=terms, claims=())
    return Workload(kind="DaemonSet", template=Pod(key=key, uid="", shape=shape, handling=newest.handling))
