"""How a workload is scaled, as a stack file declares it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import msgspec

from reconciler.model.config import ConfigError, Section, as_mapping, choose, read, suggest, within
from reconciler.model.horizontal import LOOK_AHEAD, HorizontalAutoscaler
from reconciler.model.labels import is_dns_label
from reconciler.model.manifests.horizontal import AutoscalerObject, AutoscalerSpec, read_autoscaler, thousandths
from reconciler.model.manifests.kinds import without_nulls
from reconciler.model.names import CPU, MEMORY
from reconciler.model.quantities import parse_amount
from reconciler.model.vertical import Mode
from reconciler.model.vertical_sizing import SCALED

Json = dict[str, Any]
Quantity = Annotated[str, str]


def _mode(raw: object) -> str:
    """YAML reads a bare Off as false."""
    return "Off" if raw is False else choose(raw, [mode.value for mode in Mode if mode is not Mode.AUTO])


class HorizontalSpec(Section, frozen=True, kw_only=True):
    min_replicas: int = 1
    max_replicas: int
    cpu: Quantity | None = None  # A share of the request, such as 50%, or an amount for each pod.
    memory: Quantity | None = None
    metrics: tuple[Any, ...] = ()  # As autoscaling/v2 spells them, and so is `behavior`.
    behavior: Any = None
    look_ahead: bool = True

    def manifest_spec(self, target: Json) -> Json:
        shorthands = [(name, text) for name, text in ((CPU, self.cpu), (MEMORY, self.memory)) if text is not None]
        spec = {
            "scaleTargetRef": target,
            "minReplicas": self.min_replicas,
            "maxReplicas": self.max_replicas,
            "metrics": [*self.metrics, *(_resource_metric(*each) for each in shorthands)] or None,
            "behavior": self.behavior,
        }
        return dict(without_nulls(spec))

    @property
    def annotations(self) -> dict[str, str]:
        return {} if self.look_ahead else {LOOK_AHEAD: "false"}

    @property
    def autoscaler(self) -> HorizontalAutoscaler:
        spec = self.manifest_spec({"kind": "", "name": ""})
        _check_keys(spec, msgspec.inspect.type_info(AutoscalerSpec))
        try:
            return read_autoscaler(msgspec.convert({"metadata": {}, "spec": spec}, AutoscalerObject), lambda _: None)
        except msgspec.ValidationError as error:
            problem, _, path = str(error).partition(" - at `$.spec.")
            raise ConfigError(path.rstrip("`"), problem) from None
        except ConfigError as error:
            raise ConfigError(error.path.removeprefix("spec."), error.problem) from None

    def check(self) -> None:
        autoscaler = self.autoscaler
        if autoscaler.behavior and autoscaler.behavior.up.select == autoscaler.behavior.down.select == "Disabled":
            raise ConfigError("behavior", "disables both directions, so nothing would scale; enable one")
        for index, metric in enumerate(autoscaler.metrics):
            if metric.is_resource and metric.name not in SCALED:
                problem = f"metrics-server does not measure {metric.name!r}; {suggest(metric.name, SCALED)}"
                raise ConfigError(f"metrics[{index}]", problem)


class VerticalSpec(Section, frozen=True, kw_only=True):
    mode: Annotated[str, _mode] = "InPlaceOrRecreate"
    resources: tuple[Literal["cpu", "memory"], ...] | None = None  # By default, all that the HPA leaves.
    min_allowed: Mapping[str, Quantity] = {}
    max_allowed: Mapping[str, Quantity] = {}
    requests_only: bool = False
    skip_containers: tuple[str, ...] = ()
    min_replicas: int | None = None

    def manifest_spec(self, target: Json, resources: list[str]) -> Json:
        every_container = {
            "containerName": "*",
            "controlledResources": resources,
            "controlledValues": "RequestsOnly" if self.requests_only else "RequestsAndLimits",
            "minAllowed": dict(self.min_allowed) or None,
            "maxAllowed": dict(self.max_allowed) or None,
        }
        skipped = [{"containerName": name, "mode": "Off"} for name in self.skip_containers]
        spec = {
            "targetRef": target,
            "updatePolicy": {"updateMode": self.mode, "minReplicas": self.min_replicas},
            "resourcePolicy": {"containerPolicies": [*skipped, every_container]},
        }
        return dict(without_nulls(spec))

    def check(self) -> None:
        least, most = _amounts("minAllowed", self.min_allowed), _amounts("maxAllowed", self.max_allowed)
        for name in least.keys() & most.keys():
            if least[name] > most[name]:
                raise ConfigError(f"minAllowed.{name}", f"is above maxAllowed, {self.max_allowed[name]}; lower it")
        if self.min_replicas is not None and self.min_replicas < 1:
            raise ConfigError("minReplicas", f"is {self.min_replicas}; give 1 or more")
        if self.resources == ():
            raise ConfigError("resources", "is empty; list cpu or memory, or remove it")


class WorkloadSpec(Section, frozen=True, kw_only=True):
    name: str
    namespace: str = "default"
    kind: Literal["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController", "DaemonSet"] = "Deployment"
    horizontal: HorizontalSpec | None = None
    vertical: VerticalSpec | None = None

    @property
    def target(self) -> Json:
        api_version = "v1" if self.kind == "ReplicationController" else "apps/v1"
        return {"apiVersion": api_version, "kind": self.kind, "name": self.name}

    @property
    def resized(self) -> list[str]:
        """The resources that its VPA controls."""
        listed = self.vertical.resources if self.vertical else ()
        return [name for name in SCALED if name not in self._contested] if listed is None else list(listed)

    @property
    def _contested(self) -> set[str]:
        """Requests are the denominator of utilisation, so an HPA and a VPA on one resource chase each other."""
        if not (self.horizontal and self.vertical) or self.vertical.mode == "Off":
            return set()
        return {
            metric.name
            for metric in self.horizontal.autoscaler.metrics
            if metric.target_type == "Utilization" and metric.container not in self.vertical.skip_containers
        }

    def check(self) -> None:
        if not all(map(is_dns_label, (*self.name.split("."), self.namespace))):
            name = f"{self.namespace}/{self.name}"
            raise ConfigError("", f"{name!r} cannot name a workload; use lower-case letters, digits and '-'")
        if not (self.horizontal or self.vertical):
            raise ConfigError("", "scales nothing; add `horizontal: {maxReplicas: 10}` or `vertical: {}`")
        if self.horizontal and self.kind == "DaemonSet":
            raise ConfigError("horizontal", "a DaemonSet has one pod a node, and no replicas; keep only vertical")
        contested = sorted(self._contested.intersection(self.resized or SCALED))
        if self.vertical and contested:
            fix = "give the HPA an amount such as 500m, or leave that resource to it"
            raise ConfigError("vertical", f"would resize {contested[0]}, whose utilization the HPA follows; {fix}")
        if self.horizontal and self.vertical and self.vertical.mode == "Recreate":
            needed = self.vertical.min_replicas or 2
            if self.horizontal.max_replicas < needed:
                problem = f"no pod is evicted among fewer than {needed}, and the HPA never runs so many; lower this"
                raise ConfigError("vertical.minReplicas", problem)


def parse_workloads(raw: object) -> dict[str, WorkloadSpec]:
    """Read a mapping of `NAME` or `NAMESPACE/NAME` to settings. The result's keys have the namespace."""
    workloads: dict[str, WorkloadSpec] = {}
    for key, settings in as_mapping(raw).items():
        with within(key):
            spec = settings if isinstance(settings, WorkloadSpec) else _named(key, as_mapping(settings or {}))
            if workloads.setdefault(f"{spec.namespace}/{spec.name}", spec) is not spec:
                raise ValueError("is listed twice; keep one")
    return workloads


