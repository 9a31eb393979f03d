"""A problem made ready for the solvers."""

from functools import cached_property

import numpy as np

from reconciler.core.packing.problem import Flags, Floats, Ints, Problem

PLENTY = 1e9  # More nodes or pods than any cluster has.
_ROUNDING = 1e-9  # Limits are floats: 0.3 / 0.1 must allow three nodes.


class Instance:
    """Amounts are floats, which NumPy divides far faster than integers, and exactly below 2**52."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.prices = problem.prices
        asked = problem.needs.any(axis=0)
        self.needs: Floats = problem.needs[:, asked].astype(float)
        # Half a unit more changes no fit, and keeps 0 / 0 out of every division.
        self.room: Floats = np.maximum(problem.room[:, asked], 0) + 0.5
        limited = np.isfinite(problem.limit_bounds)
        self.weights: Floats = problem.limit_weights[limited]
        self.bounds: Floats = np.maximum(problem.limit_bounds[limited], 0)
        # [O, S]: how many pods of one shape an empty node takes.
        self.alone: Floats = np.minimum(np.floor(self.copies(self.room)), np.minimum(problem.most.T, problem.counts))
        self.alone[self.nodes_allowed(self.bounds) == 0] = 0
        self.counts: Ints = np.where(self.alone.any(axis=0), problem.counts, 0)  # Without pods that fit nowhere.
        self.work = 0.0  # Steps taken so far, each weighted by its size: a unit takes about a microsecond.

    def copies(self, free: Floats, shapes: Ints | slice = slice(None)) -> Floats:
        """[N, S]: how many times each shape goes into each row of `free`, before rounding down."""
        needs = self.needs[shapes]
        copies = np.full((len(free), len(needs)), PLENTY)
        with np.errstate(divide="ignore"):
            for have, need in zip(free.T, needs.T.copy(), strict=True):
                np.minimum(copies, have[:, None] / need, out=copies)
        return copies

    def nodes_allowed(self, slack: Floats, offers: Ints | slice = slice(None)) -> Ints:
        """How many nodes of each offer fit in what is left of the limits."""
        weights = self.weights[:, offers]
        nodes = np.divide(slack[:, None], weights, out=np.full(weights.shape, PLENTY), where=weights > 0)
        allowed: Ints = (nodes.min(axis=0, initial=PLENTY).clip(0) + _ROUNDING).astype(np.int64)
        return allowed

    @cached_property
    def random(self) -> "np.random.Generator":
        return np.random.default_rng(0)

    @cached_property
    def rivals(self) -> dict[int, list[int]]:
        """The shapes that each shape may not share a node with."""
        rivals: dict[int, list[int]] = {}
        for one, other in self.problem.clashes:
            rivals.setdefault(one, []).append(other)
            rivals.setdefault(other, []).append(one)
        return rivals

    @cached_property
    def compatible(self) -> Flags:
        """[S, S]: whether two shapes may share a node."""
        compatible = np.ones((len(self.counts),) * 2, dtype=bool)
        for shape, rivals in self.rivals.items():
            compatible[shape, rivals] = False
        return compatible

    @cached_property
    def tiers(self) -> Ints:
        """Each shape's rank by priority; 0 is the highest."""
        return np.unique(-self.problem.priorities, return_inverse=True)[1]
