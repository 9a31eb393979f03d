"""When to stop waiting for a drain, judged from the reconciler's reports."""

from collections.abc import Collection

from reconciler.model.lifecycle import SILENCE_SECONDS, Report
from reconciler.model.quantities import format_duration

STALL_SECONDS = 3600  # With no obstacle named. Long enough for a few launches that time out.


class Patience:
    """Follows groups together, since one may only be waiting its turn behind another."""

    def __init__(self, blocked_seconds: float, now: float) -> None:
        self._blocked_seconds = blocked_seconds
        self._heard_at = self._moved_at = self._unblocked_at = now
        self._latest = 0
        self._least_left: tuple[int, int] | None = None

    def why_give_up(self, nodes: int, reports: Collection[Report], now: float) -> str:
        if (latest := max((report.at for report in reports), default=self._latest)) != self._latest:
            self._latest, self._heard_at = latest, now
        # Only a new low counts, or pods that come and go on a blocked node would look like progress.
        left = (nodes, sum(report.pods for report in reports))
        if reports and (self._least_left is None or left < self._least_left):
            self._least_left, self._moved_at = left, now
        obstacles = "; ".join(sorted(report.obstacle for report in reports if report.obstacle))
        if not obstacles:
            self._unblocked_at = now

        if now - self._heard_at >= SILENCE_SECONDS:
            return (
                f"the reconciler has not answered for {format_duration(SILENCE_SECONDS)}. "
                "See that it is running, and that its log shows no denied call"
            )
        if obstacles and now - max(self._moved_at, self._unblocked_at) >= self._blocked_seconds:
            return f"the drain has been blocked for {format_duration(self._blocked_seconds)}: {obstacles}"
        if now - self._moved_at >= (limit := max(STALL_SECONDS, self._blocked_seconds)):
            return f"no pod has left for {format_duration(limit)}. The reconciler's status says what it is waiting for"
        return ""
