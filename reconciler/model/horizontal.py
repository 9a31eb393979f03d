"""Horizontal Pod Autoscalers, and the spare room that a pool keeps for what they do without warning."""

from typing import Literal

from msgspec import Struct

from reconciler.model.frozen import FrozenMap

LOOK_AHEAD = "tidepool.io/look-ahead"
SCALABLE_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "ReplicationController")
SYNC_SECONDS = 15

Source = Literal["Resource", "ContainerResource", "Pods", "Object", "External"]
TargetType = Literal["Utilization", "AverageValue", "Value"]
Selection = Literal["Max", "Min", "Disabled"]


class Metric(Struct, frozen=True, kw_only=True):
    source: Source
    name: str
    container: str = ""
    target_type: TargetType
    target: int  # A percentage for Utilization. Otherwise in thousandths, as is every value of a metric.

    @property
    def per_pod(self) -> bool:
        return self.source not in ("Object", "External")

    @property
    def is_resource(self) -> bool:
        return self.source in ("Resource", "ContainerResource")


class RatePolicy(Struct, frozen=True):
    type: Literal["Pods", "Percent"]
    value: int
    period_seconds: int


class Rules(Struct, frozen=True, kw_only=True):
    """For one direction."""

    policies: tuple[RatePolicy, ...]
    select: Selection = "Max"
    window_seconds: int | None = None  # `None` leaves it to the controller manager.
    tolerance: float = 0.1


class Behavior(Struct, frozen=True):
    up: Rules = Rules(policies=(RatePolicy("Pods", 4, 15), RatePolicy("Percent", 100, 15)), window_seconds=0)
    down: Rules = Rules(policies=(RatePolicy("Percent", 100, 15),))


class HorizontalAutoscaler(Struct, frozen=True, kw_only=True):
    key: str
    workload: str  # Kind/namespace/name
    min_replicas: int = 1
    max_replicas: int
    metrics: tuple[Metric, ...]
    behavior: Behavior | None = None
    look_ahead: bool = True

    current_replicas: int = 0  # As its last sync found them.
    desired_replicas: int = 0  # As it left them.
    readings: tuple[int | None, ...] = ()  # Of each metric, in its target's unit. `None` for one that failed.


class Headroom(Struct, frozen=True, kw_only=True):
    """Either so many pods of one size, or a percentage of the pods that the pool runs."""

    pods: int = 0
    size: FrozenMap[int] = FrozenMap()
    percent: int = 0
