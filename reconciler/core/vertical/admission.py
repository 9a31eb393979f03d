"""The size at which a pod is admitted. The webhook, the updater and the node planner all ask here."""

from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import lru_cache
from math import ceil, floor

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.frozen import FrozenMap
from reconciler.model.names import MEMORY
from reconciler.model.pods import Shape
from reconciler.model.quantities import LARGEST_AMOUNT
from reconciler.model.vertical import Bounds, ContainerPolicy, Topic, Vpa
from reconciler.model.vertical_sizing import SCALED, ContainerSize, Sizing


class _Leeway(Struct, frozen=True, gc=False):
    """How one resource of one container may change."""

    target: int
    least: int
    most: int | None
    ratio: Fraction | None  # Of limit to request, if the limit follows.

    def nearest(self, request: int) -> int:
        request = max(request, self.least)
        return request if self.most is None else min(request, self.most)


def admit(sizing: Sizing, vpa: Vpa, bounds: Sequence[Bounds] = ()) -> Sizing:
    """A resource stays as it is wherever changing it would make a pod that the API server refuses."""
    if sizing.pod_level:
        return sizing
    of_containers, of_pod = ([one for one in bounds if one.per_pod is per_pod] for per_pod in (False, True))
    for resource in SCALED:
        leeways = [_leeway(container, resource, vpa, of_containers) for container in sizing.containers]
        if any(leeways):
            resized = _within_pod_bounds(sizing, resource, leeways, of_pod)
            if all(_obeys(resized, resource, one) for one in bounds):
                sizing = resized
    return sizing


def reshaped(shape: Shape, sizing: Sizing) -> Shape:
    """The shape, with the sizing's CPU and memory."""
    if sizing.pod_level or not sizing.containers:
        return shape
    amounts = {**shape.requests, **{resource: min(sizing.request(resource), LARGEST_AMOUNT) for resource in SCALED}}
    requests = FrozenMap(sorted((resource, amount) for resource, amount in amounts.items() if amount))
    return shape if requests == shape.requests else replace(shape, requests=requests)


def charge(sizing: Sizing) -> dict[str, int]:
    """What a pod of this size counts against a ResourceQuota."""
    requests = {f"requests.{resource}": sizing.request(resource) for resource in SCALED}
    return requests | {f"limits.{resource}": sizing.limit(resource) for resource in SCALED}


def _leeway(container: ContainerSize, resource: str, vpa: Vpa, bounds: Iterable[Bounds]) -> _Leeway | None:
    policy = vpa.policy(container.name)
    target = _target(vpa, policy, container.name, resource)
    request, limit = container.requests.get(resource, 0), container.limits.get(resource)
    if not target or limit == 0:
        return None
    slip = resource == MEMORY and request < 1024  # Such as `100m`, whose ratio would overflow the limit.
    follows = request and not slip and not policy.requests_only
    ratio = Fraction(limit, request) if limit and follows else None
    if not bounds:
        return _Leeway(target, 1, None if ratio else limit, ratio)
    lows, highs = [1], [limit] if limit and not ratio else []
    for one in bounds:
        lows.append(one.least.get(resource, 0))
        if resource in one.most:
            highs.append(floor(one.most[resource] / (ratio or 1)))
        if limit and not ratio and one.ratio_milli.get(resource):
            lows.append(ceil(Fraction(1000 * limit, one.ratio_milli[resource])))
    return _Leeway(target, max(lows), min(highs, default=None), ratio)


def _target(vpa: Vpa, policy: ContainerPolicy, container: str, resource: str) -> int:
    """The policy is applied again, since it may be newer than the status, or unknown to the recommender."""
    recommended = vpa.status.recommendation.get(container, {}).get(resource)
    if not (recommended and recommended.target and resource in policy.resources):
        return 0
    target, least = recommended.target, policy.min_allowed.get(resource, 0)
    if target < least and not vpa.status.condition(Topic.CAPPED):
        target = least
    return min(target, policy.max_allowed.get(resource) or target)


def _within_pod_bounds(sizing: Sizing, resource: str, leeways: list[_Leeway | None], bounds: list[Bounds]) -> Sizing:
    """The containers that may change share any excess or shortfall, in proportion to their size."""
    requests = [leeway.nearest(leeway.target) if leeway else 0 for leeway in leeways]
    resized = _with(sizing, resource, leeways, requests)
    for one in bounds:
        if excess := max(resized.limit(resource) - one.most.get(resource, resized.limit(resource)), 0):
            movable = sum(w.ratio * request for w, request in zip(leeways, requests, strict=True) if w and w.ratio)
            share = 1 - Fraction(excess + len(requests)) / (movable or 1)  # Each limit was rounded down.
            requests = [floor(r * share) if w and w.ratio else r for w, r in zip(leeways, requests, strict=True)]
        elif shortfall := max(one.least.get(resource, 0) - resized.request(resource), 0):
            share = 1 + Fraction(shortfall, sum(requests) or 1)
            requests = [ceil(request * share) for request in requests]
        requests = [w.nearest(request) if w else 0 for w, request in zip(leeways, requests, strict=True)]
        resized = _with(sizing, resource, leeways, requests)
    return resized


def _with(sizing: Sizing, resource: str, leeways: list[_Leeway | None], requests: list[int]) -> Sizing:
    containers = []
    for container, leeway, request in zip(sizing.containers, leeways, requests, strict=True):
        if leeway:
            limits = container.limits
            if leeway.ratio:
                limit = request * leeway.ratio.numerator // leeway.ratio.denominator
                limits = _shared(*limits.items(), (resource, limit))
            requested = _shared(*container.requests.items(), (resource, request))
            container = replace(container, requests=requested, limits=limits)
        containers.append(container)
    return replace(sizing, containers=tuple(containers))


@lru_cache(maxsize=4096)
def _shared(*amounts: tuple[str, int]) -> FrozenMap[int]:
    """Targets come in buckets, so the same sizes recur across a cluster."""
    return FrozenMap(amounts)


def _obeys(sizing: Sizing, resource: str, bounds: Bounds) -> bool:
    sizes = [(one.requests.get(resource, 0), one.limits.get(resource, 0)) for one in sizing.containers]
    if bounds.per_pod:
        sizes = [(sizing.request(resource), sizing.limit(resource))]
    most, ratio_milli = bounds.most.get(resource), bounds.ratio_milli.get(resource)
    return all(
        bounds.least.get(resource, 0) <= min(request, limit or request)
        and (most is None or max(request, limit) <= most)
        and (ratio_milli is None or 1000 * limit <= ratio_milli * request)
        for request, limit in sizes
    )
