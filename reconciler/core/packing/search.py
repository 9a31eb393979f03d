"""Round the relaxation to whole nodes, then pack the worst of them again while that helps and the budget lasts."""

import numpy as np

from reconciler.core.packing.draft import Draft
from reconciler.core.packing.first_fit import first_fit
from reconciler.core.packing.greedy import extend
from reconciler.core.packing.problem import Bin, Floats
from reconciler.core.packing.relaxation import Columns, Relaxation, penalties

_CLOSE_ENOUGH = 0.005  # Above the relaxation, as a share of the cost.
_MOST_RETRIES = 16
_NODES_REPACKED = (5, 15)
_BOUGHT_DISCOUNT = 50  # No market sells the same room this many times cheaper.


def search(best: Draft, worth: Floats, work: float) -> Draft:
    """A draft at least as good as `best`, for about this much more work."""
    instance = best.instance
    until_work = instance.work + work
    root = Relaxation(Draft(instance), Columns.of(best), worth)
    root.improve(30, until_work - work / 2)
    best = _dive(Draft(instance), root, best, until_work)
    # When the relaxation says that the bought nodes suffice, any new node is pure waste: try harder.
    zeal = 2 if root.value < best.cost / 4 else 1
    until_work += (zeal - 1) * work
    for _ in range(zeal * min(2 * best.nodes, _MOST_RETRIES)):
        gap = best.cost + best.left @ penalties(instance) - root.value
        if instance.work > until_work or gap <= best.cost * _CLOSE_ENOUGH or buys_nothing(best):
            break
        start = _without_worst_nodes(best, root)
        relaxation = Relaxation(start, root.best_columns() + Columns.of(best), root.steady_worth)
        relaxation.improve(4, until_work)
        best = _dive(start, relaxation, best, until_work)
    return best


def buys_nothing(draft: Draft) -> bool:
    """Whether every pod is on a node that is already bought, so that there is nothing to save."""
    room, prices = draft.instance.room, draft.instance.prices
    return not draft.left.any() and all(
        (room[prices >= prices[offer] * _BOUGHT_DISCOUNT] <= room[offer]).all(axis=1).any()
        for offer in {each.offer for each in draft.bins}
    )


def _dive(draft: Draft, relaxation: Relaxation, best: Draft, until_work: float) -> Draft:
    """Buy what the relaxation is surest of, solve it again for the rest, and so on. Return the result, or `best`."""
    instance = draft.instance
    while _buy_surest(draft, relaxation) and draft.left.any():
        # Fractions say little about the last two nodes.
        if instance.work > until_work or relaxation.nodes.sum() < 2.5:
            break
        relaxation = Relaxation(draft, relaxation.best_columns(), relaxation.steady_worth)
        relaxation.improve(2, until_work)
        if not best.left.any() and draft.cost + relaxation.value > best.cost * (1 + _CLOSE_ENOUGH):
            return best
    draft = extend(draft, relaxation.steady_worth, relaxation.prices)
    return min(first_fit(draft, np.arange(len(instance.prices))), best, key=Draft.rank)


def _buy_surest(draft: Draft, relaxation: Relaxation) -> int:
    """Buy the relaxation's whole nodes and, if they are few, those nearest to whole. Say how many were bought."""
    nodes, offers, loads = relaxation.nodes, relaxation.columns.offers.tolist(), relaxation.columns.loads
    used = np.argsort(-nodes, kind="stable")[: (nodes > 1e-6).sum()].tolist()
    bought = sum(draft.buy(offers[column], loads[column], nodes[column] + 1e-6) for column in used)
    for column in used:
        if bought >= nodes.sum() / 5:
            break
        if nodes[column] % 1 > 0.5 or not bought:
            bought += draft.buy(offers[column], loads[column], 1)
    return bought


def _without_worst_nodes(draft: Draft, root: Relaxation) -> Draft:
    """The draft without its most wasteful nodes, and twice as many others for them to trade pods with."""
    random = draft.instance.random
    columns = Columns.of(draft)
    bin_of_node = np.repeat(np.arange(len(draft.bins)), [each.nodes for each in draft.bins])
    waste = (root.prices[columns.offers] - columns.loads @ root.worth)[bin_of_node]
    size = random.integers(*_NODES_REPACKED)
    lots = random.random(len(bin_of_node))
    lots[np.argsort(-waste * (1 + lots), kind="stable")[: size // 3]] = -1
    lost = np.bincount(bin_of_node[np.argsort(lots, kind="stable")[:size]], minlength=len(draft.bins))
    kept = (Bin(each.offer, each.pods, each.nodes - gone) for each, gone in zip(draft.bins, lost.tolist(), strict=True))
    return Draft(draft.instance, (each for each in kept if each.nodes))
