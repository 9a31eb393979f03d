"""HorizontalPodAutoscalers, with the API server's defaults and checks for those that have not been through it."""

from contextlib import suppress
from typing import Annotated, Any

from msgspec import Meta, field

from reconciler.model.config import ConfigError, choose, within
from reconciler.model.horizontal import (
    LOOK_AHEAD,
    Behavior,
    HorizontalAutoscaler,
    Metric,
    RatePolicy,
    Rules,
    Selection,
    Source,
)
from reconciler.model.manifests.wire import Object, Warn, Wire, switch
from reconciler.model.names import CPU
from reconciler.model.quantities import parse_amount

DEFAULT_CPU_PERCENT = 80

Quantity = str | int | float
Positive = Annotated[int, Meta(ge=1, lt=2**31)]

_PARTS = {
    "Resource": "resource",
    "ContainerResource": "containerResource",
    "Pods": "pods",
    "Object": "object",
    "External": "external",
}
_AMOUNTS = {"Utilization": "averageUtilization", "AverageValue": "averageValue", "Value": "value"}
_TARGET_TYPES = {
    "Resource": ("Utilization", "AverageValue"),
    "ContainerResource": ("Utilization", "AverageValue"),
    "Pods": ("AverageValue",),
    "Object": ("Value", "AverageValue"),
    "External": ("Value", "AverageValue"),
}


class Reference(Wire, frozen=True):
    kind: str
    name: str
    api_version: str = ""


class Amounts(Wire, frozen=True):
    type: str = ""
    average_utilization: int | None = None
    average_value: Quantity | None = None
    value: Quantity | None = None

    def of(self, target_type: str) -> int | None:
        if target_type == "Utilization":
            return self.average_utilization
        quantity = self.value if target_type == "Value" else self.average_value
        return None if quantity is None else thousandths(quantity)


class MetricName(Wire, frozen=True):
    name: str = ""
    selector: Any = None


class MetricPart(Wire, frozen=True):
    name: str = ""
    container: str = ""
    metric: MetricName = MetricName()
    described_object: Reference | None = None
    target: Amounts = Amounts()
    current: Amounts = Amounts()


class MetricEntry(Wire, frozen=True):
    """In a spec or in a status."""

    type: str = ""
    resource: MetricPart | None = None
    container_resource: MetricPart | None = None
    pods: MetricPart | None = None
    object: MetricPart | None = None
    external: MetricPart | None = None

    def part(self, source: str) -> MetricPart | None:
        parts = self.resource, self.container_resource, self.pods, self.object, self.external
        return dict(zip(_PARTS, parts, strict=True))[source]


class PolicyWire(Wire, frozen=True):
    type: str
    value: Positive
    period_seconds: Annotated[int, Meta(ge=1, le=1800)]


class RulesWire(Wire, frozen=True):
    stabilization_window_seconds: Annotated[int, Meta(ge=0, le=3600)] | None = None
    select_policy: str = "Max"
    policies: Annotated[tuple[PolicyWire, ...], Meta(min_length=1)] | None = None
    tolerance: Quantity | None = None


class BehaviorWire(Wire, frozen=True):
    scale_up: RulesWire = RulesWire()
    scale_down: RulesWire = RulesWire()


class AutoscalerSpec(Wire, frozen=True):
    scale_target_ref: Reference
    max_replicas: Positive
    min_replicas: Annotated[int, Meta(ge=0)] = 1
    metrics: tuple[MetricEntry, ...] = ()
    behavior: BehaviorWire | None = None
    cpu_percent: Positive = field(default=DEFAULT_CPU_PERCENT, name="targetCPUUtilizationPercentage")  # In v1.


class AutoscalerStatus(Wire, frozen=True):
    current_replicas: int = 0
    desired_replicas: int = 0
    current_metrics: tuple[MetricEntry, ...] | None = None


class AutoscalerObject(Object, frozen=True):
    spec: AutoscalerSpec
    status: AutoscalerStatus = AutoscalerStatus()


