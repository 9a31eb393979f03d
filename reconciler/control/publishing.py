"""Keeps the status ConfigMap current."""

import logging

from reconciler.control import handover
from reconciler.control.lanes import Lanes
from reconciler.control.ledger import Ledger
from reconciler.control.observer import Pass
from reconciler.control.ports import Cluster, PortError
from reconciler.control.status import StatusWriter
from reconciler.core.memory import Memory
from reconciler.model.settings import Settings

log = logging.getLogger(__name__)

LEAST_GAP_SECONDS = 2


class Publisher:
    def __init__(self, cluster: Cluster, lanes: Lanes, settings: Settings) -> None:
        self._cluster, self._lanes, self._settings = cluster, lanes, settings
        self._writer = StatusWriter(settings.status_format)
        self._published_at = self._due_at = self._initializing_at = 0.0
        self._complaint = ""
        self._status: str | None = None
        self._latest: tuple[Memory, float] | None = None

    def offer(self, run: Pass, memory: Memory) -> None:
        self._latest = memory, run.now
        if run.plan.actions or run.plan.setbacks:
            self._due_at = min(self._due_at, self._published_at + LEAST_GAP_SECONDS)
        if run.now < self._due_at or self._lanes.is_busy(Publisher):
            return
        self._published_at, self._due_at = run.now, run.now + self._settings.scan_interval_seconds
        status = self._status = self._writer.render(run) if self._settings.write_status else None
        saved = handover.save(memory, run.now)
        self._lanes.add(Publisher, lambda: self._publish(status, saved))

    def offer_initializing(self, recalled: str, now: float) -> None:
        """For a leader that cannot plan yet. The last leader's memory is written back as it was."""
        if self._settings.write_status and now >= self._initializing_at and not self._lanes.is_busy(Publisher):
            self._initializing_at = now + self._settings.scan_interval_seconds
            status = self._writer.render_initializing(now)
            self._lanes.add(Publisher, lambda: self._publish(status, recalled))

    def hand_over(self, ledger: Ledger, now: float) -> None:
        """A leader's last word. After a crash there is none, but the wait for the Lease lets reads catch up."""
        if self._latest and now < self._latest[1] + handover.UNWATCHED_SECONDS:
            self._publish(self._status, handover.save(*self._latest, ledger))

    def _publish(self, status: str | None, saved: str) -> None:
        try:
            self._cluster.publish(status, saved)
            self._complaint = ""
        except PortError as error:
            if str(error) != self._complaint:
                log.warning("Could not write the status ConfigMap: %s", error)
            self._complaint = str(error)
