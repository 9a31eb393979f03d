"""Tells a load that is climbing from one that is noisy, has spiked or has stepped."""

import math
from collections.abc import Sequence
from itertools import pairwise
from statistics import median
from typing import NamedTuple

BLOCK_SIZES = (1, 3, 7)  # Longer blocks see a climb through more noise, and later.
MOST_POINTS = 40
NOISE_MULTIPLE = 2.5  # What a rise must exceed.
LEAP_RATIO = 1.5  # A load that grows by more between two readings has stepped, unless it is tiny.
LEAP_REPLICAS = 6
FIRST_RISE_RATIO = 3  # A climb's first rise is the smaller, since it began between two readings.
STEADY_POINTS = 6  # A slope over so many has less rounding in it,
STEADY_RATIO = 0.3  # and is used if the latest slope is this close to it.


class Point(NamedTuple):
    at: float
    load: float  # The replicas that would put the metric on its target.


class Trend(NamedTuple):
    load: float  # At the last point.
    per_second: float


def climb(points: Sequence[Point]) -> Trend | None:
    """A climb is three blocks of points whose medians rise twice. A spike or a step makes them rise once."""
    margin = NOISE_MULTIPLE * _noise(points)
    trends = (_through_blocks(points[-3 * size :], size, margin) for size in BLOCK_SIZES if len(points) >= 3 * size)
    trend = next(filter(None, trends), None)
    if trend and len(points) >= STEADY_POINTS:
        steady = _slope(points[-STEADY_POINTS], points[-1])
        if math.isclose(steady, trend.per_second, rel_tol=STEADY_RATIO):
            return Trend(trend.load, steady)
    return trend


def _noise(points: Sequence[Point]) -> float:
    """The fall that one change in five reaches: about a standard deviation, and zero on a clean climb."""
    falls = sorted((before.load - after.load for before, after in pairwise(points)), reverse=True)
    return max(falls[len(falls) // 5], 0) if falls else 0


def _through_blocks(points: Sequence[Point], size: int, margin: float) -> Trend | None:
    blocks = (points[start : start + size] for start in range(0, len(points), size))
    first, middle, last = (Point(block[size // 2].at, median(point.load for point in block)) for block in blocks)
    if min(middle.load - first.load, last.load - middle.load) <= margin:
        return None
    if any(b.load > max(LEAP_RATIO * a.load, a.load + LEAP_REPLICAS) for a, b in pairwise(points[-3:])):
        return None
    per_second = min(_slope(middle, last), FIRST_RISE_RATIO * _slope(first, middle))
    latest = points[-1]
    load = last.load + per_second * (latest.at - last.at)
    # A climb that has ended still shows in the long blocks.
    levelled = latest.load < load - margin - (last.load - middle.load) / (2 * size)
    return None if levelled else Trend(min(load, latest.load + margin), per_second)


def _slope(earlier: Point, later: Point) -> float:
    return (later.load - earlier.load) / (later.at - earlier.at)
