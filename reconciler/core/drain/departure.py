"""A marked node, and how far its drain has come."""

from dataclasses import dataclass
from math import inf

from reconciler.core.blockers import evictable, ignores_drains
from reconciler.core.causes import TERMS, Terms
from reconciler.core.fleet import Roster
from reconciler.core.memory import Progress
from reconciler.core.situation import Situation
from reconciler.model.nodes import Node, Phase, Removal
from reconciler.model.pods import Pod

STOP_MARGIN_SECONDS = 30  # Beyond its grace period, a stopping pod is held by a finalizer or a dead kubelet.


@dataclass(frozen=True, slots=True, eq=False)
class Departure:
    roster: Roster
    node: Node
    removal: Removal
    to_evict: list[Pod]
    stopping: list[Pod]
    returned: list[Pod]  # They came in spite of the taint. Evicting them would only bring more.
    progress: Progress

    @property
    def terms(self) -> Terms:
        return TERMS[self.removal.cause]

    @property
    def is_held(self) -> bool:
        """AWS is terminating it already, and waits at our hook."""
        return self.node.instance_id in self.roster.held

    @property
    def still_at(self) -> float:
        """By when its stopping pods must have stopped."""
        seconds = max((pod.handling.grace_seconds + STOP_MARGIN_SECONDS for pod in self.stopping), default=0)
        return self.progress.changed_at + seconds


def track_departures(situation: Situation) -> list[Departure]:
    """Also brings the memory of them up to date."""
    memory = situation.memory
    departures = []
    for roster in situation.fleet:
        held = [node for node in roster.departed if node.instance_id in roster.held and not _is_done(node)]
        departures += [
            _departure(situation, roster, node, node.removal) for node in roster.removing + held if node.removal
        ]
        if any(node.name in memory.drains for node in roster.departed if node not in held):
            memory.lasting.deleted_at = situation.now
    drains = {departure.node.name: departure.progress for departure in departures}
    if memory.drains.keys() - drains.keys():
        memory.review_at = situation.now  # A place in the queue has come free.
    memory.drains = drains
    return departures


def _is_done(node: Node) -> bool:
    return not node.ready or node.removal is None or node.removal.phase is Phase.TERMINATING


def _departure(situation: Situation, roster: Roster, node: Node, removal: Removal) -> Departure:
    tainted_at = inf if removal.phase is Phase.MAKING_ROOM else removal.since
    to_evict: list[Pod] = []
    returned: list[Pod] = []
    for pod in evictable(situation, node):
        (returned if pod.created_at >= tainted_at and ignores_drains(situation, pod) else to_evict).append(pod)
    stopping = [pod for pod in situation.snapshot.pods_on(node.name) if pod.shape.terminating]
    pods, now = (len(to_evict), len(stopping)), situation.now
    known = situation.memory.drains.get(node.name) or Progress(pods=pods, changed_at=now, occupied=False)
    moved = pods != known.pods or removal.phase is Phase.MAKING_ROOM
    progress = Progress(
        pods=pods,
        changed_at=now if moved else known.changed_at,
        occupied=known.occupied or bool(to_evict),
        terminations=known.terminations | ({removal.since} if removal.phase is Phase.TERMINATING else set()),
    )
    return Departure(roster, node, removal, to_evict, stopping, returned, progress)
