"""Takes each marked node a step further: room first, taint, look again, evict, terminate."""

from dataclasses import dataclass, field

from msgspec.structs import replace

from reconciler.core.blockers import blockers, evictable, spent_budget
from reconciler.core.causes import TERMS
from reconciler.core.demand import bulk, needing_room, successor
from reconciler.core.fleet import Roster
from reconciler.core.memory import Progress
from reconciler.core.rehearsal import Rehearsal
from reconciler.core.scale_up import Growth
from reconciler.core.situation import Situation, overridden
from reconciler.model.nodes import Cause, Node, Phase, Removal
from reconciler.model.plan import Action, Evict, Hold, Kept, Mark, Terminate
from reconciler.model.pods import Pod

READ_LAG_SECONDS = 20  # How long AWS may describe a group as it was before a write.
MAX_TERMINATIONS = 3
STOP_MARGIN_SECONDS = 30  # Beyond its grace period, a stopping pod is held by a finalizer or a dead kubelet.
DAEMON_EVICTION_SECONDS = 5
WAVE_GAP_SECONDS = 1
SECONDS_TO_REPLACE_A_POD = 1 / 20  # The controller manager's default rate limit.


@dataclass(slots=True)
class Drains:
    situation: Situation
    growth: Growth
    rehearsal: Rehearsal
    paused: Kept | None  # Why only removals that cannot wait may go on.
    actions: list[Action] = field(default_factory=list)
    waits: dict[str, Kept] = field(default_factory=dict)

    def advance(self) -> None:
        memory, removals = self.situation.memory, list(self.situation.fleet.removals())
        if memory.drains.keys() - {node.name for _, node in removals}:
            memory.review_at = self.situation.now  # A place in the queue has come free.
        for roster in self.situation.fleet:
            if any(node.name in memory.drains for node in roster.departed):
                memory.lasting.deleted_at = self.situation.now
        memory.drains = {node.name: self._progress(node) for _, node in removals}
        evicting = [node for roster, node in removals if self._step(roster, node, _removal(node))]
        self._evict([node for node in evicting if not TERMS[_removal(node).cause].room_first], in_waves=False)
        self._next_wave([node for node in evicting if TERMS[_removal(node).cause].room_first])

    def _step(self, roster: Roster, node: Node, removal: Removal) -> bool:
        """Return whether its pods are now to be evicted."""
        terms, now = TERMS[removal.cause], self.situation.now
        if removal.phase is Phase.TERMINATING:
            if now >= removal.since + READ_LAG_SECONDS and not (self.paused and self.paused.hold is Hold.STALE_DATA):
                self._terminate_again(roster, node, removal)
        elif obstacle := self._obstacle(node, removal):
            self._hold(node, obstacle)
        elif removal.phase is Phase.MAKING_ROOM:
            if not terms.room_first or self._has_room(node, removal):
                self.actions.append(Mark(node=node, removal=replace(removal, phase=Phase.DRAINING, since=now)))
        elif terms.room_first and now < removal.since + self.situation.settings.delay_after_taint_seconds:
            pass  # Pods that the scheduler had already chosen this node for are still binding.
        elif evictable(self.situation, node):
            return True
        elif self._has_emptied(node, removal):
            self._terminate(roster, node, removal)
        return False

    def _obstacle(self, node: Node, removal: Removal) -> Kept | None:
        terms = TERMS[removal.cause]
        if self.paused and terms.room_first:
            return self.paused
        return next((kept for kept in blockers(self.situation, node) if kept.hold in terms.kept_by), None)

    def _hold(self, node: Node, kept: Kept) -> None:
        """Wait, or give up if the node need not go. Stale data passes, and proves nothing either way."""
        self.waits[node.name] = kept
        if TERMS[_removal(node).cause].voluntary and kept.hold is not Hold.STALE_DATA:
            self._give_up(node, kept.detail)

    def _give_up(self, node: Node, why: str) -> None:
        self.situation.lasting.drain_failed_at = self.situation.now
        self.actions.append(Mark(node=node, removal=None, why=why))

    def _has_room(self, node: Node, removal: Removal) -> bool:
        if TERMS[removal.cause].voluntary:
            return not any(roster.expected or roster.starting for roster in self.situation.fleet)
        for pod in needing_room(self.situation, node):
            if successor(pod) in self.growth.waiting:
                self.waits[node.name] = Kept(Hold.FITS_NOWHERE, f"no Ready node has room for {pod.key} yet")
                return False
        return True

    def _next_wave(self, nodes: list[Node]) -> None:
        """Look again, then evict the largest pods: small ones would take the room that large ones need."""
        situation = self.situation
        if not nodes or situation.now < situation.memory.next_wave_at:
            return
        voluntary = [node for node in nodes if TERMS[_removal(node).cause].voluntary]
        ordered = [node for node in nodes if node not in voluntary and self._has_room(node, _removal(node))]
        if unsettled := next((p for p in situation.snapshot.pending.values() if self._is_replacement(p)), None):
            for node in voluntary:
                self._wait(node, Kept(Hold.FITS_NOWHERE, f"{unsettled.key} has not found a node"))
            voluntary = []
        while voluntary and (stranded := self.rehearsal.drain(voluntary)):
            node = next(node for node in voluntary if node.name == stranded.node_name)
            voluntary.remove(node)
            self._hold(node, Kept(Hold.FITS_NOWHERE, f"{stranded.key} no longer fits on another node"))
        self._evict(voluntary + ordered, in_waves=True)

    def _is_replacement(self, pod: Pod) -> bool:
        evicted_at = self.situation.memory.wave_at
        return pod.shape in self.situation.memory.last_wave and pod.created_at >= evicted_at - WAVE_GAP_SECONDS

    def _evict(self, nodes: list[Node], *, in_waves: bool) -> None:
        situation = self.situation
        pods = [(pod, node) for node in nodes for pod in evictable(situation, node)]
        taken: dict[str, int] = {}
        wave: list[Evict] = []
        blocked: dict[str, Kept] = {}
        for pod, node in sorted(pods, key=lambda pair: (-bulk(pair[0].shape), pair[0].key)):
            if in_waves and wave and bulk(pod.shape) < bulk(wave[0].pod.shape) / 2:
                break
            if kept := spent_budget(situation, pod, taken):
                blocked.setdefault(node.name, kept)
            else:
                wave.append(Evict(pod=pod, cause=_removal(node).cause))
        evicting_from = {evict.pod.node_name for evict in wave}
        for node in nodes:
            if node.name in blocked and node.name not in evicting_from:
                self._wait(node, blocked[node.name])
            elif node.name in evicting_from and self._is_overdue(node):
                self._wait(node, Kept(Hold.BUDGET, "its pods' evictions keep failing"))
        released = {action.node.name for action in self.actions if isinstance(action, Mark) and not action.removal}
        self.actions += [evict for evict in wave if evict.pod.node_name not in released]
        if in_waves:
            memory = situation.memory
            memory.next_wave_at = situation.now + WAVE_GAP_SECONDS + len(wave) * SECONDS_TO_REPLACE_A_POD
            if wave:
                memory.last_wave, memory.wave_at = frozenset(evict.pod.shape for evict in wave), situation.now

    def _wait(self, node: Node, kept: Kept) -> None:
        self.waits[node.name] = kept
        if self._is_overdue(node):
            self._hold(node, kept)

    def _is_overdue(self, node: Node) -> bool:
        """Pods that are stopping hold their budget, so the clock runs only once every drain stands still."""
        situation = self.situation
        moved_at = max(self._stopped_at(other) for _, other in situation.fleet.removals() if self._shares(node, other))
        return situation.now >= moved_at + situation.settings.eviction_seconds

    def _shares(self, node: Node, other: Node) -> bool:
        return other is node or TERMS[_removal(other).cause].voluntary

    def _stopped_at(self, node: Node) -> float:
        """By when the node's stopping pods must have stopped."""
        stopping = [pod for pod in self.situation.snapshot.pods_on(node.name) if pod.shape.terminating]
        grace_seconds = max((pod.handling.grace_seconds + STOP_MARGIN_SECONDS for pod in stopping), default=0)
        return self.situation.memory.drains[node.name].changed_at + grace_seconds

    def _has_emptied(self, node: Node, removal: Removal) -> bool:
        """DaemonSet pods go last, since the others may need them to stop cleanly."""
        situation, progress = self.situation, self.situation.memory.drains[node.name]
        pods = situation.snapshot.pods_on(node.name)
        if any(pod.shape.terminating for pod in pods) and situation.now < self._stopped_at(node):
            return False
        settings = situation.settings
        usual = settings.evict_daemons_from_occupied if progress.occupied else settings.evict_daemons_from_empty
        daemons = [
            pod
            for pod in pods
            if pod.shape.daemon and not pod.shape.terminating and overridden(usual, pod.handling.evict_daemon)
            if pod.created_at < removal.since - 1  # Not the one that its controller has just put back.
        ]
        began_at = max(progress.changed_at, removal.since + settings.delay_after_taint_seconds)
        if daemons and situation.now < began_at + DAEMON_EVICTION_SECONDS:
            self.actions += [Evict(pod=pod, cause=removal.cause) for pod in daemons]
            return False
        return True

    def _terminate(self, roster: Roster, node: Node, removal: Removal) -> None:
        group = roster.group.name
        self.actions.append(Terminate(group=group, instance_id=node.instance_id, node=node, cause=removal.cause))

    def _terminate_again(self, roster: Roster, node: Node, removal: Removal) -> None:
        """Reads have had time to catch up, and the instance still runs."""
        terms = TERMS[removal.cause]
        if terms.voluntary and len(self.situation.memory.drains[node.name].terminations) >= MAX_TERMINATIONS:
            self._give_up(node, "AWS did not terminate its instance")
        elif removal.cause is Cause.DEAD and node.ready:
            self._give_up(node, "it has recovered")
        elif terms.drains and evictable(self.situation, node):
            self.actions.append(Mark(node=node, removal=replace(removal, phase=Phase.DRAINING)))
        else:
            self._terminate(roster, node, removal)

    def _progress(self, node: Node) -> Progress:
        situation, removal = self.situation, _removal(node)
        stopping = sum(pod.shape.terminating for pod in situation.snapshot.pods_on(node.name))
        pods = len(evictable(situation, node)), stopping
        known = situation.memory.drains.get(node.name) or Progress(pods=pods, changed_at=situation.now, occupied=False)
        moved = pods != known.pods or removal.phase is Phase.MAKING_ROOM
        attempts = {removal.since} if removal.phase is Phase.TERMINATING else set()
        return Progress(
            pods=pods,
            changed_at=situation.now if moved else known.changed_at,
            occupied=known.occupied or pods[0] > 0,
            terminations=known.terminations | attempts,
        )


def _removal(node: Node) -> Removal:
    assert node.removal
    return node.removal
