"""What every step of one pass works from."""

from dataclasses import dataclass
from typing import TypeVar

from msgspec.structs import replace

from reconciler.core.fleet import Fleet
from reconciler.core.memory import Lasting, Memory
from reconciler.core.state import Snapshot
from reconciler.core.vertical.rulebook import Outlook, as_admitted
from reconciler.model.groups import Group
from reconciler.model.objects import DaemonSet
from reconciler.model.plan import Backoff
from reconciler.model.pods import Handling, Owner, Pod, Shape
from reconciler.model.settings import Settings

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Situation:
    snapshot: Snapshot
    fleet: Fleet
    memory: Memory  # This pass's own copy, which becomes the new memory.
    settings: Settings
    now: float

    @property
    def lasting(self) -> Lasting:
        return self.memory.lasting

    def backoff(self, group: Group) -> Backoff | None:
        backoff = self.lasting.backoffs.get(group.name)
        return backoff if backoff and self.now < backoff.until else None

    def successor(self, pod: Pod) -> Shape:
        """The shape of the pod that will replace this one."""
        shape = replace(pod.shape, terminating=False) if pod.shape.terminating else pod.shape
        return as_admitted(self.snapshot.all(Outlook), shape, pod.owner, pod.sizing)

    def daemon_pod(self, daemon_set: DaemonSet) -> Shape:
        """The shape of the pod that it will put on a new node."""
        if not (outlooks := self.snapshot.all(Outlook)):
            return daemon_set.shape
        owner = Owner("DaemonSet", daemon_set.key.partition("/")[2], "")
        return as_admitted(outlooks, daemon_set.shape, owner, daemon_set.sizing)

    def is_expendable(self, shape: Shape) -> bool:
        return shape.priority < self.settings.expendable_below_priority

    def buys_for(self, shape: Shape, handling: Handling) -> bool:
        ignored = shape.daemon or shape.terminating or handling.gated or self.is_expendable(shape)
        return not ignored and handling.scheduler in self.settings.schedulers

    def delay_seconds(self, handling: Handling) -> float:
        """How old a pod must be before it is bought for."""
        return max(self.settings.new_pod_delay_seconds, handling.scale_up_delay_seconds)


def overridden(default: T, by_group: T | None) -> T:
    return default if by_group is None else by_group
