"""VerticalPodAutoscalers and LimitRanges, to and from JSON."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from msgspec import field
from msgspec.structs import replace

from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests.kinds import Kind
from reconciler.model.manifests.stand_ins import Outline
from reconciler.model.manifests.wire import Identity, Object, Quantities, Warn, Wire, epoch_seconds, shared
from reconciler.model.names import CPU
from reconciler.model.quantities import format_amount, parse_amount
from reconciler.model.vertical import (
    API_VERSION,
    Bounds,
    Condition,
    ContainerPolicy,
    EvictionRule,
    LimitRange,
    Mode,
    Range,
    Status,
    Vpa,
)
from reconciler.model.vertical_sizing import SCALED, quantities_of

Resource = Literal["cpu", "memory"]

_RANGE_FIELDS = {"lowerBound": "lower", "target": "target", "upperBound": "upper", "uncappedTarget": "uncapped"}


class TargetRef(Wire, frozen=True):
    kind: str = ""
    name: str = ""


class EvictionRequirement(Wire, frozen=True):
    resources: tuple[Resource, ...]
    change_requirement: Literal["TargetHigherThanRequests", "TargetLowerThanRequests"]


class UpdatePolicy(Wire, frozen=True):
    update_mode: Mode = Mode.RECREATE
    min_replicas: int = 2
    eviction_requirements: tuple[EvictionRequirement, ...] = ()


class ContainerPolicyWire(Wire, frozen=True):
    container_name: str = ""
    mode: Literal["Auto", "Off"] = "Auto"
    min_allowed: Quantities = FrozenMap()
    max_allowed: Quantities = FrozenMap()
    controlled_resources: tuple[Resource, ...] | None = None
    controlled_values: Literal["RequestsAndLimits", "RequestsOnly"] = "RequestsAndLimits"


class ResourcePolicy(Wire, frozen=True):
    container_policies: tuple[ContainerPolicyWire, ...] = ()


class VpaSpec(Wire, frozen=True):
    target_ref: TargetRef = TargetRef()
    update_policy: UpdatePolicy = UpdatePolicy()
    resource_policy: ResourcePolicy = ResourcePolicy()
    recommenders: tuple[Identity, ...] = ()


class ContainerRecommendation(Wire, frozen=True):
    container_name: str = ""
    target: Quantities = FrozenMap()
    lower_bound: Quantities = FrozenMap()
    upper_bound: Quantities = FrozenMap()
    uncapped_target: Quantities = FrozenMap()


class Recommendation(Wire, frozen=True):
    container_recommendations: tuple[ContainerRecommendation, ...] = ()


class ConditionWire(Wire, frozen=True):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: datetime | None = None


class VpaStatus(Wire, frozen=True):
    recommendation: Recommendation = Recommendation()
    conditions: tuple[ConditionWire, ...] = ()


class VpaObject(Object, frozen=True):
    spec: VpaSpec = VpaSpec()
    status: VpaStatus = VpaStatus()


def read_vpa(wire: VpaObject, _: Warn) -> Vpa:
    """One whose spec is at fault does nothing, and carries the reason."""
    metadata, spec = wire.metadata, wire.spec
    vpa = Vpa(
        key=metadata.key,
        target=f"{spec.target_ref.kind}/{metadata.namespace}/{spec.target_ref.name}",
        created_at=epoch_seconds(metadata.creation_timestamp),
        ours=all(recommender.name == "default" for recommender in spec.recommenders),
        status=_status(wire.status),
    )
    try:
        _check(spec)
        policies = _policies(spec.resource_policy)
    except ValueError as error:
        return replace(vpa, mode=Mode.OFF, problem=str(error))
    update = spec.update_policy
    rules = tuple(
        EvictionRule(one.resources, upwards=one.change_requirement == "TargetHigherThanRequests")
        for one in update.eviction_requirements
    )
    return replace(
        vpa, mode=update.update_mode, min_replicas=update.min_replicas, eviction_rules=rules, policies=policies
    )


def _unreadable_vpa(outline: Outline, problem: str) -> Vpa:
    return Vpa(key=outline.metadata.key, target="", mode=Mode.OFF, problem=problem)


def _check(spec: VpaSpec) -> None:
    if not (spec.target_ref.kind and spec.target_ref.name):
        raise ValueError("spec.targetRef needs a kind and a name")
    if spec.update_policy.min_replicas < 1:
        raise ValueError(f"spec.updatePolicy.minReplicas is {spec.update_policy.min_replicas}; give 1 or more")
    if len(spec.recommenders) > 1:
        raise ValueError("spec.recommenders names several; keep one")


def _policies(wire: ResourcePolicy) -> dict[str, ContainerPolicy]:
    policies: dict[str, ContainerPolicy] = {}
    for index, one in enumerate(wire.container_policies):
        try:
            if not one.container_name:
                raise ValueError('containerName is required; give a name or "*"')
            policies.setdefault(one.container_name, shared(_policy(one)))
        except ValueError as error:
            raise ValueError(f"spec.resourcePolicy.containerPolicies[{index}]: {error}") from error
    return policies


def _policy(wire: ContainerPolicyWire) -> ContainerPolicy:
    least, most = _scaled(wire.min_allowed), _scaled(wire.max_allowed)
    for resource in least.keys() & most.keys():
        if 0 < most[resource] < least[resource]:
            low, high = (format_amount(resource, bound[resource]) for bound in (least, most))
            raise ValueError(f"minAllowed {resource} ({low}) is above maxAllowed ({high})")
    controlled = SCALED if wire.controlled_resources is None else wire.controlled_resources
    return ContainerPolicy(
        resources=tuple(resource for resource in SCALED if resource in controlled and wire.mode != "Off"),
        min_allowed=least,
        max_allowed=most,
        requests_only=wire.controlled_values == "RequestsOnly",
    )


def _scaled(quantities: Quantities) -> FrozenMap[int]:
    return FrozenMap((name, quick_amount(name, quantities[name])) for name in SCALED if name in quantities)


def quick_amount(resource: str, quantity: str | float) -> int:
    """`parse_amount`, with a short cut for the forms that programs write, which are too varied for its cache."""
    text = str(quantity)
    if text.isdecimal():
        return int(text) * (1000 if resource == CPU else 1)
    if resource == CPU:
        if text[-1:] in "mn" and text[:-1].isdecimal():
            return int(text[:-1]) if text[-1] == "m" else -(-int(text[:-1]) // 10**6)
    elif text.endswith("Ki") and text[:-2].isdecimal():
        return int(text[:-2]) * 1024
    return parse_amount(resource, quantity)


def _status(wire: VpaStatus) -> Status:
    recommendation = {}
    for one in wire.recommendation.container_recommendations:
        parts = (one.lower_bound, one.target, one.upper_bound, one.uncapped_target)
        recommendation[shared(one.container_name)] = {
            resource: Range(*(quick_amount(resource, part.get(resource, 0)) for part in parts))
            for resource in SCALED
            if resource in one.target or resource in one.uncapped_target
        }
    conditions = (
        Condition(
            shared(one.type),
            shared(one.reason),
            shared(one.message),
            one.status == "True",
            epoch_seconds(one.last_transition_time),
        )
        for one in wire.conditions
    )
    return Status(recommendation, tuple(conditions))


def status_manifest(status: Status) -> dict[str, Any]:
    containers = [
        {"containerName": name} | {key: _column(ranges, part) for key, part in _RANGE_FIELDS.items()}
        for name, ranges in status.recommendation.items()
    ]
    conditions = [
        {"type": one.type, "status": str(one.holds), "lastTransitionTime": timestamp(one.since)}
        | {key: text for key, text in (("reason", one.reason), ("message", one.message)) if text}
        for one in status.conditions
    ]
    return {"recommendation": {"containerRecommendations": containers}, "conditions": conditions}


def _column(ranges: Mapping[str, Range], part: str) -> Any:
    return quantities_of({resource: amount for resource, one in ranges.items() if (amount := getattr(one, part))})


def timestamp(seconds: float) -> str | None:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}" if seconds else None


class LimitRangeItem(Wire, frozen=True):
    type: str = ""
    min: Quantities = FrozenMap()
    max: Quantities = FrozenMap()
    ratio: Quantities = field(default=FrozenMap(), name="maxLimitRequestRatio")


class LimitRangeSpec(Wire, frozen=True):
    limits: tuple[LimitRangeItem, ...] | None = None


class LimitRangeObject(Object, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()


def read_limit_range(wire: LimitRangeObject, _: Warn) -> LimitRange:
    bounds = (
        Bounds(
            per_pod=item.type == "Pod",
            least=_scaled(item.min),
            most=_scaled(item.max),
            ratio_milli={resource: parse_amount(CPU, ratio) for resource, ratio in item.ratio.items()},
        )
        for item in wire.spec.limits or ()
        if item.type in ("Pod", "Container")
    )
    return LimitRange(key=wire.metadata.key, bounds=tuple(bounds))


# fmt: off
VPAS = Kind("VerticalPodAutoscaler", API_VERSION, "verticalpodautoscalers", Vpa, VpaObject, read_vpa, _unreadable_vpa,
            namespaced=True, optional=True)
LIMIT_RANGES = Kind("LimitRange", "v1", "limitranges", LimitRange, LimitRangeObject, read_limit_range, namespaced=True)
# fmt: on
RULES: tuple[Kind[Any], ...] = (VPAS, LIMIT_RANGES)
