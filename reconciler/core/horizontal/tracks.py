"""What Tidepool remembers of each autoscaler's status, and the replicas that it foresees from that."""

import math

from msgspec import Struct
from msgspec.structs import replace

from reconciler.core.horizontal.pacing import History, after_change, pace
from reconciler.core.horizontal.proposals import tolerates
from reconciler.core.horizontal.trend import MOST_POINTS, Point, Trend, climb
from reconciler.model.horizontal import SYNC_SECONDS, HorizontalAutoscaler, Metric

WATCH_SECONDS = 90  # Until then, too little is known of a load's noise.
SLOWEST_METRIC_SECONDS = 60  # A status that is quiet for longer means a steady load, not a slow metric.
PATIENCE_SECONDS = 3  # So short a wait is not worth buying a whole sync earlier.
REMEMBERED_SECONDS = 1800
SAME_LOAD_RATIO = 0.005  # Readings are rounded, so the same load looks a little different over more pods.
MOST_GROWTH_RATIO = 3
MOST_GROWTH_REPLICAS = 8  # For a small workload, if that is more.


class Track(Struct, frozen=True, kw_only=True):
    autoscaler: HorizontalAutoscaler  # As last seen.
    since: float
    points: tuple[Point, ...] = ()  # One for each change in its load.
    history: History = History()  # Its changes of replicas, which count against its rate policies.
    trend: Trend | None = None


def follow(track: Track | None, autoscaler: HorizontalAutoscaler, ready_pods: int, now: float) -> Track:
    """Take in a status that has just changed."""
    load = _load(autoscaler, ready_pods)
    if track is None or track.autoscaler.metrics != autoscaler.metrics:
        return Track(autoscaler=autoscaler, since=now, points=(Point(now, load),) if load else ())
    before, points, trend = track.autoscaler, track.points, track.trend
    if load is None:
        trend = None
    elif autoscaler.readings != before.readings and (not points or _differs(points[-1], load, now)):
        points = _extended(points, Point(now, load))
        trend = climb(points) if now - track.since >= WATCH_SECONDS else None
    history = track.history
    if autoscaler.desired_replicas != before.desired_replicas:
        change = autoscaler.desired_replicas - autoscaler.current_replicas
        history = after_change(autoscaler.behavior, history, change, now)
    return replace(track, autoscaler=autoscaler, points=points, history=history, trend=trend)


def foreseen_replicas(track: Track, boot_seconds: float, now: float) -> int:
    """What the autoscaler will want by the time that a node launched now is Ready, if its load goes on climbing."""
    autoscaler, trend, replicas = track.autoscaler, track.trend, track.autoscaler.desired_replicas
    if trend is None:
        return replicas
    previous, latest = track.points[-2:]
    gap_seconds = max(latest.at - previous.at, SYNC_SECONDS)
    if now - latest.at > 2 * gap_seconds:  # A climbing load would have shown again by now.
        return replicas
    regular_seconds = SYNC_SECONDS * round(gap_seconds / SYNC_SECONDS)
    most = max(MOST_GROWTH_RATIO * replicas, replicas + MOST_GROWTH_REPLICAS)
    history = replace(track.history, proposals=tuple((at, math.ceil(load)) for at, load in track.points))
    # Later syncs can be bought for at the next reading, when more is known.
    for seconds in range(SYNC_SECONDS, round(boot_seconds + regular_seconds - PATIENCE_SECONDS), SYNC_SECONDS):
        load = trend.load + trend.per_second * seconds
        proposed = replicas if tolerates(autoscaler.behavior, load / max(replicas, 1)) else math.ceil(load)
        replicas, history = pace(autoscaler, history, replicas, proposed, latest.at + seconds)
    return min(replicas, most)


def _load(autoscaler: HorizontalAutoscaler, ready_pods: int) -> float | None:
    loads = [
        _unrounded(metric, reading) / metric.target * _sharing(metric, autoscaler.current_replicas, ready_pods)
        for metric, reading in zip(autoscaler.metrics, autoscaler.readings, strict=False)
        if reading is not None
    ]
    return max(loads) if loads and autoscaler.current_replicas else None


def _unrounded(metric: Metric, reading: int) -> float:
    return reading + 0.5 if metric.target_type == "Utilization" else reading


def _sharing(metric: Metric, replicas: int, ready_pods: int) -> int:
    """The pods that a reading is spread over. Those that the same sync added may be Ready already."""
    return replicas if metric.target_type == "AverageValue" and not metric.per_pod else min(ready_pods, replicas)


def _differs(last: Point, load: float, now: float) -> bool:
    """Two statuses in quick succession are one sync, or a watch catching up."""
    return not math.isclose(load, last.load, rel_tol=SAME_LOAD_RATIO) and now - last.at >= SYNC_SECONDS / 3


def _extended(points: tuple[Point, ...], point: Point) -> tuple[Point, ...]:
    if points and point.at - points[-1].at > SLOWEST_METRIC_SECONDS + SYNC_SECONDS / 2:
        points += (Point(point.at - SYNC_SECONDS, points[-1].load),)
    return tuple(each for each in (*points, point)[-MOST_POINTS:] if point.at - each.at < REMEMBERED_SECONDS)
