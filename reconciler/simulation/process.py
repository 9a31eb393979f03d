"""The reconciler's process in virtual time: the real loop, which can be killed and started again."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from reconciler.control.loop import Loop
from reconciler.control.observer import Observer
from reconciler.control.vertical import Vertical
from reconciler.control.vertical_feed import ESSENTIAL
from reconciler.model.changes import Changed, News, Outdated
from reconciler.model.lifecycle import DELIVERIES, REDELIVERY_SECONDS, Notice
from reconciler.model.settings import Settings
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.cloud import SimulatedCloud
from reconciler.simulation.cluster import SimulatedCluster
from reconciler.simulation.faults import Faults, Killed
from reconciler.simulation.store import KINDS

STEP_SECONDS = 0.1  # The least time between two steps, so that time passes even if the loop never rests.
RESTART_SECONDS = 20  # Until a standby takes over.
HANDOVER_SECONDS = 2


class Process:
    def __init__(
        self,
        cluster: SimulatedCluster,
        cloud: SimulatedCloud,
        settings: Settings,
        observers: Sequence[Observer],
        agenda: Agenda,
        faults: Faults,
    ) -> None:
        self.steps = 0
        self.step_at = math.inf
        self._loop: Loop | None = None
        self._vertical: Vertical | None = None
        self._cluster, self._cloud, self._settings, self._observers = cluster, cloud, settings, observers
        self._store, self._agenda, self._faults = cluster.store, agenda, faults
        self._rests_until = self._heard_until = 0.0

    def start(self) -> None:
        """A new loop knows only what it can read from the two ports."""
        if self._loop:
            return
        self._loop = self._new_loop()
        self._heard_until = 0
        for kind in KINDS:
            self._tell(self._loop, Outdated(kind))
        self._connect()

    def disconnect(self, seconds: float) -> None:
        """Its watches fail, and list everything afresh after this long."""
        self._store.watch = None
        for kind in KINDS:
            self._send(Outdated(kind))
        self._agenda.after(seconds, self._connect)

    def notify(self, notice: Notice, deliveries: int = DELIVERIES) -> None:
        """Put a notice on the interruption queue."""
        if self._loop:
            deliveries -= 1
            self._deliver(self._loop, Changed(Notice, [notice]) if deliveries else Changed(Notice, [], [notice.key]))
        if deliveries:
            self._agenda.after(REDELIVERY_SECONDS, partial(self.notify, notice, deliveries))

    def kill(self, down_seconds: float | None = RESTART_SECONDS) -> None:
        """With `None` it stays down until it is started."""
        self._loop, self._store.watch, self.step_at = None, None, math.inf
        if down_seconds is not None:
            self._agenda.after(down_seconds, self.start)

    def stop(self) -> None:
        """A clean stop, after which a standby takes over almost at once."""
        if self._loop:
            with suppress(Killed):
                self._loop.hand_over()
            self.kill(HANDOVER_SECONDS)

    def step(self) -> None:
        assert self._loop
        self.steps += 1
        self.step_at, self._rests_until = math.inf, self._agenda.now + STEP_SECONDS
        try:
            wanted_at = self._loop.step()
        except Killed:
            self.kill()
        else:
            self._step_by(wanted_at)

    def _new_loop(self) -> Loop:
        cluster, settings = self._cluster, self._settings
        at_once: dict[str, Any] = {"clock": lambda: self._agenda.now, "submit": lambda job: job()}
        self._vertical = Vertical(
            cluster,
            cluster.vertical,
            settings,
            tell_loop=lambda news: self._deliver(self._loop, news),
            say=lambda text: cluster.vertical.say(text),
            **at_once,
        )
        observers = (*self._observers, self._vertical) if settings.vertical else self._observers
        return Loop(cluster, self._cloud, settings, observers=observers, **at_once)

    def _tell(self, loop: Loop, news: News) -> None:
        (self._vertical if self._vertical and news.kind in ESSENTIAL else loop).tell(news)

    def _connect(self) -> None:
        if self._loop and not self._store.watch:
            for news in self._store.listing():
                self._send(news)
            self._store.watch = self._send

    def _send(self, news: News) -> None:
        now = self._agenda.now
        if self._faults.watch_lag_seconds or self._heard_until >= now:  # A watch never reorders.
            self._heard_until = max(self._heard_until, now + self._faults.watch_lag_seconds)
            self._agenda.at(self._heard_until, partial(self._deliver, self._loop, news))
        else:
            self._deliver(self._loop, news)

    def _deliver(self, loop: Loop | None, news: News) -> None:
        if loop and loop is self._loop:
            self._tell(loop, news)
            self._step_by(self._agenda.now)

    def _step_by(self, when: float) -> None:
        self.step_at = min(self.step_at, max(when, self._rests_until))
