"""A proven bound from the relaxation.

Its value alone is no proof, since the loads were found by a heuristic. But if no load of any node is worth more than
`k` times the node's price, no packing costs less than all pods' worth, less the tolls, over `k` (Farley's bound).
"""

import numpy as np

from reconciler.core.packing.draft import Draft
from reconciler.core.packing.instance import Instance
from reconciler.core.packing.problem import Floats, Ints
from reconciler.core.packing.relaxation import Columns, Relaxation, add_columns, new_highs

_MOST_EXACT_KNAPSACKS = 60
_MOST_WORK = 1e6
_CLOSE_ENOUGH = 1.003
_TOLERANCE = 1 - 1e-5  # The solver may understate a load's worth by less than this.


def relaxed_bound(packed: Draft, worth: Floats) -> float:
    """No packing of all the instance's pods costs less. `packed` is one such packing."""
    instance = packed.instance
    relaxation = Relaxation(Draft(instance), Columns.of(packed), worth)
    until_work = instance.work + _MOST_WORK
    bound, knapsacks_left = 0.0, _MOST_EXACT_KNAPSACKS
    while knapsacks_left > 0:
        relaxation.improve(40, until_work)
        ratio, found = _most_worth_for_money(relaxation, knapsacks_left)
        bound = max(bound, float(relaxation.worth @ relaxation.left * _TOLERANCE - relaxation.tolls) / ratio)
        if ratio <= _CLOSE_ENOUGH or instance.work > until_work:
            break
        knapsacks_left -= len(found.offers)
        relaxation.solve_with(found)
    return bound


def _most_worth_for_money(relaxation: Relaxation, knapsacks: int) -> tuple[float, Columns]:
    """At least 1 and at least any load's worth over its price; and the best loads of the most promising offers."""
    instance, worth, prices = relaxation.instance, relaxation.worth, relaxation.prices
    ratios = np.zeros(len(prices))
    for offer in relaxation.usable.nonzero()[0].tolist():
        ratios[offer] = _knapsack(instance, offer, worth / prices[offer], whole_pods=False)[0]
    offers = np.argsort(-ratios, kind="stable")[: min((ratios > _CLOSE_ENOUGH).sum(), knapsacks)]
    loads = np.zeros((len(offers), len(worth)), dtype=np.int64)
    for row, offer in enumerate(offers.tolist()):
        ratios[offer], loads[row] = _knapsack(instance, offer, worth / prices[offer], whole_pods=True)
    return max(1.0, float(ratios.max())), Columns(offers, loads)


def _knapsack(instance: Instance, offer: int, worth: Floats, *, whole_pods: bool) -> tuple[float, Ints]:
    """An upper bound on one node's worth, and the best load found. Ignoring clashes only raises the bound."""
    shapes, resources = instance.needs.shape
    highs = new_highs(mip_max_nodes=200, mip_rel_gap=1e-3, mip_heuristic_run_feasibility_jump=False)
    highs.addRows(resources, np.full(resources, -np.inf), np.ones(resources), 0, [], [], [])
    shares = instance.needs / instance.room[offer] * (instance.alone[offer] > 0)[:, None]
    add_columns(highs, -worth, shares, instance.alone[offer])
    if whole_pods:
        highs.changeColsIntegrality(shapes, np.arange(shapes), np.ones(shapes, dtype=np.uint8))
    highs.run()
    instance.work += 500
    least = highs.getInfoValue("mip_dual_bound")[1] if whole_pods else highs.getObjectiveValue()
    return -least, np.round(highs.getSolution().col_value).astype(np.int64)
