"""Buy the node that gives most for its price, again and again."""

import numpy as np

from reconciler.core.packing.instance import Draft
from reconciler.core.packing.loads import load_nodes


def greedy(draft: Draft) -> Draft:
    instance = draft.instance
    shares = 1 / np.maximum(instance.copies(instance.room), 1)
    worth = np.where(instance.alone > 0, shares * instance.prices[:, None], instance.prices.max()).min(axis=0)
    for tier in range(instance.tiers.max() + 1):
        while (left := draft.left * (instance.tiers == tier)).any():
            offers = instance.nodes_allowed(draft.slack).nonzero()[0]
            if not len(offers):
                break
            loads = load_nodes(instance, offers, np.tile(worth, (len(offers), 1)), left)
            best = (loads @ worth / instance.prices[offers]).argmax()
            if not draft.buy(int(offers[best]), loads[best]):
                break
    return draft
