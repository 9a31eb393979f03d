"""Reads the groups: all of them at each scan, and more often those with launches to fill."""

import logging
from collections.abc import Callable

from reconciler.control.lanes import Lanes
from reconciler.control.ledger import Ledger
from reconciler.control.ports import Cloud, Denied, PortError
from reconciler.model.changes import Changed, News, Outdated
from reconciler.model.groups import Group, LaunchFailure

log = logging.getLogger(__name__)

QUICK_POLL_SECONDS = 2
CLOCK_SKEW_SECONDS = 5
EAGER_SECONDS = 120  # A group that stays unfilled for longer is not worth the account's rate limit.


class Poller:
    def __init__(
        self,
        cloud: Cloud,
        ledger: Ledger,
        lanes: Lanes,
        scan_interval_seconds: float,
        *,
        clock: Callable[[], float],
        tell: Callable[[News], None],
    ) -> None:
        self._cloud, self._ledger, self._lanes = cloud, ledger, lanes
        self._scan_interval_seconds, self._clock, self._tell = scan_interval_seconds, clock, tell
        self._scan_at = self._check_at = 0.0
        self._unfilled_since: dict[str, float] = {}
        self._may_read_activities = True
        self._complaint = ""
        self.scanned_at = -1.0  # When the last scan that succeeded began.

    def scan_now(self) -> None:
        self._scan_at = 0

    def poll(self) -> float:
        """Start whatever is due, and return when more will be."""
        now = self._clock()
        unfilled = {name: self._unfilled_since.get(name, now) for name in self._ledger.unfilled()}
        if unfilled and not self._unfilled_since:
            self._check_at = now + QUICK_POLL_SECONDS / 2
        self._unfilled_since = unfilled
        eager = {name: since for name, since in unfilled.items() if now < since + EAGER_SECONDS}
        if self._lanes.is_busy(Poller):
            return now + QUICK_POLL_SECONDS / 10
        if now >= self._scan_at:
            self._scan_at, self._check_at = now + self._scan_interval_seconds, now + QUICK_POLL_SECONDS
            self._lanes.add(Poller, lambda: self._read(unfilled, scan=True))
        elif eager and now >= self._check_at:
            self._check_at = now + QUICK_POLL_SECONDS
            self._lanes.add(Poller, lambda: self._read(eager, scan=False))
        return min(self._scan_at, self._check_at) if eager else self._scan_at

    def _read(self, unfilled_since: dict[str, float], *, scan: bool) -> None:
        began_at = self._clock()
        try:
            self._ledger.take(self._cloud.groups(None if scan else list(unfilled_since)), began_at, complete=scan)
            if scan:
                self.scanned_at, self._complaint = began_at, ""
                self._tell(Outdated(Group, False))
            still_unfilled = [name for name in self._ledger.unfilled() if name in unfilled_since]
            failures = [self._failure(name, unfilled_since[name]) for name in still_unfilled]
            self._tell(Changed(LaunchFailure, [failure for failure in failures if failure]))
        except PortError as error:
            self._scan_at = min(self._scan_at, self._clock() + QUICK_POLL_SECONDS)
            self._tell(Outdated(Group))
            if str(error) != self._complaint:
                log.warning("Could not read the groups, and will keep trying: %s", error)
            self._complaint = str(error)

    def _failure(self, name: str, since: float) -> LaunchFailure | None:
        if not self._may_read_activities:
            return None
        try:
            return self._cloud.launch_failure(name, since - CLOCK_SKEW_SECONDS)
        except Denied as error:
            self._may_read_activities = False
            log.info("Failed launches will be noticed only after --max-node-provision-time: %s", error)
            return None
