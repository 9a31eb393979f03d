"""From a pod's spec and status to its sizing."""

from collections.abc import Sequence
from functools import lru_cache

from msgspec import msgpack
from msgspec.structs import replace

from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests.pod_wire import Annotations, Container, ContainerStatus, PodSpec, Recipe
from reconciler.model.manifests.requests import effective_requests, is_sidecar
from reconciler.model.manifests.wire import Quantities, epoch_seconds
from reconciler.model.quantities import parse_amount
from reconciler.model.vertical_sizing import SCALED, ContainerSize, OomKill, Resize, Sizing

_RESIZES: dict[str, Resize] = {"Deferred": "Deferred", "Infeasible": "Infeasible", "Error": "Error"}

_pack = msgpack.Encoder().encode
_unpack = msgpack.Decoder(PodSpec).decode


def sizing_of(spec: PodSpec) -> Sizing:
    return _sizing(_pack(PodSpec("", spec.containers, spec.init_containers, spec.resources, spec.overhead)))


def resize_of(reason: str) -> Resize:
    """From the reason of either of the kubelet's conditions."""
    return _RESIZES.get(reason, "InProgress")


def oom_kills_of(statuses: Sequence[ContainerStatus]) -> tuple[OomKill, ...]:
    ends = ((status.name, status.last_state.terminated) for status in statuses)
    return tuple(
        OomKill(
            container=name, at=(at := epoch_seconds(end.finished_at)), ran_seconds=at - epoch_seconds(end.started_at)
        )
        for name, end in ends
        if end and end.reason == "OOMKilled"
    )


@lru_cache(maxsize=16_384)
def _sizing(packed_spec: bytes) -> Sizing:
    spec = _unpack(packed_spec)
    pod_level = bool(spec.resources and (spec.resources.requests or spec.resources.limits))
    sizing = Sizing(containers=tuple(map(_size, spec.containers)), pod_level=pod_level)
    if not (spec.init_containers or spec.overhead):
        return sizing
    sidecars = tuple(filter(is_sidecar, spec.init_containers))
    limits = [_size(sidecar).limits for sidecar in sidecars]
    return replace(
        sizing,
        beside=_requested_by(sidecars, spec.overhead),
        beside_limits=FrozenMap((resource, sum(one.get(resource, 0) for one in limits)) for resource in SCALED),
        at_least=_requested_by(spec.init_containers, spec.overhead),
    )


def _size(container: Container) -> ContainerSize:
    resources = container.resources
    return ContainerSize(
        name=container.name,
        requests=_scaled({**resources.limits, **resources.requests}),
        limits=_scaled(resources.limits),
        restarts_for=tuple(one.resource_name for one in container.resize_policy if one.restart_policy != "NotRequired"),
    )


def _scaled(quantities: Quantities) -> FrozenMap[int]:
    return _shared_amounts(*map(quantities.get, SCALED))


@lru_cache(maxsize=4096)
def _shared_amounts(*quantities: str | float | None) -> FrozenMap[int]:
    given = zip(SCALED, quantities, strict=True)
    return FrozenMap((name, parse_amount(name, quantity)) for name, quantity in given if quantity is not None)


def _requested_by(init_containers: tuple[Container, ...], overhead: Quantities | None) -> FrozenMap[int]:
    return effective_requests(
        Recipe("", {}, Annotations(), PodSpec(init_containers=init_containers, overhead=overhead))
    )
