"""What really happened, whatever the reconciler believes."""

from dataclasses import dataclass, field
from enum import StrEnum

from msgspec import Struct

from reconciler.control.ports import Event
from reconciler.model.pods import Pod


class Ending(StrEnum):
    TERMINATED = "terminated"  # By the reconciler, by its id.
    SURPLUS = "surplus"  # By its group, to come down to its desired capacity.
    RECLAIMED = "reclaimed"
    OUTSIDE = "outside"  # By somebody else, through its group.


class Machine(Struct, kw_only=True):
    """An instance's whole life."""

    id: str
    node_name: str  # Whether or not it ever joins.
    group: str
    instance_type: str
    usd_per_hour: float
    launched_at: float
    ended_at: float | None = None
    ending: Ending | None = None


class Loss(Struct, frozen=True, kw_only=True):
    """A pod that was on a working node when its instance went."""

    at: float
    pod: Pod
    ending: Ending


class Breach(Struct, frozen=True, kw_only=True):
    """A loss that left a PodDisruptionBudget with too few healthy pods."""

    at: float
    budget: str
    ending: Ending


@dataclass(slots=True)
class Ledger:
    """DaemonSet pods are left out of every list of pods: they live and die with their nodes."""

    machines: dict[str, Machine] = field(default_factory=dict)
    launches: list[Machine] = field(default_factory=list)  # Every machine that was not there at the start.
    terminations: list[Machine] = field(default_factory=list)
    evicted: list[Pod] = field(default_factory=list)
    preempted: list[Pod] = field(default_factory=list)
    lost: list[Loss] = field(default_factory=list)  # Never asked to stop.
    cut_short: list[Loss] = field(default_factory=list)  # Asked to stop, and still within their grace period.
    breaches: list[Breach] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
