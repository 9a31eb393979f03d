"""Gives every node a verdict, and begins to remove those that are underused."""

from typing import NamedTuple

from reconciler.core.causes import TERMS
from reconciler.core.consolidation.sweep import Sweep, unneeded_seconds
from reconciler.core.fleet import Roster
from reconciler.core.limits import Limits
from reconciler.core.memory import NEVER
from reconciler.core.pins import Pins
from reconciler.core.rehearsal import Rehearsal
from reconciler.core.situation import Situation
from reconciler.core.utilization import Utilization
from reconciler.model.groups import Group
from reconciler.model.names import ZONE
from reconciler.model.nodes import Cause, Node, Phase, Removal
from reconciler.model.plan import Hold, Kept, Mark

MAX_REHEARSED_PODS = 200  # In one review. The next begins with the nodes that this one did not reach.
REHEARSAL_STANDS_SECONDS = 300  # While the room stays the same. Labels and volumes can change unseen.
STARTING = Kept(Hold.STARTING, "it is starting")
QUEUED = Kept(Hold.QUEUED, "other nodes are going first")
CONSIDERED = Kept(Hold.QUEUED, "consolidation is choosing which nodes go")
AWAITED = Kept(Hold.AWAITED, "pods that are on their way need its room")


class Candidate(NamedTuple):
    node: Node
    group: Group
    share: float
    empty: bool

    @property
    def zone(self) -> str:
        return self.node.labels.get(ZONE, self.group.zones[0])


def cooldown(situation: Situation) -> Kept | None:
    lasting, settings = situation.lasting, situation.settings
    until, event = max(
        (lasting.scaled_up_at + settings.delay_after_add_seconds, "scale-up"),
        (lasting.deleted_at + settings.delay_after_delete_seconds, "removal"),
        (lasting.drain_failed_at + settings.delay_after_failure_seconds, "failed removal"),
    )
    return Kept(Hold.COOLDOWN, f"the last {event} is too recent", until) if situation.now < until else None


def left_alone(situation: Situation, group: Group) -> Kept | None:
    if not situation.settings.scale_down:
        return Kept(Hold.DISABLED, "scale-down is off")
    if not group.policy.autoscaling:
        return Kept(Hold.DISABLED, "autoscaling is off for its pool")
    why = group.unusable or situation.fleet.rosters[group.name].off_limits
    return Kept(Hold.DISABLED, why) if why else None


