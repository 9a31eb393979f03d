"""Nodes, and the state of a removal, which lives on the node so that a successor can resume it."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct


class Taint(Struct, frozen=True):
    key: str
    value: str = ""
    effect: str = "NoSchedule"

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Cause(StrEnum):
    """Why a node goes."""

    UNDERUSED = "underused"
    CONSOLIDATION = "consolidation"
    ROLLOUT = "rollout"
    REQUESTED = "requested"
    RESIZED = "resized"
    RETIRED = "retired"
    MAINTENANCE = "maintenance"
    FORCED = "forced"
    INTERRUPTED = "interrupted"
    SHRUNK = "shrunk"
    DEAD = "dead"
    NEVER_JOINED = "never-joined"


class Phase(StrEnum):
    MAKING_ROOM = "making-room"  # Not yet tainted.
    DRAINING = "draining"
    TERMINATING = "terminating"  # Written before AWS is called, so that nobody calls twice.


class Removal(Struct, frozen=True, kw_only=True, omit_defaults=True):
    cause: Cause
    phase: Phase
    since: float  # When this phase began. Like every time in the model, in seconds since the epoch.
    group_size: int = 0  # Of a rollout: how many nodes its group is to have without this one.


class Node(Struct, frozen=True, kw_only=True):
    name: str
    version: int = 0  # Its resourceVersion.
    instance_id: str = ""  # Empty unless its providerID names an EC2 instance.
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    allocatable: Mapping[str, int] = {}
    created_at: float = 0.0
    ready: bool = True
    ready_changed_at: float = 0.0
    cordoned: bool = False
    protected: bool = False  # Annotated scale-down-disabled or do-not-disrupt.
    removal: Removal | None = None
    malformed: str = ""  # What could not be read. Such a node is left alone.

    @property
    def key(self) -> str:
        return self.name
