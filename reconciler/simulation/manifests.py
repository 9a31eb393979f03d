"""Ordinary Kubernetes manifests, as things that the simulated cluster can be given."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, NoReturn, cast, get_args

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace

from reconciler.core.replicas import REVISION_LABEL
from reconciler.model import manifests
from reconciler.model.config import ConfigError, as_mapping, suggest, within
from reconciler.model.frozen import FrozenMap
from reconciler.model.groups import Allowance
from reconciler.model.manifests.kinds import without_nulls
from reconciler.model.manifests.objects import PRIORITIES_CONFIG_MAP
from reconciler.model.manifests.vertical import RULES
from reconciler.model.objects import Claim
from reconciler.model.pods import Pod
from reconciler.model.quantities import parse_allowance, parse_duration
from reconciler.model.selectors import Selector
from reconciler.model.vertical import Vpa
from reconciler.simulation.budgets import BudgetSpec
from reconciler.simulation.documents import Entry, unlisted
from reconciler.simulation.pods import Timing
from reconciler.simulation.resources import Resource
from reconciler.simulation.workloads import REVISION, Kind, Workload

MAX_REPLICAS = 150_000  # The most pods that Kubernetes supports in a cluster.
JOB_SECONDS = 300

TIMING_PREFIX = "simulation.tidepool.io/"
_TIMINGS = {"start-time": "start_seconds", "run-time": "run_seconds", "stop-time": "stop_seconds"}
_DEFAULT_CLASS = "storageclass.kubernetes.io/is-default-class"
_OWNED = ("Pod", "ReplicaSet")
_UNNAMESPACED = ("Namespace", "PersistentVolume", "StorageClass")
_OTHERS = ("HorizontalPodAutoscaler", "PersistentVolumeClaim", "PodDisruptionBudget", "PriorityClass")
_KINDS = (*get_args(Kind), *_UNNAMESPACED, *_OTHERS)
_RULES = {kind.name: kind for kind in RULES}

Json = dict[str, Any]


class _Wire(Struct, rename="camel"):
    pass


class _Metadata(_Wire):
    name: str = ""
    generate_name: str = ""
    namespace: str = "default"
    annotations: Json = {}
    owner_references: list[Json] = []


class _RollingUpdate(_Wire):
    max_surge: int | str = "25%"
    max_unavailable: int | str = "25%"


class _Strategy(_Wire):
    type: str = ""
    rolling_update: _RollingUpdate = field(default_factory=_RollingUpdate)


class _Spec(_Wire):
    """The fields of several kinds, which the reconciler itself has no need to read."""

    template: Json | None = None
    replicas: int = 1
    parallelism: int = 1
    completions: int | None = None
    strategy: _Strategy = field(default_factory=_Strategy)
    pod_management_policy: str = ""
    volume_claim_templates: list[Json] = []
    min_available: int | str | None = None
    max_unavailable: int | str | None = None
    unhealthy_pod_eviction_policy: str = ""


class _Object(_Wire):
    kind: str
    metadata: _Metadata
    spec: _Spec = field(default_factory=_Spec)
    value: int = 0
    global_default: bool = False


class Manifests:
    """Reads batch after batch, as an API server would: a pod's priority comes from a class seen by then."""

    def __init__(self) -> None:
        self.passed_over: Counter[str] = Counter()
        self._priorities: dict[str, int] = {}  # By class. The default is under "".

    def read(self, documents: Iterable[Mapping[str, object]]) -> list[Resource]:
        return self.read_entries([Entry(document) for document in documents])

    def read_entries(self, entries: Sequence[Entry]) -> list[Resource]:
        """In an order in which they can be applied."""
        resources = []
        for entry in sorted((item for listed in entries for item in unlisted(listed)), key=_turn):
            with entry.blamed():
                if resource := self._read(without_nulls(entry.value)):
                    resources.append(resource)
        return resources

    def _read(self, manifest: Json) -> Resource | None:
        kind = manifest["kind"]
        if kind in _RULES:
            return _rule(manifest)
        if kind not in _KINDS and not _is_priority_list(manifest):
            if nearest := get_close_matches(kind.lower(), {known.lower() for known in _KINDS}, n=1, cutoff=0.88):
                raise ConfigError("kind", f"{kind!r} is not a kind; {suggest(nearest[0], _KINDS)}")
            self.passed_over[kind] += 1
            return None
        parsed = msgspec.convert(manifest, _Object)
        name = parsed.metadata.name or parsed.metadata.generate_name
        if not name:
            raise ConfigError("metadata.name", "is required; add it")
        if kind == "PriorityClass":
            self._priorities |= dict.fromkeys([name, ""] if parsed.global_default else [name], parsed.value)
            return None
        key = name if kind in _UNNAMESPACED else f"{parsed.metadata.namespace}/{name}"
        if kind in get_args(Kind):
            if any(owner.get("controller") for owner in parsed.metadata.owner_references) and kind in _OWNED:
                self.passed_over[f"controlled {kind}"] += 1  # Its controller makes its own.
                return None
            return Resource(f"{kind}/{key}", self._workload(key, parsed, manifest))
        if kind == "HorizontalPodAutoscaler":
            manifest = manifest | {"status": {}}  # That of an exported one says nothing about this run.
        value = manifests.read(manifest, _refuse)
        if kind == "PodDisruptionBudget":
            value = _budget(key, value.selector, parsed.spec)
        return Resource(f"{kind}/{key}", value, parsed.metadata.annotations.get(_DEFAULT_CLASS) == "true")

    def _workload(self, key: str, parsed: _Object, manifest: Json) -> Workload:
        kind, spec, namespace = cast(Kind, parsed.kind), parsed.spec, parsed.metadata.namespace
        template = manifest if kind == "Pod" else spec.template
        with within("" if kind == "Pod" else "spec.template"):
            if template is None:
                raise ValueError("is required; add it")
            shape, handling = manifests.read_template(template, namespace, _refuse)
            if not template.get("spec", {}).get("containers"):
                raise ConfigError("spec.containers", "is required; add it, or check its indentation")
            priority, timing = self._priority(template["spec"], shape.priority), _timing(kind, template)
            sizing = manifests.read({"kind": "Pod", "metadata": {}, "spec": template["spec"]}, _refuse).sizing
        if kind == "DaemonSet" and (daemon_set := manifests.read(manifest, _refuse)):
            shape = daemon_set.shape
        if kind == "Deployment":
            shape = replace(shape, labels=FrozenMap(shape.labels | {REVISION_LABEL: REVISION}))
        field_name, replicas = ("parallelism", spec.parallelism) if kind == "Job" else ("replicas", spec.replicas)
        if not 0 <= replicas <= MAX_REPLICAS:
            raise ConfigError(f"spec.{field_name}", f"is {replicas}; give 0 to {MAX_REPLICAS:,}")
        rolling = _RollingUpdate(0, "100%") if spec.strategy.type == "Recreate" else spec.strategy.rolling_update
        return Workload(
            kind=kind,
            template=Pod(key=key, uid="", shape=replace(shape, priority=priority), handling=handling, sizing=sizing),
            timing=timing,
            replicas=replicas,
            completions=spec.completions,
            ordered=spec.pod_management_policy != "Parallel",
            claims=tuple(_claims(namespace, spec.volume_claim_templates, template["spec"].get("volumes", ()))),
            surge=_allowance(rolling.max_surge, "spec.strategy.rollingUpdate.maxSurge"),
            unavailable=_allowance(rolling.max_unavailable, "spec.strategy.rollingUpdate.maxUnavailable"),
        )

    def _priority(self, pod_spec: Json, given: int) -> int:
        """`given` is the template's own, or that of a built-in class."""
        name = pod_spec.get("priorityClassName", "")
        if name and not given and "priority" not in pod_spec and name not in self._priorities:
            raise ConfigError("spec.priorityClassName", f"there is no PriorityClass {name!r}; add its manifest")
        return given or self._priorities.get(name, 0)