class Review:
    def __init__(self, situation: Situation, rehearsal: Rehearsal, paused: Kept | None) -> None:
        self._situation, self._rehearsal = situation, rehearsal
        self._paused = paused or cooldown(situation)
        self.limits = Limits(situation)
        self.utilization = Utilization(situation)
        self._pins, self._sweep = Pins(situation), Sweep(situation, self.limits, rehearsal)
        self.kept: dict[str, Kept] = {}
        self.marks: list[Mark] = []
        self._underused_since: dict[str, float] = {}

    def run(self) -> None:
        situation = self._situation
        due = [candidate for roster in situation.fleet for candidate in self._due(roster)]
        situation.lasting.underused_since = self._underused_since
        self._sweep.take_stock(self.utilization.total)
        known = situation.memory.rehearsed_at
        rehearsed_at = {candidate.node.name: known.get(candidate.node.name, NEVER) for candidate in due}
        # Names break ties, so listing order cannot change the plan.
        due.sort(key=lambda c: (not c.empty, rehearsed_at[c.node.name], c.share, -c.group.usd_per_hour, c.node.name))
        if due:
            self._remove(due, rehearsed_at)
        self._sweep.finish(may_search=not (self._paused or self.marks))
        situation.memory.rehearsed_at = rehearsed_at

    def _due(self, roster: Roster) -> list[Candidate]:
        situation, group = self._situation, roster.group
        self.kept |= dict.fromkeys((node.name for node in roster.starting), STARTING)
        # A node whose kubelet is up but that never finished starting has no pods that it is busy with.
        nodes = roster.ready + [node for node in roster.unready if node.ready]
        if disabled := left_alone(situation, group):
            self.kept |= dict.fromkeys((node.name for node in nodes), disabled)
            return []
        if not nodes:
            return []
        due = []
        usage = self.utilization.of(roster, nodes)
        self._sweep.note(group, nodes, usage)
        for node, share, threshold in zip(nodes, usage.shares, usage.thresholds, strict=True):
            # DaemonSets alone can fill half of a small node, and are no reason to keep it.
            if share >= threshold and not (threshold > 0 and self._is_empty(node)):
                self.kept[node.name] = Kept(Hold.BUSY, f"its pods request {share:.0%} of it")
            elif node.name in self._rehearsal.awaited:
                self.kept[node.name] = AWAITED
            elif kept := self._not_yet(group, node):
                self.kept[node.name] = kept
            else:
                due.append(Candidate(node, group, share, self._is_empty(node)))
        return due

    def _is_empty(self, node: Node) -> bool:
        return all(pod.shape.daemon or pod.shape.terminating for pod in self._situation.snapshot.pods_on(node.name))

    def _not_yet(self, group: Group, node: Node) -> Kept | None:
        situation = self._situation
        since = self._underused_since[node.name] = situation.lasting.underused_since.get(node.name, situation.now)
        if floor := self.limits.floor(group, node.labels.get(ZONE, group.zones[0])):
            return Kept(Hold.MINIMUM_SIZE, floor)
        if kept := self._pins.of(node):
            return kept
        until = since + unneeded_seconds(situation, group)
        if situation.now < until:
            return Kept(Hold.RECENTLY_BUSY, "it has not been underused for long enough", until)
        return self._paused

    def _remove(self, due: list[Candidate], rehearsed_at: dict[str, float]) -> None:
        situation, settings = self._situation, self._situation.settings
        going = [n for _, n in situation.fleet.removals() if n.removal and TERMS[n.removal.cause].voluntary]
        draining = [node for node in going if situation.memory.drains[node.name].occupied]
        removals_left, drains_left = settings.max_removals - len(going), settings.max_drains - len(draining)
        # Their pods come first. A drain that is waiting for a replacement has no room to rehearse with yet.
        unsure = bool(draining and self._rehearsal.drain(draining))
        most_work, stands_since = self._rehearsal.work + MAX_REHEARSED_PODS, self._stands_since()
        for candidate in due:
            node = candidate.node
            known = situation.memory.kept.get(node.name, QUEUED)
            if self._sweep.is_busy or (self._sweep.claims(node) and not candidate.empty):
                self.kept[node.name] = CONSIDERED
            elif known.hold is Hold.FITS_NOWHERE and rehearsed_at[node.name] >= stands_since:
                self.kept[node.name] = known
            elif removals_left <= 0 or unsure or (drains_left <= 0 and not candidate.empty):
                self.kept[node.name] = QUEUED
            elif self._rehearsal.work >= most_work and not candidate.empty:
                self.kept[node.name] = known if known.hold is Hold.FITS_NOWHERE else QUEUED
            elif kept := self._try(candidate):
                self.kept[node.name], rehearsed_at[node.name] = kept, situation.now
            else:
                removals_left -= 1
                drains_left -= not candidate.empty

    def _stands_since(self) -> float:
        """A rehearsal that failed at or after this time would fail again."""
        situation, memory = self._situation, self._situation.memory
        if self._rehearsal.given != memory.rehearsed_given[0]:
            memory.rehearsed_given = self._rehearsal.given, situation.now
        return max(memory.rehearsed_given[1], situation.now - REHEARSAL_STANDS_SECONDS)

    def _try(self, candidate: Candidate) -> Kept | None:
        node = candidate.node
        if floor := self.limits.floor(candidate.group, candidate.zone):
            return Kept(Hold.MINIMUM_SIZE, floor)
        if node.name in self._rehearsal.awaited:
            return AWAITED
        if stranded := self._rehearsal.drain([node], keep_spare=True):
            return Kept(Hold.FITS_NOWHERE, f"{stranded.key} fits on no other node")
        self.limits.remove(candidate.group, candidate.zone)
        why = "it is empty" if candidate.empty else f"its pods request {candidate.share:.0%} of it and fit elsewhere"
        removal = Removal(cause=Cause.UNDERUSED, phase=Phase.DRAINING, since=self._situation.now)
        self.marks.append(Mark(node=node, removal=removal, why=why))
        return None
