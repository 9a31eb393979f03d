"""A problem made ready for the solvers, and a packing of it in the making."""

from collections import Counter
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from reconciler.core.packing.problem import Bin, Floats, Ints, Packing, Problem

PLENTY = 1e9  # More nodes or pods than any cluster has.
_ROUNDING = 1e-9  # Limits are floats: 0.3 / 0.1 must allow three nodes.


class Instance:
    """Amounts are floats, which NumPy divides far faster than integers, and exactly below 2**53."""

    def __init__(self, problem: Problem) -> None:
        asked = problem.needs.any(axis=0)
        self.problem = problem
        self.prices = problem.prices
        self.needs: Floats = problem.needs[:, asked].astype(float)
        # Half a unit more changes no fit, and keeps 0 / 0 out of every division.
        self.room: Floats = np.maximum(problem.room[:, asked], 0) + 0.5
        limited = np.isfinite(problem.limit_bounds)
        self.weights: Floats = problem.limit_weights[limited]
        self.bounds: Floats = np.maximum(problem.limit_bounds[limited], 0)
        # [O, S]: how many pods of one shape an empty node takes.
        self.alone: Floats = np.minimum(np.floor(self.copies(self.room)), np.minimum(problem.most.T, problem.counts))
        self.alone[self.nodes_allowed(self.bounds) == 0] = 0
        self.counts: Ints = np.where(self.alone.any(axis=0), problem.counts, 0)
        self.work = 0.0  # Spent so far, in units of about a microsecond.

    def copies(self, free: Floats, shapes: Ints | slice = slice(None)) -> Floats:
        """[N, S]: how many times each shape goes into each row of `free`, before rounding down."""
        needs = self.needs[shapes]
        copies = np.full((len(free), len(needs)), PLENTY)
        with np.errstate(divide="ignore"):
            for have, need in zip(free.T, needs.T, strict=True):
                np.minimum(copies, have[:, None] / need, out=copies)
        return copies

    def nodes_allowed(self, slack: Floats, offers: Ints | slice = slice(None)) -> Ints:
        """How many nodes of each offer fit in what is left of the limits."""
        weights = self.weights[:, offers]
        nodes = np.divide(slack[:, None], weights, out=np.full(weights.shape, PLENTY), where=weights > 0)
        allowed: Ints = (nodes.min(axis=0, initial=PLENTY) + _ROUNDING).astype(np.int64)
        return allowed

    @cached_property
    def rivals(self) -> dict[int, list[int]]:
        """The shapes that each shape may not share a node with."""
        rivals: dict[int, list[int]] = {}
        for one, other in self.problem.clashes:
            rivals.setdefault(one, []).append(other)
            rivals.setdefault(other, []).append(one)
        return rivals

    @cached_property
    def compatible(self) -> NDArray[np.bool_]:
        """[S, S]: whether two shapes may share a node."""
        compatible = np.ones((len(self.counts),) * 2, dtype=bool)
        for shape, rivals in self.rivals.items():
            compatible[shape, rivals] = False
        return compatible

    @cached_property
    def tiers(self) -> Ints:
        """Each shape's rank by priority; 0 is the highest."""
        return np.unique(-self.problem.priorities, return_inverse=True)[1]


class Draft:
    """The nodes chosen so far, and what remains of the pods and the limits."""

    def __init__(self, instance: Instance, bins: Iterable[Bin] = ()) -> None:
        self.instance = instance
        self.bins: list[Bin] = []
        self.left = instance.counts.copy()
        self.slack = instance.bounds.copy()
        self.cost = 0.0
        for each in bins:
            self.add(each)

    def add(self, new: Bin) -> None:
        self.bins.append(new)
        self.cost += float(self.instance.prices[new.offer]) * new.nodes
        self.slack -= self.instance.weights[:, new.offer] * new.nodes
        for shape, count in new.pods:
            self.left[shape] -= count * new.nodes

    def buy(self, offer: int, load: Ints, at_most: float = PLENTY) -> int:
        """Add nodes that each hold `load` [S], as many as the pods and limits allow, and say how many."""
        shapes = load.nonzero()[0]
        nodes = int(min((self.left[shapes] // load[shapes]).min(), at_most)) if len(shapes) else 0
        if nodes:
            nodes = min(nodes, int(self.instance.nodes_allowed(self.slack, slice(offer, offer + 1))[0]))
        if nodes:
            self.add(Bin(offer, tuple(zip(shapes.tolist(), load[shapes].tolist(), strict=True)), nodes))
        return nodes

    def rank(self) -> tuple[list[float], float, int, int]:
        """Lower is better: pods left out by priority, then cost, then nodes, then earlier offers."""
        return (
            np.bincount(self.instance.tiers, self.left).tolist(),
            float(f"{self.cost:.11e}"),  # Sums in another order must tie.
            sum(each.nodes for each in self.bins),
            sum(each.offer * each.nodes for each in self.bins),
        )

    def packing(self) -> Packing:
        nodes: Counter[tuple[int, tuple[tuple[int, int], ...]]] = Counter()
        for each in self.bins:
            nodes[each.offer, each.pods] += each.nodes
        return Packing(tuple(Bin(offer, pods, count) for (offer, pods), count in sorted(nodes.items())), self.cost)
