"""The packer's entry points."""

import numpy as np

from reconciler.core.packing.first_fit import first_fit
from reconciler.core.packing.greedy import greedy
from reconciler.core.packing.instance import Draft, Instance
from reconciler.core.packing.problem import Packing, Problem

DEFAULT_EFFORT = 200


def pack(problem: Problem, *, effort: int = DEFAULT_EFFORT) -> Packing:
    """The cheapest packing found."""
    draft = Draft(Instance(problem))
    if not draft.left.any():
        return draft.packing()
    return first_fit(greedy(draft), np.arange(len(problem.prices))).packing()


def fill(problem: Problem, offer: int) -> Packing:
    """First-fit decreasing on one offer, within the limits."""
    return first_fit(Draft(Instance(problem)), np.array([offer])).packing()


def lower_bound(problem: Problem) -> float:
    """No packing of every pod that fits some offer costs less."""
    instance = Instance(problem)
    costs = np.where(instance.alone > 0, instance.prices[:, None], np.inf).min(axis=0, initial=np.inf)
    return float(costs[instance.counts > 0].max(initial=0))
