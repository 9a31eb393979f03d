"""One pass of the planner, kept open for questions."""

from collections.abc import Iterable
from dataclasses import dataclass

from msgspec import Struct

from reconciler.core.demand import Demand, gather
from reconciler.core.fleet import Roster, survey
from reconciler.core.memory import Memory
from reconciler.core.planner import plan
from reconciler.core.rehearsal import Rehearsal
from reconciler.core.scale_up import Growth
from reconciler.core.setbacks import track_launches
from reconciler.core.situation import Situation
from reconciler.core.state import Snapshot
from reconciler.model.names import CPU, MEMORY
from reconciler.model.nodes import Node
from reconciler.model.plan import Backoff, Hold, Kept, Plan
from reconciler.model.settings import Settings


class Answer(Struct, frozen=True, kw_only=True, rename="camel"):
    """Times are in seconds since the epoch."""


class Rest(Answer, frozen=True, kw_only=True):
    """A group's back-off."""

    group: str
    code: str
    message: str
    failures: int
    retry_at: float

    @classmethod
    def of(cls, group: str, backoff: Backoff) -> "Rest":
        return cls(
            group=group, code=backoff.code, message=backoff.message, failures=backoff.failures, retry_at=backoff.until
        )


class Use(Answer, frozen=True, kw_only=True):
    """The share of what is allocatable that pods request."""

    cpu: float
    memory: float


@dataclass(frozen=True, slots=True)
class Sight:
    situation: Situation
    plan: Plan
    demand: Demand

    def nodes_of(self, roster: Roster) -> list[Node]:
        return [*roster.ready, *roster.starting, *roster.unready, *roster.removing]

    def use_of(self, nodes: Iterable[Node]) -> Use | None:
        table = self.situation.snapshot.table
        rows = [table.rows[node.name] for node in nodes]
        if not rows:
            return None
        cpu, memory = (table.requested[r][rows].sum() / max(table.allocatable[r][rows].sum(), 1) for r in (CPU, MEMORY))
        return Use(cpu=round(float(cpu), 4), memory=round(float(memory), 4))

    def rehearsal(self) -> Rehearsal:
        return Rehearsal(self.situation, self.demand, Growth())


def look(snapshot: Snapshot, memory: Memory, settings: Settings, now: float) -> Sight:
    decided, memory = plan(snapshot, memory, settings, now)
    situation = Situation(snapshot, survey(snapshot, memory.lasting, settings, now), memory, settings, now)
    track_launches(situation)
    return Sight(situation, decided, gather(situation))


def misfit(rehearsal: Rehearsal, node: Node) -> Kept | None:
    """The planner asks this only of a node whose turn has come. A person wants to know beforehand."""
    stranded = rehearsal.drain([node], keep_spare=True)
    return Kept(Hold.FITS_NOWHERE, f"{stranded.key} fits on no other node") if stranded else None
