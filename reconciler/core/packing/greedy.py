"""Buy the nodes that give most for their price, again and again."""

import numpy as np

from reconciler.core.packing.draft import Draft
from reconciler.core.packing.first_fit import first_fit
from reconciler.core.packing.instance import Instance
from reconciler.core.packing.loads import load_nodes
from reconciler.core.packing.problem import Flags, Floats, Ints

_LOADS_PER_ROUND = 48
_OFFERS_PER_ROUND = 8
_NEARLY_THE_BEST = 0.97  # A round buys every load that comes this close to its best.
_WORTH_ANOTHER_LOOK = 0.9  # It buys nothing if its best is this far below what another offer last gave.


def greedy(instance: Instance, worth: Floats) -> Draft:
    """Pack for price. If the limits leave pods out, try again by priority, and sparing the limits."""
    cheap = extend(Draft(instance), worth, instance.prices)
    if not cheap.left.any():
        return cheap
    strain = (instance.weights / np.maximum(instance.bounds, 1e-9)[:, None]).max(axis=0)
    sparing = strain + 1e-6 * instance.prices / instance.prices.max()
    tries = [_by_priority(instance, values, sparing) for values in (worth, np.ones(len(worth)))]
    return min(first_fit(cheap, np.arange(len(instance.prices))), *tries, key=Draft.rank)


def _by_priority(instance: Instance, worth: Floats, prices: Floats) -> Draft:
    draft = Draft(instance)
    for tier in range(instance.tiers.max() + 1):
        wanted = instance.tiers == tier
        draft = extend(first_fit(draft, np.arange(0), wanted), worth, prices, wanted)
    return first_fit(draft, np.arange(len(prices)))


def extend(draft: Draft, worth: Floats, prices: Floats, wanted: Flags | bool = True) -> Draft:
    """The draft with nodes for the pods that are left, of the `wanted` shapes, as far as the limits allow."""
    draft = draft.copy()
    endings: list[Draft] = []
    yields = np.full(len(prices), np.inf)  # Worth for money when last tried. It falls as the choice of pods narrows.
    while (usable := draft.offers_for(left := draft.left * wanted)).any():
        draft.instance.work += 200
        if ending := _ended_by_one_node(draft, left, usable):
            endings.append(ending)
        offers = _promising(yields, usable)
        loads = load_nodes(draft.instance, offers, worth, left)
        gains = loads @ worth / prices[offers]
        yields[offers] = 0
        np.maximum.at(yields, offers, gains)
        if gains.max() < yields[usable].max() * _WORTH_ANOTHER_LOOK:
            continue
        # Single precision, so that equal gains tie, and go to the fuller node and then the earlier offer.
        order = np.lexsort((offers, -loads.sum(axis=1), -gains.astype(np.float32)))
        for row in order[gains[order] >= gains.max() * _NEARLY_THE_BEST].tolist():
            draft.buy(int(offers[row]), loads[row])
    return min([draft, *endings], key=Draft.rank)


def _promising(yields: Floats, usable: Flags) -> Ints:
    """Every offer not yet tried, or else the best few, several times each."""
    offers = usable.nonzero()[0]
    offers = offers[np.argsort(-yields[offers], kind="stable")]
    offers = offers[: max(np.isinf(yields[offers]).sum(), _OFFERS_PER_ROUND)]
    return np.resize(offers, max(len(offers), _LOADS_PER_ROUND))


def _ended_by_one_node(draft: Draft, left: Ints, usable: Flags) -> Draft | None:
    """The draft with the cheapest node that holds all that is left, if any does."""
    instance = draft.instance
    holds = usable & (left @ instance.needs <= instance.room).all(axis=1)
    holds[holds] = (left <= instance.alone[holds]).all(axis=1)
    if not holds.any() or (instance.rivals and not instance.compatible[left > 0][:, left > 0].all()):
        return None
    ending = draft.copy()
    ending.buy(int(np.where(holds, instance.prices, np.inf).argmin()), left)
    return ending
