"""Deployments, ReplicaSets, ReplicationControllers, StatefulSets, Jobs and ResourceQuotas."""

from collections.abc import Mapping
from typing import Any

from msgspec import field

from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests.pod_wire import Condition, OwnerReference, PodObject, PodSpec
from reconciler.model.manifests.pods import controller_of, template_traits
from reconciler.model.manifests.requests import is_sidecar
from reconciler.model.manifests.vertical_sizing import sizing_of
from reconciler.model.manifests.wire import (
    LabelSelector,
    Metadata,
    Object,
    Present,
    Quantities,
    Warn,
    Wire,
    amounts,
    label_selector,
    shared,
)
from reconciler.model.names import CPU, DISK, MEMORY, PODS
from reconciler.model.quantities import parse_amount
from reconciler.model.selectors import Selector, selector_of
from reconciler.model.workloads import Deployment, Job, Quota, ReplicaSet, ReplicationController, StatefulSet

JOB_CONTROLLER = "kubernetes.io/job-controller"
_JOB_ENDINGS = ("Complete", "Failed", "FailureTarget", "SuccessCriteriaMet")
_QUOTA_ALIASES = {name: f"requests.{name}" for name in (CPU, MEMORY, DISK, PODS)} | {"count/pods": "requests.pods"}


class OwnedMetadata(Metadata, frozen=True):
    owner_references: tuple[OwnerReference, ...] = ()


class Ordinals(Wire, frozen=True):
    start: int = 0


class CommonSpec(Wire, frozen=True):
    template: PodObject = field(default_factory=PodObject)
    replicas: int = 1


class WorkloadSpec(CommonSpec, frozen=True):
    """The fields of all kinds but ReplicationController, whose selector is spelt differently."""

    selector: LabelSelector | None = None
    paused: bool = False
    pod_management_policy: str = "OrderedReady"
    volume_claim_templates: tuple[Object, ...] = ()
    ordinals: Ordinals = Ordinals()
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False
    managed_by: str = JOB_CONTROLLER


class ControllerSpec(CommonSpec, frozen=True):
    selector: Mapping[str, str] = {}


class Uncounted(Wire, frozen=True):
    succeeded: tuple[str, ...] = ()
    failed: tuple[str, ...] = ()


class WorkloadStatus(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()
    succeeded: int = 0
    failed: int = 0
    uncounted_terminated_pods: Uncounted = Uncounted()

    def shows(self, *kinds: str) -> bool:
        return any(each.type in kinds and each.status == "True" for each in self.conditions)


class WorkloadObject(Wire, frozen=True):
    metadata: OwnedMetadata
    spec: WorkloadSpec
    status: WorkloadStatus = WorkloadStatus()


class ControllerObject(Wire, frozen=True):
    metadata: OwnedMetadata
    spec: ControllerSpec
    status: WorkloadStatus = WorkloadStatus()


def read_deployment(deployment: WorkloadObject, _: Warn) -> Deployment:
    return Deployment(**_common(deployment, deployment.spec.replicas, held=deployment.spec.paused))


def read_replica_set(replica_set: WorkloadObject, _: Warn) -> ReplicaSet:
    return ReplicaSet(**_common(replica_set, replica_set.spec.replicas))


def read_replication_controller(controller: ControllerObject, _: Warn) -> ReplicationController:
    return ReplicationController(**_common(controller, controller.spec.replicas))


def read_stateful_set(stateful_set: WorkloadObject, _: Warn) -> StatefulSet:
    spec = stateful_set.spec
    fields = _common(stateful_set, spec.replicas, held=spec.pod_management_policy != "Parallel")
    fields["predictable"] &= not spec.volume_claim_templates
    names = tuple(claim.metadata.name for claim in spec.volume_claim_templates)
    return StatefulSet(**fields, claim_names=names, first_ordinal=spec.ordinals.start)


def read_job(job: WorkloadObject, _: Warn) -> Job | None:
    spec, status = job.spec, job.status
    if status.shows(*_JOB_ENDINGS):
        return None
    succeeded = status.succeeded + len(status.uncounted_terminated_pods.succeeded)
    backing_off = bool(status.failed or status.uncounted_terminated_pods.failed)
    winding_down = spec.completions is None and succeeded > 0
    wanted = spec.parallelism if spec.completions is None else min(spec.parallelism, spec.completions - succeeded)
    held = spec.suspend or spec.managed_by != JOB_CONTROLLER or backing_off or winding_down
    return Job(**_common(job, wanted, held=held))


def _common(workload: WorkloadObject | ControllerObject, wanted: int, *, held: bool = False) -> dict[str, Any]:
    metadata, pod = workload.metadata, workload.spec.template.spec
    template, handling = template_traits(workload.spec.template, metadata.namespace, lambda _: None)
    unknown_priority = bool(pod.priority_class_name) and not template.priority
    return {
        "key": metadata.key,
        "uid": metadata.uid or metadata.key,
        "owner_uid": next((owner.uid for owner in metadata.owner_references if owner.controller), ""),
        "owner": controller_of(metadata.owner_references, metadata.namespace),
        "wanted": 0 if metadata.deletion_timestamp else wanted,
        "held": held or bool(pod.node_name) or workload.status.shows("ReplicaFailure"),
        "selector": _selector(workload.spec.selector),
        "template": template,
        "handling": handling,
        "sizing": sizing_of(pod),
        "limits": _limits(pod),
        "predictable": not (unknown_priority or pod.runtime_class_name or any(one.ephemeral for one in pod.volumes)),
    }


def _selector(selector: LabelSelector | Mapping[str, str] | None) -> Selector:
    return shared(selector_of(selector) if isinstance(selector, Mapping) else label_selector(selector))


def _limits(pod: PodSpec) -> FrozenMap[int]:
    each = [amounts(one.resources.limits) for one in (*pod.containers, *filter(is_sidecar, pod.init_containers))]
    names = set.intersection(*map(set, each)) if each else set()
    return shared(FrozenMap({name: sum(limits[name] for limits in each) for name in sorted(names)}))


class QuotaSpec(Wire, frozen=True):
    hard: Quantities = FrozenMap()
    scopes: tuple[str, ...] = ()
    scope_selector: Present | None = None


class QuotaStatus(Wire, frozen=True):
    used: Quantities = FrozenMap()


class QuotaObject(Object, frozen=True):
    spec: QuotaSpec = field(default_factory=QuotaSpec)
    status: QuotaStatus = field(default_factory=QuotaStatus)


def read_quota(quota: QuotaObject, _: Warn) -> Quota:
    return Quota(
        key=quota.metadata.key,
        namespace=quota.metadata.namespace,
        hard=_quota_amounts(quota.spec.hard),
        used=_quota_amounts(quota.status.used),
        scoped=bool(quota.spec.scopes) or quota.spec.scope_selector is not None,
    )


def _quota_amounts(quantities: Quantities) -> dict[str, int]:
    found: dict[str, int] = {}
    for spelt, quantity in quantities.items():
        name = f"requests.{spelt}" if spelt.startswith("hugepages-") else _QUOTA_ALIASES.get(spelt, spelt)
        amount = parse_amount(name.partition(".")[2], quantity)
        found[name] = min(amount, found.get(name, amount))
    return found
