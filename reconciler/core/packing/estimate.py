"""Treat pods as a liquid, to get a quick bound on the cost and a first idea of what each pod is worth."""

import numpy as np

from reconciler.core.packing.instance import Instance
from reconciler.core.packing.problem import Floats


def estimate(instance: Instance) -> tuple[float, Floats]:
    """A lower bound on the cost of placing every pod, and what one pod of each shape is worth [S]."""
    shapes = instance.counts.nonzero()[0]
    # Nodes must cover each shape on its own, which matters where few of its pods may share a node.
    by_shape = _cost_to_cover(instance, (instance.alone[:, shapes] / instance.counts[shapes]).T)
    by_resources, shares = _best_blend(instance)
    bound = max(by_resources, float(by_shape.max(initial=0)))
    return bound, (shares + 1e-6) * bound


def _best_blend(instance: Instance) -> tuple[float, Floats]:
    """Nodes must cover any weighted sum of the resources. Find the dearest, and one pod's share of it."""
    demand = instance.counts @ instance.needs
    asked = demand > 0
    needs, room = instance.needs[:, asked] / demand[asked], instance.room[:, asked] / demand[asked]
    room[instance.alone.sum(axis=1) == 0] = 0
    blend, cost = np.ones(asked.sum()), 0.0
    for reach in (3, 2, 1, 0.5, 0.2, 0.1):
        blends = blend * np.exp(reach * instance.random.standard_normal((24, len(blend))))
        blends[0] = blend
        blends /= blends.sum(axis=1, keepdims=True)
        costs = _cost_to_cover(instance, blends @ room.T)
        blend, cost = blends[costs.argmax()], float(costs.max())
    return cost, needs @ blend


def _cost_to_cover(instance: Instance, shares: Floats) -> Floats:
    """For each row, what a demand costs in fractions of nodes, if one node holds `shares[row, offer]` of it."""
    rates = np.divide(instance.prices, shares, out=np.zeros(shares.shape), where=shares > 0)
    order = rates.argsort(axis=1, kind="stable")
    supply = np.take_along_axis(shares * instance.nodes_allowed(instance.bounds), order, axis=1)
    bought = np.diff(np.minimum(supply.cumsum(axis=1), 1), axis=1, prepend=0)
    costs: Floats = (bought * np.take_along_axis(rates, order, axis=1)).sum(axis=1)
    return costs
