"""Decaying histograms with upstream's buckets, one to a row of an array."""

import math
from collections.abc import Sequence

import numpy as np

from reconciler.core.arrays import Floats
from reconciler.model.vertical import SavedHistogram

BUCKETS = 176
GROWTH = 1.05
HALF_LIFE_SECONDS = 86_400
LARGEST_SAVED_WEIGHT = 10_000
_LARGEST_TOTAL = 1e30  # Far above any real history, and far below what the array can hold.
_ROWS_AT_ONCE = 1024  # Bounds the size of temporary arrays.

Samples = list[float]
"""A row, a value, a weight and a time, over and over: flat, since there are tens of thousands in a pass."""


class Histograms:
    def __init__(self, first_bucket_size: float, now: float) -> None:
        self._starts = first_bucket_size * (GROWTH ** np.arange(BUCKETS) - 1) / (GROWTH - 1)
        self._ends = np.append(self._starts[1:], self._starts[-1])
        self._weights = np.zeros((0, 1), np.float32)  # Only as wide as the highest bucket in use.
        self._reference = _midnight(now)

    def reserve(self, rows: int) -> None:
        if rows > len(self._weights):
            self._weights.resize((rows * 33 // 32, self._weights.shape[1]), refcheck=False)

    def clear(self, row: int) -> None:
        self._weights[row] = 0

    def advance(self, now: float) -> None:
        """Rescale, so that weights stay near 1 however long this runs."""
        if (reference := _midnight(now)) > self._reference:
            self._weights *= np.float32(2 ** ((self._reference - reference) / HALF_LIFE_SECONDS))
            self._reference = reference

    def add(self, samples: Samples) -> None:
        """A negative weight takes back an earlier sample."""
        if not samples:
            return
        rows, values, weights, times = np.array(samples, np.float64).reshape(-1, 4).T
        buckets = np.searchsorted(self._starts, values, "right") - 1
        cells = rows.astype(np.int64) * self._widen(int(buckets.max())) + buckets
        # Summed in double precision first: one small sample could vanish beside a large total.
        cells, inverse = np.unique(cells, return_inverse=True)
        sums = np.bincount(inverse, weights * 2 ** ((times - self._reference) / HALF_LIFE_SECONDS))
        flat = self._weights.reshape(-1)
        flat[cells] = np.maximum(flat[cells] + sums, 0)

    def percentiles(self, fractions: Sequence[float]) -> Floats:
        """For each row and fraction, the end of the bucket in which it is reached. Zero for an empty row."""
        found = np.zeros((len(self._weights), len(fractions)))
        for first in range(0, len(found), _ROWS_AT_ONCE):
            rows = slice(first, first + _ROWS_AT_ONCE)
            running = np.cumsum(self._weights[rows], axis=1, dtype=np.float64)
            totals = running[:, -1:]
            for column, fraction in enumerate(fractions):
                found[rows, column] = self._ends[np.argmax(running >= fraction * totals, axis=1)] * (totals[:, 0] > 0)
        return found

    def save(self, row: int) -> SavedHistogram:
        weights = self._weights[row].astype(np.float64)
        scaled = np.rint(weights * LARGEST_SAVED_WEIGHT / (weights.max() or 1)).astype(np.int64)
        buckets = np.flatnonzero(scaled)
        return SavedHistogram(
            reference=self._reference,
            total_weight=float(weights.sum()),
            buckets=buckets.tolist(),
            weights=scaled[buckets].tolist(),
        )

    def load(self, row: int, saved: SavedHistogram) -> None:
        if not (parts := sum(saved.weights)) or not saved.total_weight:
            return
        if max(saved.buckets) >= BUCKETS:
            raise ValueError(f"it has a bucket {max(saved.buckets)}, and the last is {BUCKETS - 1}")
        half_lives = (saved.reference - self._reference) / HALF_LIFE_SECONDS
        if saved.total_weight < 0 or math.log2(saved.total_weight) + half_lives > math.log2(_LARGEST_TOTAL):
            raise ValueError("its total weight is negative, or is dated in the future")
        total = 2 ** (math.log2(saved.total_weight) + half_lives)
        self._widen(max(saved.buckets))
        self._weights[row, saved.buckets] = np.array(saved.weights) * (total / parts)

    def _widen(self, bucket: int) -> int:
        """Make room for it, and return the width."""
        if (missing := bucket + 1 - self._weights.shape[1]) > 0:
            self._weights = np.pad(self._weights, ((0, 0), (0, missing)))
        return int(self._weights.shape[1])


def _midnight(now: float) -> float:
    """Upstream can merge only histograms whose references are whole half-lives apart."""
    return now - now % HALF_LIFE_SECONDS
