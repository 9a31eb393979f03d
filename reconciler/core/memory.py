"""What the planner carries from one pass to the next. A pass replaces fields, and never changes what they hold."""

from collections.abc import Mapping

from msgspec import Struct, field

from reconciler.core.consolidation.state import Consolidating
from reconciler.core.horizontal.tracks import Track
from reconciler.model.groups import NodeTemplate
from reconciler.model.lifecycle import Notice
from reconciler.model.plan import Backoff, Kept, Refusal
from reconciler.model.pods import Pod, Shape

NEVER = 0.0

Cargo = Mapping[Shape, int]
"""The pods meant for one node."""


class Sample(Struct, frozen=True, kw_only=True):
    """What a real node of a group showed."""

    template_version: str
    instance_type: str
    template: NodeTemplate


class Lasting(Struct, kw_only=True):
    """The part that is saved for the next leader. Add fields with defaults; never rename one."""

    scaled_up_at: float = NEVER
    deleted_at: float = NEVER
    drain_failed_at: float = NEVER
    repaired_at: float = NEVER
    backoffs: Mapping[str, Backoff] = {}  # By group.
    unfilled_since: Mapping[str, float] = {}  # By group.
    unjoined_since: Mapping[str, float] = {}  # By instance.
    underused_since: Mapping[str, float] = {}  # By node.
    samples: Mapping[str, Sample] = {}  # By group.
    boot_seconds: Mapping[str, float] = {}  # By group.
    notices: Mapping[str, Notice] = {}  # By instance.
    avoided_until: Mapping[str, float] = {}  # By group.


class Bookings(Struct, frozen=True, kw_only=True):
    """Where the last pass put pods, so that the next one finds the same packing."""

    by_node: Mapping[str, Cargo] = {}  # With pods of those shapes that are already there.
    by_group: Mapping[str, list[tuple[str, Cargo]]] = {}  # The zone and cargo of each node yet to register.
    starting: frozenset[str] = frozenset()  # Nodes that have had their pick of `by_group`.


class Progress(Struct, frozen=True, kw_only=True):
    """Of one drain."""

    pods: tuple[int, int]  # Yet to evict, and stopping.
    changed_at: float
    occupied: bool  # Whether it ever had pods to evict.
    terminations: frozenset[float] = frozenset()  # When each attempt began.


class Memory(Struct, kw_only=True):
    lasting: Lasting = field(default_factory=Lasting)
    bookings: Bookings = Bookings()
    seats: Mapping[str, str] = {}  # The node that each pod is steered to, by its uid.
    past_seats: frozenset[tuple[str, str]] = frozenset()  # Every uid and node, since a nomination can outlive its seat.
    tracks: Mapping[str, Track] = {}  # By HorizontalPodAutoscaler.
    launched_at: Mapping[str, float] = {}  # By instance that is booting.

    # By workload: the replicas missing, when some first were, and when that number last changed.
    shortfalls: Mapping[str, tuple[int, float, float]] = {}
    withheld_given: object = None  # What stood when the last purchase for unproven replicas came to nothing.

    # Pods that no group can help are not looked at again while the groups offer the same.
    hopeless: Mapping[Shape, Mapping[str, Refusal]] = {}
    hopeless_given: object = None
    hopeless_version: int = 0  # Of the snapshot. Obstacles that other pods can lift stand only until it moves.

    drains: Mapping[str, Progress] = {}
    last_wave: frozenset[Shape] = frozenset()
    wave_at: float = NEVER
    next_wave_at: float = NEVER
    next_step_at: float = NEVER  # When a drain's next timer runs out.
    surplus_since: Mapping[str, float] = {}  # By group.
    blocked: Mapping[str, Kept] = {}  # By node that has to go, and cannot.

    consolidating: Consolidating = Consolidating()

    review_at: float = NEVER
    kept: Mapping[str, Kept] = {}
    candidates: Mapping[str, int] = {}  # By group.
    rehearsed_at: Mapping[str, float] = {}  # By node whose pods did not fit elsewhere.
    rehearsed_given: tuple[object, float] = (None, NEVER)  # The cluster's room, and since when it has been so.
    pins: Mapping[str, tuple[tuple[Pod, ...], Kept | None]] = {}  # By node: its pods, and which of them keeps it.
    pins_given: object = None
