"""What one pass of the planner decided, and the reasons for what it did not do."""

from collections.abc import Mapping
from enum import StrEnum

from msgspec import Struct

from reconciler.model.nodes import Cause, Node, Removal
from reconciler.model.pods import Pod, Shape


class Launch(Struct, frozen=True, kw_only=True):
    group: str
    count: int
    size_before: int
    pods: tuple[Pod, ...] = ()  # The pending pods that it is for.
    purpose: str  # Such as "pending pods" or "the pool's minimum".


class Withdraw(Struct, frozen=True, kw_only=True):
    """Give up the launches that a group has not filled."""

    group: str


class Mark(Struct, frozen=True, kw_only=True):
    """Begin or advance a node's removal, or with `None` release the node."""

    node: Node
    removal: Removal | None
    why: str = ""


class Evict(Struct, frozen=True, kw_only=True):
    pod: Pod
    cause: Cause


class Terminate(Struct, frozen=True, kw_only=True):
    group: str
    instance_id: str
    node: Node | None  # None when it never joined.
    cause: Cause


class LetGo(Struct, frozen=True, kw_only=True):
    """Let an instance past its termination hook."""

    group: str
    instance_id: str


class Nominate(Struct, frozen=True, kw_only=True):
    pod: Pod
    node_name: str  # Empty to withdraw the nomination.


Action = Launch | Withdraw | Mark | Evict | Terminate | LetGo | Nominate


class Obstacle(StrEnum):
    """Why a group's next node would not help a pod."""

    RESOURCES = "resources"
    NODE_AFFINITY = "node-affinity"
    TAINT = "taint"
    HOST_PORT = "host-port"
    SPREAD = "spread"
    POD_AFFINITY = "pod-affinity"
    POD_ANTI_AFFINITY = "pod-anti-affinity"
    VOLUME = "volume"
    UNMODELLED = "unmodelled"
    BACKOFF = "backoff"
    GROUP_LIMIT = "group-limit"
    CLUSTER_LIMIT = "cluster-limit"
    UNUSABLE = "unusable"


class Refusal(Struct, frozen=True):
    obstacle: Obstacle
    detail: str  # Such as "needs 7.2Gi of memory, has 6.9Gi after DaemonSets".


class Unplaced(Struct, frozen=True, kw_only=True):
    """Pending pods that no group can help."""

    shape: Shape
    pods: tuple[Pod, ...]
    refusals: Mapping[str, Refusal]  # By group.


class Hold(StrEnum):
    """Why a node stays."""

    BUSY = "busy"
    RECENTLY_BUSY = "recently-busy"
    STARTING = "starting"
    UNREADY = "unready"
    PROTECTED = "protected"
    MINIMUM_SIZE = "minimum-size"
    NO_CONTROLLER = "no-controller"
    LOCAL_STORAGE = "local-storage"
    SYSTEM_POD = "system-pod"
    NOT_SAFE_TO_EVICT = "not-safe-to-evict"
    RETURNS = "returns"  # A pod tolerates the taint that is to keep it off.
    BUDGET = "budget"
    FITS_NOWHERE = "fits-nowhere"
    UNMODELLED = "unmodelled"
    AWAITED = "awaited"  # Pods that are on their way need its room.
    COOLDOWN = "cooldown"
    DISABLED = "disabled"
    UNHEALTHY_CLUSTER = "unhealthy-cluster"
    STALE_DATA = "stale-data"
    QUEUED = "queued"  # As many nodes as may go at once are going.
    MAKING_ROOM = "making-room"  # Nodes for its pods are on their way.
    HALTED = "halted"  # The node that is to replace it cannot be had.


class Kept(Struct, frozen=True):
    hold: Hold
    detail: str = ""
    until: float | None = None


class NodeCounts(Struct, kw_only=True):
    ready: int = 0
    not_started: int = 0
    being_deleted: int = 0
    unready: int = 0
    resource_unready: int = 0  # Those of `unready` that lack only their GPUs.
    unregistered: int = 0
    long_unregistered: int = 0

    @property
    def registered(self) -> int:
        return self.ready + self.not_started + self.being_deleted + self.unready


class Backoff(Struct, frozen=True, kw_only=True):
    failures: int
    failed_at: float
    until: float
    code: str
    message: str


class Standing(Struct, frozen=True, kw_only=True):
    """How a group, or the whole cluster, is doing."""

    healthy: bool
    counts: NodeCounts
    growing: bool
    candidates: int  # Nodes that only a timer or the queue keeps.
    backoff: Backoff | None = None  # Only while it lasts.


class Setback(Struct, frozen=True, kw_only=True):
    """A launch that this pass found to have failed or timed out."""

    group: str
    backoff: Backoff
    timed_out: bool = False


class Plan(Struct, frozen=True, kw_only=True):
    actions: tuple[Action, ...] = ()
    setbacks: tuple[Setback, ...] = ()
    unplaced: tuple[Unplaced, ...] = ()
    kept: Mapping[str, Kept] = {}  # By node, for every node of our groups that is staying or whose removal waits.
    leaving: Mapping[str, Cause] = {}  # The nodes that have to go, whether or not their turn has come.
    cluster: Standing
    groups: Mapping[str, Standing] = {}
    cooling_down: bool = False
    wake_at: float  # When to plan again if nothing happens.
