"""Runs vertical scaling beside the node planner. Its thread only copies and checks; workers do the rest."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from math import inf

from msgspec.structs import replace

from reconciler.control.lanes import Job, Lanes
from reconciler.control.observer import Outcome, Pass
from reconciler.control.ports import Cluster, Event, Eviction, PortError, Refused
from reconciler.control.vertical_feed import Feed
from reconciler.control.vertical_ports import Unresizable, VerticalCluster
from reconciler.core.fleet import survey
from reconciler.core.memory import Memory
from reconciler.core.situation import Situation
from reconciler.core.vertical.history import History
from reconciler.core.vertical.moves import Move
from reconciler.core.vertical.rulebook import OPERATED, Outlook, Rulebook
from reconciler.core.vertical.survey import Findings, Scene, assess, scene_of
from reconciler.core.vertical.updater import Orders, Updater
from reconciler.core.vertical.wards import sort_pods
from reconciler.model.changes import Changed, News
from reconciler.model.groups import Group
from reconciler.model.quantities import format_amount
from reconciler.model.settings import Settings
from reconciler.model.vertical import Usage
from reconciler.model.vertical_sizing import SCALED

ROUND_SECONDS = 5
STATUS_SHARE, CHECKPOINT_SHARE = 0.5, 0.3  # Of the interval: how long a pass may spend on writing each.
LEAST_WRITES = 20  # Of each, however late it is.
ABSENCE_SECONDS = 180  # After this long without leading, the checkpoints know more than we do.


class Vertical:
    """An observer of the loop, and so active only in the leader."""

    def __init__(
        self,
        cluster: Cluster,
        port: VerticalCluster,
        settings: Settings,
        *,
        clock: Callable[[], float],
        submit: Callable[[Job], object],
        tell_loop: Callable[[News], None],
        say: Callable[[str], None],
        is_leader: Callable[[], bool] = lambda: True,
    ) -> None:
        self._cluster, self._port, self._settings, self._clock = cluster, port, settings, clock
        self._tell_loop, self._say, self._is_leader = tell_loop, say, is_leader
        self._lanes = Lanes(submit)
        self._results: deque[Callable[[Situation], object]] = deque()  # From the workers, for the planner's thread.
        self._feed = Feed()
        self._updater = Updater(clock())
        self._outlook: Outlook | None = None
        self._pass_at = self._round_at = 0.0
        self._planned_at = inf
        self._troubles: dict[str, str] = {}
        # The worker's own.
        self._history: History | None = None
        self._rival = ""

    def tell(self, news: News) -> None:
        """Of VPAs and LimitRanges, from any thread."""
        self._feed.tell(news)

    def acted(self, outcome: Outcome) -> None:
        pass

    def planned(self, run: Pass) -> None:
        now = run.now
        if now > self._planned_at + ABSENCE_SECONDS + self._settings.scan_interval_seconds:
            self._updater = Updater(now)
            self._lanes.add(History, self._forget)
        self._planned_at = now
        if now < self._round_at:
            return
        if (rulebook := self._feed.current()) is None or run.snapshot.outdated - {Group}:
            if self._outlook:  # Nothing will be evicted, so nothing needs room.
                self._show(replace(self._outlook, wanted={}))
            return
        if not rulebook.vpas and self._outlook is None:
            return
        self._round_at = now + min(ROUND_SECONDS, self._settings.vertical_interval_seconds / 2)
        fleet = survey(run.snapshot, run.lasting, self._settings, now)
        situation = Situation(run.snapshot, fleet, Memory(lasting=run.lasting), self._settings, now)
        if now >= self._pass_at and not self._results and not self._lanes.is_busy(History):
            self._begin_pass(situation, rulebook)
        while self._results:
            self._results.popleft()(situation)
        self._carry_out(self._updater.decide(situation, rulebook), rulebook)

    # On the planner's thread

    def _begin_pass(self, situation: Situation, rulebook: Rulebook) -> None:
        interval_seconds = self._settings.vertical_interval_seconds
        self._pass_at = max(self._pass_at + interval_seconds, situation.now + interval_seconds / 2)
        for kind in OPERATED:
            operated = [workload for workload in situation.snapshot.all(kind).values() if workload.owner]
            self._feed.tell(Changed(kind, operated, complete=True))
        self._updater.replacements.recall(rulebook)
        scene = scene_of(situation, self._feed.current() or rulebook, self._updater.conditions())
        self._lanes.add(History, partial(self._pass, scene))

    def _take(self, moves: list[Move] | None, webhook_is_up: bool, situation: Situation) -> None:
        self._updater.webhook_is_up = webhook_is_up
        if moves is None:
            self._updater.queue = []
        else:
            self._updater.take(moves, situation)

    def _carry_out(self, orders: Orders, rulebook: Rulebook) -> None:
        for move in orders.evictions:
            self._lanes.add(Eviction, partial(self._evict, move))
        for move in orders.resizes:
            self._lanes.add(Move, partial(self._resize, move))
        self._show(Outlook(rulebook=rulebook, wanted=dict(orders.wanted)))

    def _show(self, outlook: Outlook) -> None:
        if outlook != self._outlook:
            self._outlook = outlook
            self._tell_loop(Changed(Outlook, [outlook]))

    # On a worker

    def _pass(self, scene: Scene) -> None:
        findings, webhook_is_up = None, False
        with self._trying("recommend"):
            findings = self._assess(scene)
            webhook_is_up = bool(findings and findings.moves) and self._port.webhook_is_up()
        self._results.append(partial(self._take, findings.moves if findings else None, webhook_is_up))
        if findings and self._history:
            statuses = (partial(self._port.write_status, vpa) for vpa in findings.changed)
            self._write("write a VPA's status", statuses, STATUS_SHARE)
            self._write("write a checkpoint", self._checkpoint_writes(self._history, scene), CHECKPOINT_SHARE)

    def _assess(self, scene: Scene) -> Findings | None:
        wards = sort_pods(scene.pods, scene.rulebook)
        if self._stands_aside(wards.upstream or ("its admission controller" if self._port.upstream_is_up() else "")):
            return None
        self._history = self._history or self._restore(scene.now)
        usage: dict[str, Usage] = {}
        with self._trying("read the metrics API"):  # OOM kills still count without it.
            usage = {one.key: one for one in self._port.usage()} if wards.by_vpa else {}
        return assess(scene, wards, self._history, usage)

    def _stands_aside(self, rival: str) -> bool:
        if bool(rival) != bool(self._rival):
            message = (
                f"Standing aside from vertical scaling while the upstream VPA runs: {rival}"
                if rival
                else "The upstream VPA has stopped: taking over vertical scaling from its checkpoints"
            )
            self._say(message)
            self._record(Event(subject=None, reason="VerticalScaling", message=message))
            self._forget()
        self._rival = rival
        return bool(rival)

    def _forget(self) -> None:
        self._history = None

    def _restore(self, now: float) -> History:
        history = History(now)
        for checkpoint in self._port.checkpoints():
            try:
                history.restore(checkpoint)
            except ValueError as error:
                self._say(f"Checkpoint {checkpoint.key} is ignored: {error}")
        return history

    def _checkpoint_writes(self, history: History, scene: Scene) -> Iterator[Callable[[], None]]:
        for key in history.forget(scene.rulebook.vpas, scene.now):
            yield partial(self._port.discard, key)
        for record, checkpoint in history.unsaved(scene.now):
            yield partial(self._port.save, checkpoint)
            record.saved_at = scene.now  # Even if that failed, or it would be first in line for ever.

    def _write(self, what: str, writes: Iterable[Callable[[], None]], share: float) -> None:
        deadline = self._clock() + share * self._settings.vertical_interval_seconds
        failure = None
        for count, write in enumerate(writes):
            if not self._is_leader() or (self._clock() > deadline and (count >= LEAST_WRITES or failure)):
                break
            try:
                write()
            except PortError as error:
                failure = error
        self._note(what, failure)

    def _resize(self, move: Move) -> None:
        with self._trying("resize a pod"):
            try:
                if self._is_leader():
                    self._port.resize(move.pod, move.step.after)
                    self._report(move, "ResizedByVPA", "Resized in place")
            except Unresizable as error:
                self._results.append(lambda _: self._updater.unresizable.add(move.pod.uid))
                self._record(Event(subject=move.pod, reason="NotResizable", message=str(error)))

    def _evict(self, move: Move) -> None:
        pod, outcome = move.pod, Eviction.BLOCKED
        with self._trying("evict a pod"):
            try:
                outcome = self._cluster.evict(pod, pod.handling.grace_seconds) if self._is_leader() else outcome
            except PortError as error:
                outcome = Eviction.BLOCKED if isinstance(error, Refused) else Eviction.GONE  # It may have worked.
                raise
        if outcome is Eviction.STARTED:
            self._report(move, "EvictedByVPA", "Evicted to be resized")
        elif outcome is Eviction.BLOCKED:
            self._results.append(lambda _: self._updater.replacements.withdraw(pod))

    def _report(self, move: Move, reason: str, done: str) -> None:
        sizes = " and ".join(f"{format_amount(name, move.step.after.request(name))} of {name}" for name in SCALED)
        self._say(f"{done}: {move.pod.key}, to {sizes}, for VPA {move.vpa.key}")
        self._record(Event(subject=move.pod, reason=reason, message=f"{done}, to {sizes}, for VPA {move.vpa.key}"))

    def _record(self, event: Event) -> None:
        with self._trying("record an event"):
            self._cluster.record(event)

    @contextmanager
    def _trying(self, what: str) -> Iterator[None]:
        try:
            yield
        except PortError as error:
            self._note(what, error)
        else:
            self._note(what, None)

    def _note(self, what: str, error: PortError | None) -> None:
        """Says each trouble once, however long it lasts."""
        if error is None:
            self._troubles.pop(what, None)
        elif what not in self._troubles:
            self._troubles[what] = str(error)
            self._say(f"Vertical scaling cannot {what}, and will keep trying: {error}")
