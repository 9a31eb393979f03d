"""Load many single nodes at once, each with the pods that are worth most: a randomised greedy knapsack, vectorised."""

import numpy as np

from reconciler.core.packing.instance import Instance
from reconciler.core.packing.problem import Floats, Ints

_MOST_BLUR = 1.5


def load_nodes(instance: Instance, offers: Ints, worth: Floats, left: Ints) -> Ints:
    """[K, S]: a full load for one node of each of K offers. An offer that is listed again gets another load.

    Each step takes the shape that would be worth most if it filled the rest of the node, which favours shapes that
    match the free room. It takes only part of what fits, so that other shapes can even the node out.
    """
    shapes = left.nonzero()[0]
    needs = instance.needs[shapes]
    compatible = instance.compatible[shapes][:, shapes] if instance.rivals else None
    loads = np.zeros((len(offers), len(left)), dtype=np.int64)
    rows = np.arange(len(offers))
    free = instance.room[offers]
    allowed = np.minimum(instance.alone[offers][:, shapes], left[shapes])
    views = _views(instance, offers, worth[shapes]) * (allowed > 0)
    greed = instance.random.uniform(0, 5, (len(rows), 1))  # How far each row leans to large pods.
    while len(rows):
        instance.work += 70 + views.size / 80
        copies = instance.copies(free, shapes)
        scores = (copies + greed) * (copies >= 1)
        scores *= views
        chosen = scores.argmax(axis=1)
        cells = np.arange(len(rows)), chosen
        going = scores[cells] > 0
        part = np.ceil(np.floor(copies[cells]) * instance.random.uniform(0.3, 0.8, len(rows)))
        taken = np.minimum(part, allowed[cells]) * going
        loads[rows, shapes[chosen]] += taken.astype(np.int64)
        free -= needs[chosen] * taken[:, None]
        allowed[cells] -= taken
        views[cells] *= allowed[cells] > 0
        if compatible is not None:
            views *= compatible[chosen]
        if going.sum() <= 0.7 * len(rows):  # Dropping full nodes costs about as much as a step.
            rows, free, allowed, views, greed = rows[going], free[going], allowed[going], views[going], greed[going]
    return loads


def _views(instance: Instance, offers: Ints, worth: Floats) -> Floats:
    """What each row takes the pods to be worth: the truth for an offer's first row, and blurred for the others."""
    blur = _MOST_BLUR * instance.random.random((len(offers), 1)) ** 2
    blur[np.unique(offers, return_index=True)[1]] = 0
    # A pod that is worth nothing still takes room that nothing else wants.
    return (worth + 1e-30) * (1 + blur * instance.random.random((len(offers), len(worth))))
