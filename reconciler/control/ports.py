"""What the loop asks of Kubernetes and of the cloud. Calls block, and may come from several threads."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import Literal, Protocol

from msgspec import Struct

from reconciler.model.groups import Group, LaunchFailure
from reconciler.model.lifecycle import Report
from reconciler.model.nodes import Node, Removal
from reconciler.model.pods import Pod


class PortError(Exception):
    """A call failed, and may or may not have taken effect."""


class Refused(PortError):
    """A call certainly did not take effect."""


class Throttled(Refused):
    """The same call may work in a moment."""


class Denied(Refused):
    """A permission is missing. The message names it."""


class Launched(Struct, frozen=True, kw_only=True):
    instances: Sequence[tuple[str, str]]  # Each one's id and type.
    error_code: str = ""  # Why there are fewer than were asked for.
    error_message: str = ""


class Cloud(Protocol):
    def groups(self, names: Collection[str] | None = None) -> list[Group]:
        """Read our groups afresh: those named, or all."""

    def launch(self, group: str, count: int, token: str) -> Launched:
        """Launch up to 100 instances now. Repeating a token repeats the answer, not the launch."""

    def set_desired(self, group: str, desired: int) -> None: ...

    def terminate(self, instance_id: str, *, decrement: bool) -> None:
        """Sent exactly once, whatever the answer."""

    def protect(self, group: str, instance_ids: Sequence[str], *, protected: bool) -> None: ...

    def let_go(self, group: str, instance_id: str) -> None:
        """Complete our termination hook."""

    def report(self, group: str, report: Report) -> None:
        """Tell the guard of a retiring group how its drain stands."""

    def launch_failure(self, group: str, since: float) -> LaunchFailure | None:
        """The group's latest attempt to launch, if that failed and began after `since`."""


class Eviction(StrEnum):
    STARTED = "started"
    GONE = "gone"  # Or replaced by a pod of the same name.
    BLOCKED = "blocked"  # By a budget, for now.


class Event(Struct, frozen=True, kw_only=True):
    subject: Pod | Node | None  # None is the status ConfigMap.
    reason: str
    message: str
    type: Literal["Normal", "Warning"] = "Normal"


class Cluster(Protocol):
    def mark(self, node: Node, removal: Removal | None, *, cordon: bool) -> Node:
        """Record the removal on the node, and return the node as it then is.

        From `Phase.DRAINING` on it is also tainted, taken out of load balancers and, if asked, cordoned. Before
        that, or with `None`, whichever of these a mark added is undone, and Cluster Autoscaler's taints go too.
        Refused if the node is gone, or if its removal or protection is no longer what `node` says.
        """

    def pods_on(self, node_name: str) -> list[Pod]:
        """Its unfinished pods, from the API server and not from a cache."""

    def evict(self, pod: Pod, grace_seconds: int) -> Eviction: ...

    def nominate(self, pod: Pod, node_name: str) -> None:
        """Refused if the pod is gone or bound, or if its nomination is no longer what `pod` says."""

    def record(self, event: Event) -> None: ...

    def publish(self, status: str | None, memory: str) -> None:
        """Write the status ConfigMap, which also carries the planner's memory to the next leader."""

    def recall(self) -> str:
        """The memory last published, or an empty string."""
