"""The table of kinds: where each lives in the API, and how it becomes a value."""

from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

import msgspec
from msgspec import Raw, Struct

from reconciler.model.changes import Keyed
from reconciler.model.horizontal import HorizontalAutoscaler
from reconciler.model.manifests import horizontal, nodes, objects, pods, stand_ins, storage, workloads
from reconciler.model.manifests.pod_wire import PodObject
from reconciler.model.manifests.stand_ins import Outline
from reconciler.model.manifests.wire import Identity, Object, Warn
from reconciler.model.nodes import Node
from reconciler.model.objects import AttachLimits, Budget, Claim, DaemonSet, Namespace, Priorities, StorageClass, Volume
from reconciler.model.pods import Handling, Pod, Shape
from reconciler.model.workloads import Deployment, Job, Quota, ReplicaSet, ReplicationController, StatefulSet

V = TypeVar("V", bound=Keyed)


class Kind(Struct, Generic[V], frozen=True):
    name: str
    api_version: str
    resource: str
    value: type[V]
    wire: type
    convert: Callable[[Any, Warn], V | None]  # From `wire`. Gives None for an object that no longer counts.
    stand_in: Callable[[Outline, str], V | None] = stand_ins.nothing
    namespaced: bool = False
    local: bool = False  # Read only in our own namespace.
    optional: bool = False  # Plans are safe without it.
    field_selector: str = ""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def key(self, identity: Identity) -> str:
        return identity.key if self.namespaced else identity.name

    def read(self, text: bytes | Raw, warn: Warn) -> V | None:
        """The value of one object's JSON, or its stand-in if it is malformed."""
        try:
            return self.convert(msgspec.json.decode(text, type=self.wire), warn)
        except ValueError as error:
            outline = msgspec.json.decode(text, type=Outline)
            problem = " ".join(str(error).split())
            warn(f"{self.name} {self.key(outline.metadata)} cannot be read: {problem}")
            return self.stand_in(outline, problem)


# fmt: off
PODS = Kind("Pod", "v1", "pods", Pod, PodObject, pods.read_pod, stand_ins.pod, namespaced=True,
            field_selector=",".join(f"status.phase!={phase}" for phase in pods.FINISHED_PHASES))
NODES = Kind("Node", "v1", "nodes", Node, nodes.NodeObject, nodes.read_node, stand_ins.node)
KINDS: tuple[Kind[Any], ...] = (
    PODS,
    NODES,
    Kind("Namespace", "v1", "namespaces", Namespace, Object, objects.read_namespace),
    Kind("DaemonSet", "apps/v1", "daemonsets", DaemonSet, objects.DaemonSetObject, objects.read_daemon_set,
         namespaced=True),
    Kind("PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", Budget, objects.BudgetObject,
         objects.read_budget, stand_ins.budget, namespaced=True),
    Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", Claim, storage.ClaimObject, storage.read_claim,
         namespaced=True),
    Kind("PersistentVolume", "v1", "persistentvolumes", Volume, storage.VolumeObject, storage.read_volume,
         stand_ins.volume),
    Kind("StorageClass", "storage.k8s.io/v1", "storageclasses", StorageClass, storage.StorageClassObject,
         storage.read_storage_class),
    Kind("CSINode", "storage.k8s.io/v1", "csinodes", AttachLimits, storage.CsiNodeObject, storage.read_attach_limits),
    Kind("Deployment", "apps/v1", "deployments", Deployment, workloads.WorkloadObject, workloads.read_deployment,
         namespaced=True, optional=True),
    Kind("ReplicaSet", "apps/v1", "replicasets", ReplicaSet, workloads.WorkloadObject, workloads.read_replica_set,
         namespaced=True, optional=True),
    Kind("ReplicationController", "v1", "replicationcontrollers", ReplicationController, workloads.ControllerObject,
         workloads.read_replication_controller, namespaced=True, optional=True),
    Kind("StatefulSet", "apps/v1", "statefulsets", StatefulSet, workloads.WorkloadObject, workloads.read_stateful_set,
         namespaced=True, optional=True),
    Kind("Job", "batch/v1", "jobs", Job, workloads.WorkloadObject, workloads.read_job, namespaced=True, optional=True),
    Kind("ResourceQuota", "v1", "resourcequotas", Quota, workloads.QuotaObject, workloads.read_quota,
         namespaced=True, optional=True),
    Kind("HorizontalPodAutoscaler", "autoscaling/v2", "horizontalpodautoscalers", HorizontalAutoscaler,
         horizontal.AutoscalerObject, horizontal.read_autoscaler, namespaced=True, optional=True),
    Kind("ConfigMap", "v1", "configmaps", Priorities, objects.ConfigMapObject, objects.read_priorities,
         stand_ins.priorities, namespaced=True, local=True, optional=True,
         field_selector=f"metadata.name={objects.PRIORITIES_CONFIG_MAP}"),
)
# fmt: on

_BY_NAME = {kind.name: kind for kind in KINDS}


def _ignore(_warning: str) -> None:
    pass


def read(manifest: Mapping[str, Any], warn: Warn = _ignore) -> Any:
    """The value of a manifest, which the API server need not have defaulted.

    `None` for a kind that is not in the table, or an object that does not count, such as a finished pod.
    A malformed one is reported to `warn`, and gives a stand-in that keeps its nodes from being removed.
    """
    kind = _BY_NAME.get(manifest.get("kind", ""))
    return kind.read(_as_json(manifest), warn) if kind else None


def read_template(template: Mapping[str, Any], namespace: str, warn: Warn = _ignore) -> tuple[Shape, Handling]:
    """What the pods made from a template will be like, less their ephemeral claims. ValueError if it is malformed."""
    return pods.template_traits(msgspec.json.decode(_as_json(template), type=PodObject), namespace, warn)


def _as_json(manifest: Mapping[str, Any]) -> bytes:
    return msgspec.json.encode(without_nulls(manifest))


def without_nulls(part: Any) -> Any:
    """To Kubernetes, a YAML key with no value is as good as absent."""
    if isinstance(part, dict):
        return {key: without_nulls(value) for key, value in part.items() if value is not None}
    return [without_nulls(item) for item in part] if isinstance(part, list) else part