def _named(key: str, given: Json) -> WorkloadSpec:
    if repeated := sorted(given.keys() & {"name", "namespace"}):
        raise ConfigError(repeated[0], "a workload is named by its key, as NAME or NAMESPACE/NAME; remove this")
    namespace, _, name = key.rpartition("/")
    return read(WorkloadSpec, given | {"name": name, "namespace": namespace or None})


def _resource_metric(name: str, text: str) -> Json:
    with within(name):
        if share := re.fullmatch(r"([1-9][0-9]*) ?%", text.strip()):
            target = {"type": "Utilization", "averageUtilization": int(share[1])}
        elif "%" in text or not thousandths(text) or (text.isdecimal() and int(text) >= 10):
            raise ValueError(f"is {text}; give a share of the request like 50%, or an amount with a unit like 500m")
        else:
            target = {"type": "AverageValue", "averageValue": text}
    return {"type": "Resource", "resource": {"name": name, "target": target}}


def _amounts(key: str, quantities: Mapping[str, str]) -> dict[str, int]:
    amounts = {}
    for name, quantity in quantities.items():
        with within(f"{key}.{name}"):
            if name not in SCALED:
                raise ValueError(f"unknown key; {suggest(name, SCALED)}")
            amounts[name] = parse_amount(name, quantity)
    return amounts


def _check_keys(given: object, expected: msgspec.inspect.Type) -> None:
    """The API server would drop a misspelt key, and scale on a default."""
    for option in expected.types if isinstance(expected, msgspec.inspect.UnionType) else (expected,):
        if isinstance(option, msgspec.inspect.VarTupleType) and isinstance(given, list):
            for index, item in enumerate(given):
                with within(f"[{index}]"):
                    _check_keys(item, option.item_type)
        elif isinstance(option, msgspec.inspect.StructType) and isinstance(given, dict):
            fields = {field.encode_name: field.type for field in option.fields}
            for key, value in given.items():
                with within(key):
                    if key not in fields:
                        raise ValueError(f"unknown key; {suggest(key, fields)}")
                    _check_keys(value, fields[key])
