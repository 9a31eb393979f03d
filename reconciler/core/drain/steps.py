"""Takes each marked node a step further."""

from math import inf

from msgspec.structs import replace

from reconciler.core.blockers import obstacle
from reconciler.core.drain import waves
from reconciler.core.drain.departure import Departure, track_departures
from reconciler.core.drain.room import lack_of_room
from reconciler.core.rehearsal import Rehearsal
from reconciler.core.scale_up import Growth
from reconciler.core.situation import Situation, overridden
from reconciler.model.nodes import Cause, Phase
from reconciler.model.plan import Action, Evict, Hold, Kept, LetGo, Mark, Terminate

READ_LAG_SECONDS = 20  # How long AWS may describe a group as it was before a write.
MAX_TERMINATIONS = 3
DAEMON_EVICTION_SECONDS = 5
BOOT_SECONDS = 180  # Nodes that are still on their way after this long are somebody else's.


class Drains:
    def __init__(self, situation: Situation, growth: Growth, rehearsal: Rehearsal, paused: Kept | None) -> None:
        """`paused` says why only removals that cannot wait may go on."""
        self._situation, self._growth, self._rehearsal, self._paused = situation, growth, rehearsal, paused
        self._departures: list[Departure] = []
        self._evicting: list[Departure] = []
        self._hoping: list[Departure] = []  # They need not go, and are not yet tainted.
        self.actions: list[Action] = []
        self.waits: dict[str, Kept] = {}

    def advance(self) -> None:
        self._situation.memory.next_step_at = inf
        self._departures = track_departures(self._situation)
        steps = {Phase.MAKING_ROOM: self._make_room, Phase.DRAINING: self._drain, Phase.TERMINATING: self._confirm}
        for departure in self._departures:
            steps[departure.removal.phase](departure)
        if self._evicting or self._hoping:
            self._look_again()
            self._taint_together()
            self._evict()

    # Room first

    def _make_room(self, departure: Departure) -> None:
        """A node that has to go is tainted even while a pod keeps it, or more such pods could land on it."""
        kept = self._obstacle(departure)
        if kept and (departure.terms.voluntary or kept is self._paused or kept.hold is Hold.PROTECTED):
            self._hold(departure, kept)
        elif departure.terms.voluntary:
            self._hoping.append(departure)
        elif lack := lack_of_room(self._situation, self._growth, departure):
            self._hold(departure, kept or lack)
        else:
            self._taint(departure)

    def _taint_together(self) -> None:
        """Once the nodes bought for them are Ready, so that no pod moves from one of these nodes to another."""
        if not self._hoping:
            return
        since = max(departure.removal.since for departure in self._hoping)
        coming = any(roster.coming for roster in self._situation.fleet)
        kept = Kept(Hold.MAKING_ROOM, "the nodes that are to take its pods are not Ready yet")
        if not coming or self._has_come(since + BOOT_SECONDS):
            stranded = self._rehearsal.drain([departure.node for departure in self._hoping])
            if not stranded:
                for departure in self._hoping:
                    self._taint(departure)
                return
            if not coming or self._has_come(since + self._situation.settings.provision_seconds):
                kept = Kept(Hold.FITS_NOWHERE, f"{stranded.key} fits on no other node")
        for departure in self._hoping:
            self._hold(departure, kept)

    def _taint(self, departure: Departure) -> None:
        removal = replace(departure.removal, phase=Phase.DRAINING, since=self._situation.now)
        self.actions.append(Mark(node=departure.node, removal=removal))

    # Look again, and evict

    def _drain(self, departure: Departure) -> None:
        # Until then, pods that the scheduler had already chosen this node for are still binding.
        bound_at = departure.removal.since + self._situation.settings.delay_after_taint_seconds
        if kept := self._obstacle(departure):
            self._hold(departure, kept)
        elif departure.terms.room_first and not self._has_come(bound_at):
            pass
        elif departure.to_evict:
            self._evicting.append(departure)
        elif departure.returned:
            self._hold(departure, Kept(Hold.RETURNS, f"{departure.returned[0].key} tolerates the taint, and came back"))
        elif self._has_come(bound_at) and self._has_emptied(departure, bound_at):
            self._terminate(departure)

    def _look_again(self) -> None:
        """Leave in `_evicting` the nodes whose pods still have room."""
        voluntary = [departure for departure in self._evicting if departure.terms.voluntary]
        self._evicting = [each for each in self._evicting if not each.terms.voluntary and self._has_room(each)]
        if not self._has_come(self._situation.memory.next_wave_at):
            self._evicting = [departure for departure in self._evicting if not departure.terms.room_first]
            if self._hoping:  # Their pods come first.
                self._rehearsal.drain([departure.node for departure in voluntary])
        elif voluntary and (pod := waves.unsettled(self._situation)):
            for departure in voluntary:
                self._wait(departure, Kept(Hold.FITS_NOWHERE, f"{pod.key} has not found a node"))
        else:
            self._evicting += self._rehearsed(voluntary)

    def _has_room(self, departure: Departure) -> bool:
        if departure.terms.room_first and (lack := lack_of_room(self._situation, self._growth, departure)):
            self._hold(departure, lack)
            return False
        return True

    def _rehearsed(self, departures: list[Departure]) -> list[Departure]:
        by_name = {departure.node.name: departure for departure in departures}
        while by_name and (stranded := self._rehearsal.drain([each.node for each in by_name.values()])):
            kept = Kept(Hold.FITS_NOWHERE, f"{stranded.key} no longer fits on another node")
            self._hold(by_name.pop(stranded.node_name), kept)
        return list(by_name.values())

    def _evict(self) -> None:
        """A node whose evictions keep failing is tried apart from the waves, which its large pods would hold up."""
        overdue = {departure for departure in self._evicting if self._is_overdue(departure)}
        unhurried = {each for each in self._evicting if each.terms.room_first and each not in overdue}
        wave = waves.next_wave(self._situation, self._evicting, unhurried)
        for departure in self._evicting:
            evictions = wave.evictions.get(departure)
            if not evictions and departure in wave.blocked:
                self._wait(departure, wave.blocked[departure])
            elif evictions and departure in overdue and departure.terms.voluntary:
                self._hold(departure, Kept(Hold.BUDGET, "its pods could not be evicted in time"))
            elif evictions:
                self.actions += evictions
        if paced := [
            evict for each in self._evicting if each.terms.room_first for evict in wave.evictions.get(each, ())
        ]:
            waves.remember_wave(self._situation, paced)
            self._has_come(self._situation.memory.next_wave_at)

    def _has_emptied(self, departure: Departure, bound_at: float) -> bool:
        """DaemonSet pods go last, since the others may need them to stop cleanly."""
        situation, progress = self._situation, departure.progress
        if departure.stopping and not self._has_come(departure.still_at):
            return False
        settings = situation.settings
        usual = settings.evict_daemons_from_occupied if progress.occupied else settings.evict_daemons_from_empty
        daemons = [
            pod
            for pod in situation.snapshot.pods_on(departure.node.name)
            if pod.shape.daemon and not pod.shape.terminating and overridden(usual, pod.handling.evict_daemon)
            if pod.created_at < departure.removal.since - 1  # Not the one that its controller has just put back.
        ]
        if daemons and not self._has_come(max(progress.changed_at, bound_at) + DAEMON_EVICTION_SECONDS):
            self.actions += [Evict(pod=pod, cause=departure.removal.cause) for pod in daemons]
            return False
        return True

    # Terminate

    def _terminate(self, departure: Departure) -> None:
        group, node, removal = departure.roster.group.name, departure.node, departure.removal
        if departure.is_held:
            self.actions.append(LetGo(group=group, instance_id=node.instance_id))
        # Whoever is taking the node may have made the decrement, which reads need time to show. A shrink has shown.
        elif (
            departure.terms.room_first
            or removal.cause is Cause.SHRUNK
            or self._has_come(removal.since + READ_LAG_SECONDS)
        ):
            self.actions.append(Terminate(group=group, instance_id=node.instance_id, node=node, cause=removal.cause))

    def _confirm(self, departure: Departure) -> None:
        """Once reads have had time to catch up, an instance that still runs was not terminated."""
        terms, removal = departure.terms, departure.removal
        if not self._has_come(removal.since + READ_LAG_SECONDS) or self._situation.snapshot.outdated:
            return
        if terms.voluntary and len(departure.progress.terminations) >= MAX_TERMINATIONS:
            self._give_up(departure, "AWS did not terminate its instance")
        elif not terms.drains and departure.node.ready:
            self._give_up(departure, "it has recovered")
        elif terms.drains and (departure.to_evict or departure.returned or self._obstacle(departure)):
            self._taint(departure)
        else:
            self._terminate(departure)

    # Waiting, and giving up

    def _obstacle(self, departure: Departure) -> Kept | None:
        if self._paused and departure.terms.room_first:
            return self._paused
        return obstacle(self._situation, departure.node, departure.removal.cause)

    def _hold(self, departure: Departure, kept: Kept) -> None:
        """Wait, or give up if the node need not go. Stale data passes, and proves nothing either way."""
        self.waits[departure.node.name] = kept
        if departure.terms.voluntary and kept.hold not in (Hold.STALE_DATA, Hold.MAKING_ROOM):
            self._give_up(departure, kept.detail)

    def _wait(self, departure: Departure, kept: Kept) -> None:
        """For something that usually passes."""
        self.waits[departure.node.name] = kept
        if self._is_overdue(departure):
            self._hold(departure, kept)

    def _give_up(self, departure: Departure, why: str) -> None:
        self._situation.lasting.drain_failed_at = self._situation.now
        self.actions.append(Mark(node=departure.node, removal=None, why=why))

    def _is_overdue(self, departure: Departure) -> bool:
        """Stopping pods hold their budget, so a drain that may give up is patient while others like it move."""
        alike = (
            [each for each in self._departures if each.terms.voluntary] if departure.terms.voluntary else [departure]
        )
        still_at = max(each.still_at for each in alike if each.removal.phase is Phase.DRAINING)
        return self._has_come(still_at + self._situation.settings.eviction_seconds)

    def _has_come(self, time: float) -> bool:
        """If not, a pass is due then."""
        memory = self._situation.memory
        if self._situation.now < time:
            memory.next_step_at = min(memory.next_step_at, time)
        return self._situation.now >= time