def read_autoscaler(autoscaler: AutoscalerObject, warn: Warn) -> HorizontalAutoscaler:
    metadata, spec, status = autoscaler.metadata, autoscaler.spec, autoscaler.status
    with within("spec"):
        metrics = _metrics(spec, stored=bool(metadata.uid))
        _check_replicas(spec, metrics)
        behavior = _behavior(spec.behavior) if spec.behavior else None
    look_ahead = switch(LOOK_AHEAD, metadata.annotations.get(LOOK_AHEAD), if_malformed=False, warn=warn)
    return HorizontalAutoscaler(
        key=metadata.key,
        workload=f"{spec.scale_target_ref.kind}/{metadata.namespace}/{spec.scale_target_ref.name}",
        min_replicas=spec.min_replicas,
        max_replicas=spec.max_replicas,
        metrics=metrics,
        behavior=behavior,
        look_ahead=look_ahead is not False,
        current_replicas=status.current_replicas,
        desired_replicas=status.desired_replicas,
        readings=tuple(map(_reading, metrics, status.current_metrics or ())),
    )


def thousandths(quantity: Quantity) -> int:
    try:
        return parse_amount(CPU, quantity)
    except ValueError:
        raise ValueError(f"{quantity!r} is not a quantity of 0 or more; write one like 500m, 100 or 1Gi") from None


def _check_replicas(spec: AutoscalerSpec, metrics: tuple[Metric, ...]) -> None:
    if spec.max_replicas < spec.min_replicas:
        raise ConfigError("maxReplicas", f"is {spec.max_replicas}; give at least minReplicas, {spec.min_replicas}")
    if spec.min_replicas == 0 and all(metric.per_pod for metric in metrics):
        raise ConfigError("minReplicas", "with no pods there is nothing to measure; give 1, or add an External metric")


def _metrics(spec: AutoscalerSpec, *, stored: bool) -> tuple[Metric, ...]:
    metrics = []
    for index, entry in enumerate(spec.metrics):
        with within(f"metrics[{index}]"):
            with within("type"):
                source: Source = choose(entry.type, _PARTS)  # type: ignore[assignment]
            with within(_PARTS[source]):
                metrics.append(_metric(source, entry.part(source), stored=stored))
    return tuple(metrics) or (Metric(source="Resource", name=CPU, target_type="Utilization", target=spec.cpu_percent),)


def _metric(source: Source, part: MetricPart | None, *, stored: bool) -> Metric:
    if part is None:
        raise ValueError(f"is required in a metric of type {source}; add it")
    required: dict[str, object] = {"name": part.name} if "Resource" in source else {"metric.name": part.metric.name}
    required |= {"container": part.container} if source == "ContainerResource" else {}
    required |= {"describedObject": part.described_object} if source == "Object" else {}
    for key, value in (required | {"target.type": part.target.type}).items():
        if not value:
            raise ConfigError(key, "is required; add it")
    # The API server stores a type that contradicts the amount, and the controller then goes by the amount.
    given = [each for each in _TARGET_TYPES[source] if stored and source != "Object" and part.target.of(each)]
    with within("target.type"):
        target_type: Any = given[0] if given else choose(part.target.type, _TARGET_TYPES[source])
    with within(f"target.{_AMOUNTS[target_type]}"):
        if (target := part.target.of(target_type) or 0) <= 0:
            raise ValueError(f"a target of type {target_type} needs this, above zero")
    name = part.name or part.metric.name
    return Metric(source=source, name=name, container=part.container, target_type=target_type, target=target)


def _reading(metric: Metric, entry: MetricEntry) -> int | None:
    """A status lists the metrics in the spec's order, unless the spec has changed since."""
    part = entry.part(metric.source)
    if part and (part.name or part.metric.name, part.container) == (metric.name, metric.container):
        with suppress(ValueError):  # An adapter may report a negative value.
            return part.current.of(metric.target_type)
    return None


def _behavior(given: BehaviorWire) -> Behavior:
    with within("behavior.scaleUp"):
        up = _rules(given.scale_up, Behavior().up)
    with within("behavior.scaleDown"):
        return Behavior(up, _rules(given.scale_down, Behavior().down))


def _rules(given: RulesWire, default: Rules) -> Rules:
    policies = []
    for index, policy in enumerate(given.policies or ()):
        with within(f"policies[{index}].type"):
            unit: Any = choose(policy.type, ("Pods", "Percent"))
        policies.append(RatePolicy(unit, policy.value, policy.period_seconds))
    with within("selectPolicy"):
        select: Selection = choose(given.select_policy, ("Max", "Min", "Disabled"))  # type: ignore[assignment]
    with within("tolerance"):
        tolerance = default.tolerance if given.tolerance is None else thousandths(given.tolerance) / 1000
    window_seconds = given.stabilization_window_seconds
    return Rules(
        policies=tuple(policies) or default.policies,
        select=select,
        window_seconds=default.window_seconds if window_seconds is None else window_seconds,
        tolerance=tolerance,
    )
