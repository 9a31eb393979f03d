"""Load many single nodes at once, each with the pods that are worth most: a greedy knapsack, vectorised."""

import numpy as np

from reconciler.core.packing.instance import Instance
from reconciler.core.packing.problem import Floats, Ints


def load_nodes(instance: Instance, offers: Ints, worth: Floats, left: Ints) -> Ints:
    """[K, S]: a full load for one node of each of K offers, where row k values a pod of shape s at `worth[k, s]`.

    Each step takes the shape that would be worth most if it filled the rest of the node, which favours shapes that
    match the free room. It takes only half of what fits, so that other shapes can even the node out.
    """
    shapes = left.nonzero()[0]
    needs, worth = instance.needs[shapes], worth[:, shapes] + 1e-12
    allowed = np.minimum(instance.alone[offers][:, shapes], left[shapes])
    free = instance.room[offers]
    loads = np.zeros((len(offers), len(left)), dtype=np.int64)
    rows = np.arange(len(offers))
    while True:
        instance.work += 45 + allowed.size / 100
        copies = instance.copies(free, shapes)
        fits = np.minimum(np.floor(copies), allowed)
        chosen = (worth * copies * (fits > 0)).argmax(axis=1)
        taken = np.minimum(np.ceil(np.floor(copies[rows, chosen]) / 2), fits[rows, chosen])
        if not taken.any():
            return loads
        loads[rows, shapes[chosen]] += taken.astype(np.int64)
        allowed[rows, chosen] -= taken
        free -= needs[chosen] * taken[:, None]
        if instance.rivals:
            allowed *= instance.compatible[shapes[chosen]][:, shapes]
