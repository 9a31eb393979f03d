"""How the loop tells others what it planned and did."""

from typing import Protocol

from msgspec import Struct, field

from reconciler.control.ports import PortError
from reconciler.core.memory import Lasting
from reconciler.core.state import Snapshot
from reconciler.model.plan import Action, Plan


class Pass(Struct, frozen=True, kw_only=True):
    """One run of the planner. The snapshot is valid only during the call that carries it."""

    snapshot: Snapshot
    plan: Plan
    now: float
    took_seconds: float
    lasting: Lasting = field(default_factory=Lasting)


class Outcome(Struct, frozen=True, kw_only=True):
    """An action that was carried out, or that failed. A `Launch` counts only the nodes that AWS accepted."""

    action: Action
    now: float
    error: PortError | None = None


class Observer(Protocol):
    """Called on the loop's thread, perhaps many times a second, so it must not block."""

    def planned(self, run: Pass) -> None: ...

    def acted(self, outcome: Outcome) -> None: ...
