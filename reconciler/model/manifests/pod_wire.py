"""The fields of a pod that bear on scheduling and eviction."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Literal

from msgspec import field

from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests.wire import (
    AUTOSCALER,
    DO_NOT_DISRUPT,
    Identity,
    LabelSelector,
    NodeSelector,
    Present,
    Quantities,
    Wire,
)
from reconciler.model.pods import Toleration

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"

SAFE_TO_EVICT = AUTOSCALER + "safe-to-evict"
SAFE_VOLUMES = AUTOSCALER + "safe-to-evict-local-volumes"
EVICT_DAEMON = AUTOSCALER + "enable-ds-eviction"
DAEMON_POD = AUTOSCALER + "daemonset-pod"
SCALE_UP_DELAY = AUTOSCALER + "pod-scale-up-delay"


class Annotations(Wire, frozen=True):
    safe_to_evict: str | None = field(default=None, name=SAFE_TO_EVICT)
    safe_volumes: str = field(default="", name=SAFE_VOLUMES)
    evict_daemon: str | None = field(default=None, name=EVICT_DAEMON)
    daemon_pod: str | None = field(default=None, name=DAEMON_POD)
    scale_up_delay: str = field(default="0s", name=SCALE_UP_DELAY)
    do_not_disrupt: str | None = field(default=None, name=DO_NOT_DISRUPT)
    mirror: str | None = field(default=None, name="kubernetes.io/config.mirror")


class OwnerReference(Wire, frozen=True):
    kind: str
    name: str
    uid: str = ""
    controller: bool = False


class PodMetadata(Identity, frozen=True):
    labels: Mapping[str, str] = {}
    annotations: Annotations = Annotations()
    owner_references: tuple[OwnerReference, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None


class Resources(Wire, frozen=True):
    requests: Quantities = FrozenMap()
    limits: Quantities = FrozenMap()


class Port(Wire, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class ResizePolicy(Wire, frozen=True):
    resource_name: str = ""
    restart_policy: str = "NotRequired"


class Container(Wire, frozen=True):
    name: str = ""
    resources: Resources = field(default_factory=Resources)
    ports: tuple[Port, ...] = ()
    restart_policy: str = ""
    resize_policy: tuple[ResizePolicy, ...] = ()


class EmptyDir(Wire, frozen=True):
    medium: str = ""


class ClaimSource(Wire, frozen=True):
    claim_name: str


class PodVolume(Wire, frozen=True):
    name: str = ""
    projected: Present | None = None
    host_path: Present | None = None
    empty_dir: EmptyDir | None = None
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    aws_elastic_block_store: Present | None = None
    gce_persistent_disk: Present | None = None
    iscsi: Present | None = None
    rbd: Present | None = None
    portworx_volume: Present | None = None

    @property
    def is_inline_disk(self) -> bool:
        """The scheduler checks these for conflicts or against attach limits, with no claim to go by."""
        return any((self.aws_elastic_block_store, self.gce_persistent_disk, self.iscsi, self.rbd, self.portworx_volume))


class NodeAffinity(Wire, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)


class PodAffinityTerm(Wire, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class PodAffinity(Wire, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=_REQUIRED)


class Affinity(Wire, frozen=True):
    node_affinity: NodeAffinity | None = None
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class SpreadConstraint(Wire, frozen=True):
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"] = "DoNotSchedule"
    max_skew: int = 1
    min_domains: int = 1
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"


class PodSpec(Wire, frozen=True):
    node_name: str = ""
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: Quantities | None = None
    resource_claims: tuple[Present, ...] = ()
    volumes: Sequence[PodVolume] = ()
    host_network: bool = False
    node_selector: dict[str, str] | None = None
    affinity: Affinity | None = None
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[SpreadConstraint, ...] = ()
    priority: int | None = None
    priority_class_name: str = ""
    runtime_class_name: str = ""
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[Present, ...] = ()
    termination_grace_period_seconds: int = 30


class Condition(Wire, frozen=True):
    type: str
    status: str = ""
    reason: str = ""


class Granted(Wire, frozen=True):
    requests: Quantities = FrozenMap()


class Terminated(Wire, frozen=True):
    reason: str = ""
    started_at: datetime | None = None
    finished_at: datetime | None = None


class LastState(Wire, frozen=True):
    terminated: Terminated | None = None


class ContainerStatus(Wire, frozen=True):
    name: str = ""
    resources: Granted | None = None
    allocated_resources: Quantities | None = None
    last_state: LastState = LastState()


class PodStatus(Wire, frozen=True):
    phase: str = "Pending"
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class PodObject(Wire, frozen=True):
    """A pod, or a pod template."""

    metadata: PodMetadata = field(default_factory=PodMetadata)
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = PodStatus()


class Recipe(Wire, array_like=True, frozen=True):
    """All that a shape and a handling are made from, and nothing that tells a pod from its siblings."""

    namespace: str
    labels: Mapping[str, str]
    annotations: Annotations
    spec: PodSpec
    daemon: bool = False
    terminating: bool = False
    statuses: tuple[ContainerStatus, ...] = ()
    resize_infeasible: bool = False
