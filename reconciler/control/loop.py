"""Applies news, plans, and acts. One thread runs it; everything that blocks happens elsewhere."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from math import inf

from reconciler.control import handover
from reconciler.control.actor import Actor
from reconciler.control.lanes import Job, Lanes
from reconciler.control.ledger import Ledger
from reconciler.control.observer import Observer, Outcome, Pass
from reconciler.control.polling import Poller
from reconciler.control.ports import Cloud, Cluster, Denied, PortError
from reconciler.control.publishing import Publisher
from reconciler.control.renewals import Renewer
from reconciler.control.resizing import Resizer
from reconciler.control.retirement import RetirementReporter
from reconciler.core.drain import READ_LAG_SECONDS
from reconciler.core.memory import Memory
from reconciler.core.planner import plan
from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed, News
from reconciler.model.groups import Group
from reconciler.model.horizontal import HorizontalAutoscaler
from reconciler.model.nodes import Node
from reconciler.model.plan import Nominate
from reconciler.model.pods import Pod
from reconciler.model.settings import Settings

UNHURRIED_SECONDS = 0.25
STATUS_SECONDS = 1  # Every HPA may write its status four times a minute.
LONGEST_SLEEP_SECONDS = 1
RECALL_RETRY_SECONDS = 1


class Loop:
    def __init__(
        self,
        cluster: Cluster,
        cloud: Cloud,
        settings: Settings,
        *,
        clock: Callable[[], float],
        submit: Callable[[Job], object],
        observers: Sequence[Observer] = (),
        is_leader: Callable[[], bool] = lambda: True,
    ) -> None:
        self._cluster, self._settings, self._clock = cluster, settings, clock
        self._observers, self._is_leader = observers, is_leader
        self._state, self._ledger, self._lanes = ClusterState(), Ledger(), Lanes(submit)
        self._inbox: deque[News | Outcome] = deque()
        self._woken = threading.Event()
        self._resizer = Resizer(cloud, self._ledger, clock, self.tell)
        self._actor = Actor(
            cluster, self._resizer, self._lanes, settings, clock=clock, tell=self.tell, is_leader=is_leader
        )
        self._poller = Poller(
            cloud, self._ledger, self._lanes, settings.scan_interval_seconds, clock=clock, tell=self.tell
        )
        self._publisher = Publisher(cluster, self._lanes, settings)
        self._reporter = RetirementReporter(cloud, self._lanes)
        self._renewer = Renewer(cluster, self._lanes, is_leader)
        self._memory: Memory | None = None  # Only a leader has one.
        self._leading_since: float | None = None
        self._recalled: str | None = None
        self._plan_at, self._recall_at = 0.0, inf
        self._has_planned = False  # In this term as leader.
        self.working_at = 0.0  # When it last finished a step as a standby, or as a leader that can plan.

    def tell(self, news: News | Outcome) -> None:
        """From any thread."""
        if isinstance(news, Changed) and news.kind is Pod:
            self._renewer.notice(news.updated)
        self._inbox.append(news)
        self.wake()

    def wake(self) -> None:
        self._woken.set()

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            self._woken.clear()
            self._woken.wait(min(self.step() - self._clock(), LONGEST_SLEEP_SECONDS))

    def step(self) -> float:
        """Return when the next step is due."""
        self._follow_lease()
        poll_at = self._poller.poll()
        # Whatever that scan found is in the ledger by now, and so in the state once the news is read.
        scanned_at = self._poller.scanned_at
        self._read_news()
        memory = self._memory if self._can_plan(scanned_at) else None
        if memory and self._clock() >= self._plan_at:
            self._plan(memory)
            poll_at = min(poll_at, self._poller.poll())
        now = self._clock()
        if memory or self._leading_since is None:
            self.working_at = now
        elif not self._has_planned and now >= self._leading_since + self._settings.scan_interval_seconds:
            self._report_initializing(now)
        return now if self._inbox else min(poll_at, self._recall_at, self._plan_at if memory else inf)

    def hand_over(self) -> None:
        """Call this once every job has ended, and while the Lease is still held."""
        self._publisher.hand_over(self._ledger, self._clock())

    def _follow_lease(self) -> None:
        if not self._is_leader():
            self._memory, self._leading_since, self._recall_at = None, None, inf
        elif self._leading_since is None:
            self._leading_since, self._recalled, self._has_planned = self._clock(), None, False
            self._poller.scan_now()
            self._recall_at = 0
        if self._leading_since is not None and self._clock() >= self._recall_at:
            self._recall_at = inf
            self._lanes.add(Memory, partial(self._recall, self._leading_since + READ_LAG_SECONDS))
        if self._memory is None and self._leading_since is not None and self._recalled is not None:
            self._memory, self._plan_at = handover.restore(self._recalled, self._clock(), self._ledger), 0
            # These have no node on which the last leader could record that it had terminated them.
            lasting, now = self._memory.lasting, self._clock()
            provision_seconds = self._settings.provision_seconds
            overdue = [each for each, since in lasting.unjoined_since.items() if now >= since + provision_seconds]
            self._actor.hold_back(overdue, now + READ_LAG_SECONDS)

    def _recall(self, give_up_at: float) -> None:
        """Without the last leader's memory, its launches are unknown until reads show them."""
        try:
            self._recalled = self._cluster.recall()
        except PortError as error:
            if isinstance(error, Denied) or self._clock() >= give_up_at:
                self._recalled = ""
            else:
                self._recall_at = self._clock() + RECALL_RETRY_SECONDS
        self.wake()

    def _can_plan(self, scanned_at: float) -> bool:
        state = self._state
        loaded = state.loaded >= {Pod, Node} and state.loaded | {Group} >= state.outdated
        return loaded and self._leading_since is not None and scanned_at >= self._leading_since

    def _read_news(self) -> None:
        # The ledger goes first: a failure is told before its launch is taken off, so it cannot be missed.
        self._apply(self._ledger.news())
        for _ in range(len(self._inbox)):
            news = self._inbox.popleft()
            if isinstance(news, Outcome):
                self._actor.finish(news)
                self._plan_soon(UNHURRIED_SECONDS if isinstance(news.action, Nominate) else 0)
                for observer in self._observers:
                    observer.acted(news)
            else:
                self._apply(news)

    def _apply(self, news: News) -> None:
        urgent = not isinstance(news, Changed) or news.kind is not Pod or any(map(self._is_urgent, news.updated))
        if not self._state.apply(news):
            return
        if news.kind is HorizontalAutoscaler:
            self._plan_soon(STATUS_SECONDS)
        elif urgent:
            self._plan_soon(0)
        elif self._state.pending or (self._memory and (self._memory.drains or self._memory.bookings.by_node)):
            self._plan_soon(UNHURRIED_SECONDS)

    def _is_urgent(self, pod: object) -> bool:
        """New demand is, and so is a pod that took another's seat. A nomination, which comes and goes, is not."""
        if not isinstance(pod, Pod) or pod.shape.daemon:
            return False
        known = self._state.pending.get(pod.key)
        if pod.node_name:
            return known is not None and self._renewer.seats.get(pod.uid, pod.node_name) != pod.node_name
        return known is None or (known.handling, known.shape) != (pod.handling, pod.shape)

    def _plan_soon(self, delay_seconds: float) -> None:
        self._plan_at = min(self._plan_at, self._clock() + delay_seconds)

    def _plan(self, memory: Memory) -> None:
        now = self._clock()
        decided, self._memory = plan(self._state, memory, self._settings, now)
        took_seconds, lasting = self._clock() - now, self._memory.lasting
        run = Pass(snapshot=self._state, plan=decided, now=now, took_seconds=took_seconds, lasting=lasting)
        self._plan_at, self._has_planned = decided.wake_at, True
        self._carry_out(run, self._memory)
        for observer in self._observers:
            observer.planned(run)

    def _report_initializing(self, now: float) -> None:
        if self._recalled is not None:
            self._publisher.offer_initializing(self._recalled, now)

    def _carry_out(self, run: Pass, memory: Memory) -> None:
        """Every other write starts here, so that a dry run can leave them all out."""
        self._plan_at = min(self._plan_at, self._actor.start(run.plan.actions, self._state))
        self._renewer.seats = memory.seats
        for name in self._resizer.owed():
            if not self._lanes.is_busy((Group, name)):
                self._lanes.add((Group, name), partial(self._resizer.unprotect, name))
        self._publisher.offer(run, memory)
        self._reporter.offer(run)
