"""Pods and pod templates. The work is done once for each distinct spec, and then looked up."""

from functools import lru_cache

from msgspec import msgpack
from msgspec.structs import replace

from reconciler.model.manifests.handling import handling_of
from reconciler.model.manifests.pod_wire import (
    DAEMON_POD,
    ClaimSource,
    LastState,
    OwnerReference,
    PodObject,
    PodSpec,
    PodVolume,
    Recipe,
)
from reconciler.model.manifests.shapes import shape_of
from reconciler.model.manifests.vertical_sizing import oom_kills_of, resize_of, sizing_of
from reconciler.model.manifests.wire import Warn, epoch_seconds, shared, switch
from reconciler.model.pods import Handling, Owner, Pod, Shape
from reconciler.model.vertical_sizing import OomKill, Resize, Sizing

FINISHED_PHASES = ("Succeeded", "Failed")

_RESIZE_CONDITIONS = frozenset(("PodResizePending", "PodResizeInProgress"))
_pack = msgpack.Encoder().encode
_unpack = msgpack.Decoder(Recipe).decode


def read_pod(pod: PodObject, warn: Warn) -> Pod | None:
    metadata, spec, status = pod.metadata, pod.spec, pod.status
    if status.phase in FINISHED_PHASES:
        return None
    ready = unschedulable = False
    resize: Resize = ""
    for condition in status.conditions:
        if condition.type == "Ready":
            ready = condition.status == "True"
        elif condition.reason == "Unschedulable":
            unschedulable = condition.type == "PodScheduled" and condition.status == "False"
        elif condition.type in _RESIZE_CONDITIONS and resize not in ("Deferred", "Infeasible"):
            resize = resize_of(condition.reason)

    statuses = status.container_statuses + status.init_container_statuses
    oom_kills: tuple[OomKill, ...] = ()
    for one in statuses:
        if one.last_state.terminated:  # Its times would tell the pod from its siblings.
            oom_kills = oom_kills_of(statuses)
            statuses = tuple([replace(each, last_state=LastState()) for each in statuses])
            break

    key, owner = metadata.key, controller_of(metadata.owner_references, metadata.namespace)
    daemon = metadata.annotations.mirror is not None or (owner is not None and owner.kind == "DaemonSet")
    recipe = Recipe(
        metadata.namespace,
        metadata.labels,
        metadata.annotations,
        _like_its_siblings(spec, metadata.name, bound_daemon=daemon and bool(spec.node_name)),
        daemon,
        metadata.deletion_timestamp is not None,
        statuses,
        resize == "Infeasible",
    )
    shape, handling, sizing, problems = _cook(_pack(recipe))
    if metadata.deletion_grace_period_seconds is not None:
        handling = replace(handling, grace_seconds=metadata.deletion_grace_period_seconds)
    for problem in problems:
        # Naming the controller makes it one warning for all its pods.
        warn(f"Pods of {owner.kind} {metadata.namespace}/{owner.name}: {problem}" if owner else f"Pod {key}: {problem}")
    return Pod(
        key=key,
        uid=metadata.uid or key,
        shape=shape,
        handling=handling,
        sizing=replace(sizing, resize=resize, oom_kills=oom_kills) if resize or oom_kills else sizing,
        owner=owner,
        node_name=shared(spec.node_name),
        nominated_node=status.nominated_node_name,
        unschedulable=unschedulable and not spec.node_name,
        started=status.phase != "Pending",
        ready=ready,
        created_at=epoch_seconds(metadata.creation_timestamp),
    )


def template_traits(template: PodObject, namespace: str, warn: Warn, *, daemon: bool = False) -> tuple[Shape, Handling]:
    metadata = template.metadata
    spec = _like_its_siblings(template.spec, "", bound_daemon=False)
    shape, handling, _, problems = _cook(_pack(Recipe(namespace, metadata.labels, metadata.annotations, spec, daemon)))
    for problem in problems:
        warn(problem)
    return shape, handling


def controller_of(references: tuple[OwnerReference, ...], namespace: str) -> Owner | None:
    for reference in references:
        if reference.controller:
            return _owner(reference.kind, reference.name, reference.uid or f"{namespace}/{reference.name}")
    return None


_owner = lru_cache(maxsize=16_384)(Owner)


def _like_its_siblings(spec: PodSpec, pod_name: str, *, bound_daemon: bool) -> PodSpec:
    """The spec without its node, its randomly named token volume, or the affinity that pinned a daemon pod."""
    volumes = [
        _as_claim(volume, pod_name) if volume.ephemeral and pod_name else volume
        for volume in spec.volumes
        if not volume.projected
    ]
    affinity = spec.affinity
    if bound_daemon and affinity:
        affinity = replace(affinity, node_affinity=None)
    return replace(spec, node_name="", volumes=volumes, affinity=affinity)


def _as_claim(ephemeral: PodVolume, pod_name: str) -> PodVolume:
    return PodVolume(ephemeral.name, persistent_volume_claim=ClaimSource(f"{pod_name}-{ephemeral.name}"))


@lru_cache(maxsize=16_384)
def _cook(packed_recipe: bytes) -> tuple[Shape, Handling, Sizing, tuple[str, ...]]:
    """Takes bytes because packing a recipe is several times quicker than hashing its parts."""
    recipe = _unpack(packed_recipe)
    problems: list[str] = []
    if switch(DAEMON_POD, recipe.annotations.daemon_pod, if_malformed=False, warn=problems.append):
        recipe = replace(recipe, daemon=True)
    handling = shared(handling_of(recipe, problems.append))
    return shared(shape_of(recipe)), handling, sizing_of(recipe.spec), tuple(problems)