def _rule(manifest: Json) -> Resource:
    """A VerticalPodAutoscaler or a LimitRange."""
    kind = _RULES[manifest["kind"]]
    value = kind.convert(msgspec.convert(manifest, kind.wire), _refuse)
    if not manifest["metadata"].get("name"):
        raise ConfigError("metadata.name", "is required; add it")
    if isinstance(value, Vpa) and value.problem:
        raise ValueError(value.problem)
    assert value
    return Resource(f"{kind.name}/{value.key}", value)


def _turn(entry: Entry) -> tuple[bool, bool]:
    """Classes, then claims, then workloads."""
    return entry.value["kind"] in get_args(Kind), entry.value["kind"] == "PersistentVolumeClaim"


def _is_priority_list(manifest: Json) -> bool:
    metadata = manifest.get("metadata")
    return (
        manifest["kind"] == "ConfigMap" and isinstance(metadata, dict) and metadata.get("name") == PRIORITIES_CONFIG_MAP
    )


def _refuse(problem: str) -> NoReturn:
    """What a live reconciler only warns of is a mistake in a scenario."""
    raise ValueError(problem)


def _allowance(raw: int | str, path: str) -> Allowance:
    with within(path):
        return parse_allowance(raw)


def _budget(key: str, selector: Selector, spec: _Spec) -> BudgetSpec:
    least, most = spec.min_available, spec.max_unavailable
    if least is not None and most is not None:
        raise ConfigError("spec", "has both minAvailable and maxUnavailable; keep one")
    return BudgetSpec(
        key=key,
        selector=selector,
        min_available=None if least is None else _allowance(least, "spec.minAvailable"),
        max_unavailable=None if most is None else _allowance(most, "spec.maxUnavailable"),
        always_lets_unready_go=spec.unhealthy_pod_eviction_policy == "AlwaysAllow",
    )


def _timing(kind: Kind, template: Json) -> Timing:
    seconds: dict[str, float] = {"run_seconds": JOB_SECONDS} if kind == "Job" else {}
    for key, value in template.get("metadata", {}).get("annotations", {}).items():
        if (name := key.removeprefix(TIMING_PREFIX)) != key:
            with within(f"metadata.annotations.{key}"):
                if name not in _TIMINGS:
                    raise ValueError(f"unknown annotation; {suggest(name, _TIMINGS)}")
                if name == "run-time" and kind not in ("Job", "Pod"):
                    raise ValueError(f"the pods of a {kind} never finish; remove it, or use a Job")
                seconds[_TIMINGS[name]] = parse_duration(value)
    return Timing(**seconds)


def _claims(namespace: str, templates: Sequence[Json], volumes: Sequence[Json]) -> Iterable[Claim]:
    """A StatefulSet's, and those of generic ephemeral volumes."""
    for index, template in enumerate(templates):
        with within(f"spec.volumeClaimTemplates[{index}]"):
            claim = manifests.read(template | {"kind": "PersistentVolumeClaim"}, _refuse)
        yield replace(claim, key=f"{namespace}/{claim.key.partition('/')[2]}-{{pod}}")
    for volume in volumes:
        if "ephemeral" in volume:
            with within("spec.template.spec.volumes"):
                template = as_mapping(volume["ephemeral"].get("volumeClaimTemplate"))
                claim = manifests.read(template | {"kind": "PersistentVolumeClaim", "metadata": {}}, _refuse)
            yield replace(claim, key=f"{namespace}/{{pod}}-{volume.get('name', '')}")
