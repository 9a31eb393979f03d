"""The packer's entry points, which choose the least machinery that a problem needs."""

import numpy as np
from msgspec.structs import replace

from reconciler.core.packing.batches import MOST_SHAPES, pack_in_batches
from reconciler.core.packing.bound import relaxed_bound
from reconciler.core.packing.draft import Draft
from reconciler.core.packing.estimate import estimate
from reconciler.core.packing.first_fit import first_fit
from reconciler.core.packing.greedy import extend, greedy
from reconciler.core.packing.instance import Instance
from reconciler.core.packing.one_shape import pack_one_shape
from reconciler.core.packing.problem import Floats, Packing, Problem
from reconciler.core.packing.search import buys_nothing, search

DEFAULT_EFFORT = 200
_WORK_PER_EFFORT = 1000
_NEAR_THE_BOUND = 1.015
_FEW_PODS = 12
_MOST_SHAPES_TO_PROVE = 80  # With more, exact knapsacks take many seconds and seldom beat the quick bound.


def pack(problem: Problem, *, effort: int = DEFAULT_EFFORT) -> Packing:
    """The cheapest packing found. A unit of `effort` is about a millisecond's work beyond the greedy answer."""
    return _solve(problem, effort).packing()


def fill(problem: Problem, offer: int) -> Packing:
    """First-fit decreasing on one offer, within the limits."""
    return first_fit(Draft(Instance(problem)), np.array([offer])).packing()


def lower_bound(problem: Problem) -> float:
    """No packing of the pods that `pack` places costs less."""
    best = _solve(problem, DEFAULT_EFFORT)
    if not best.bins:
        return 0.0
    placed = Instance(replace(problem, counts=best.instance.counts - best.left))
    bound, worth = estimate(placed)
    if best.cost > bound * _NEAR_THE_BOUND and len(placed.counts) <= _MOST_SHAPES_TO_PROVE:
        bound = max(bound, relaxed_bound(Draft(placed, best.bins), worth))
    return bound * (1 - 1e-9)  # Rounding must not lift it above a packing that meets it.


def _solve(problem: Problem, effort: int) -> Draft:
    instance = Instance(problem)
    shapes = instance.counts.nonzero()[0]
    if not len(shapes):
        return Draft(instance)
    if len(shapes) == 1 and not (draft := pack_one_shape(instance, int(shapes[0]))).left.any():
        return draft
    if len(instance.counts) > MOST_SHAPES:
        return pack_in_batches(instance, lambda batch, effort: pack(batch, effort=effort), effort)
    bound, worth = estimate(instance)
    draft = greedy(instance, worth)
    complete = not draft.left.any()
    if not effort or (complete and draft.cost <= bound * _NEAR_THE_BOUND) or buys_nothing(draft):
        return draft
    if complete and instance.counts.sum() <= _FEW_PODS:
        return min(draft, *(_greedy_by_chance(instance, worth) for _ in range(5)), key=Draft.rank)
    return search(draft, worth, effort * _WORK_PER_EFFORT * max(1, len(shapes) / 200))


def _greedy_by_chance(instance: Instance, worth: Floats) -> Draft:
    """A few pods have few packings, and guessing among them is quicker than loading the solver."""
    return extend(Draft(instance), worth * instance.random.lognormal(0, 1, len(worth)), instance.prices)
