"""VerticalPodAutoscalers, and what else vertical scaling reads and writes."""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from reconciler.model.frozen import FrozenMap
from reconciler.model.vertical_sizing import SCALED

GROUP = "autoscaling.k8s.io"
API_VERSION = f"{GROUP}/v1"

WEBHOOK = "tidepool-webhook"  # Its configuration, Service, Secret and Lease.
WEBHOOK_PORT = 8443
UPSTREAM_LEASE = "vpa-admission-controller"  # In kube-system.
OWN_LABEL = ("app.kubernetes.io/name", "tidepool")


class Mode(StrEnum):
    OFF = "Off"
    INITIAL = "Initial"
    RECREATE = "Recreate"
    AUTO = "Auto"
    IN_PLACE_OR_RECREATE = "InPlaceOrRecreate"
    IN_PLACE = "InPlace"

    @property
    def resizes(self) -> bool:
        return self in (Mode.AUTO, Mode.IN_PLACE_OR_RECREATE, Mode.IN_PLACE)

    @property
    def evicts(self) -> bool:
        return self in (Mode.AUTO, Mode.IN_PLACE_OR_RECREATE, Mode.RECREATE)


class Topic(StrEnum):
    """The types of a VPA's conditions. The first four are upstream's."""

    PROVIDED = "RecommendationProvided"
    NO_PODS = "NoPodsMatched"
    LOW_CONFIDENCE = "LowConfidence"
    UNSUPPORTED = "ConfigUnsupported"
    CAPPED = "CappedByNodePools"
    LEFT_TO_HPA = "ResourceLeftToHPA"
    SUPERSEDED = "Superseded"
    HELD = "UpdatesHeld"
    STOPPED = "EvictionsStopped"


class Condition(Struct, frozen=True, gc=False):
    type: str
    reason: str = ""
    message: str = ""
    holds: bool = True
    since: float = 0.0


class Range(Struct, frozen=True, gc=False):
    """For one resource of one container. With no target, the resource is left as it is."""

    lower: int = 0
    target: int = 0
    upper: int = 0  # Zero is no bound.
    uncapped: int = 0


class Status(Struct, frozen=True, gc=False):
    recommendation: Mapping[str, Mapping[str, Range]] = {}  # By container, then resource.
    conditions: tuple[Condition, ...] = ()

    def condition(self, topic: Topic) -> Condition | None:
        return next((one for one in self.conditions if one.type == topic and one.holds), None)


class ContainerPolicy(Struct, frozen=True, kw_only=True, cache_hash=True):
    resources: tuple[str, ...] = SCALED  # None of them, in mode Off.
    min_allowed: FrozenMap[int] = FrozenMap()
    max_allowed: FrozenMap[int] = FrozenMap()
    requests_only: bool = False


DEFAULT_POLICY = ContainerPolicy()


class EvictionRule(Struct, frozen=True):
    """Evict only if one of these resources moves this way."""

    resources: tuple[str, ...]
    upwards: bool


class Vpa(Struct, frozen=True, kw_only=True, gc=False):
    key: str
    target: str  # Kind/namespace/name
    created_at: float = 0.0
    mode: Mode = Mode.RECREATE
    min_replicas: int = 2
    eviction_rules: tuple[EvictionRule, ...] = ()
    policies: Mapping[str, ContainerPolicy] = {}  # By container, or "*".
    ours: bool = True  # False if it names another recommender, which then owns its status.
    problem: str = ""  # Why its spec cannot be followed.
    status: Status = Status()

    def policy(self, container: str) -> ContainerPolicy:
        return self.policies.get(container) or self.policies.get("*", DEFAULT_POLICY)


class Bounds(Struct, frozen=True, kw_only=True):
    """One item of a LimitRange."""

    per_pod: bool
    least: Mapping[str, int] = {}
    most: Mapping[str, int] = {}
    ratio_milli: Mapping[str, int] = {}  # The most that a limit may be, in thousandths of its request.


class LimitRange(Struct, frozen=True, kw_only=True):
    key: str
    bounds: tuple[Bounds, ...]


class ContainerUsage(Struct, frozen=True, gc=False):
    name: str
    millicores: int
    memory_bytes: int


class Usage(Struct, frozen=True, gc=False):
    """One pod's entry in the metrics API."""

    key: str
    at: float
    containers: tuple[ContainerUsage, ...]


class SavedHistogram(Struct, frozen=True, kw_only=True):
    reference: float = 0.0  # When a new sample would have had its plain weight.
    total_weight: float = 0.0
    buckets: Sequence[int] = ()
    weights: Sequence[int] = ()  # Of those buckets, in proportion only.


class Checkpoint(Struct, frozen=True, kw_only=True):
    key: str
    vpa: str  # Its key.
    container: str
    saved_at: float = 0.0
    first_sample_at: float = 0.0
    last_sample_at: float = 0.0
    samples: int = 0
    cpu: SavedHistogram = SavedHistogram()
    memory: SavedHistogram = SavedHistogram()
