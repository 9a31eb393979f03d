"""First-fit decreasing: quick for any number of shapes, and it leaves no gap that a waiting pod could use."""

from collections import defaultdict

import numpy as np

from reconciler.core.packing.draft import Draft
from reconciler.core.packing.problem import Bin, Flags, Ints


def first_fit(draft: Draft, offers: Ints, wanted: Flags | bool = True) -> Draft:
    """Put the pods that are left, of the `wanted` shapes, in the draft's gaps and then on new nodes of `offers`."""
    waiting = (draft.left > 0) & wanted
    if not waiting.any():
        return draft
    instance = draft.instance
    nodes = _Nodes(draft)
    sizes = (instance.needs / instance.room[offers].max(axis=0, initial=1)).max(axis=1, initial=0)
    order = np.lexsort((-sizes, instance.tiers))
    for shape in order[waiting[order]].tolist():
        left = nodes.place(shape, int(draft.left[shape]))
        while left and nodes.open_for(shape, left, offers):
            left = nodes.place(shape, left)
    return Draft(instance, nodes.bins())


class _Nodes:
    """A draft's nodes, one by one."""

    def __init__(self, draft: Draft) -> None:
        self.instance = draft.instance
        self.slack = draft.slack.copy()
        self.offers = np.array([each.offer for each in draft.bins for _ in range(each.nodes)], dtype=np.int64)
        self.held: defaultdict[int, dict[int, int]] = defaultdict(dict)  # Shape, then node, to count.
        self.free = self.instance.room[self.offers]
        first = 0
        for each in draft.bins:
            for shape, count in each.pods:
                self.held[shape].update(dict.fromkeys(range(first, first + each.nodes), count))
                self.free[first : first + each.nodes] -= self.instance.needs[shape] * count
            first += each.nodes

    def place(self, shape: int, left: int) -> int:
        """Put pods on the first nodes with room, and return how many remain."""
        held = self.held[shape]
        fits = self.instance.alone[:, shape][self.offers]
        if held:
            fits[list(held)] -= list(held.values())
        for rival in self.instance.rivals.get(shape, ()):
            fits[list(self.held[rival])] = 0
        np.minimum(fits, self.instance.copies(self.free, slice(shape, shape + 1))[:, 0], out=fits)
        for node in (fits >= 1).nonzero()[0][:left].tolist():
            count = min(int(fits[node]), left)
            held[node] = held.get(node, 0) + count
            self.free[node] -= self.instance.needs[shape] * count
            left -= count
            if not left:
                break
        return left

    def open_for(self, shape: int, left: int, offers: Ints) -> bool:
        """Add empty nodes of the offer that is cheapest for each pod of this shape, if the limits allow any."""
        allowed = self.instance.nodes_allowed(self.slack, offers)
        each = self.instance.alone[offers, shape] * (allowed > 0)
        if not each.any():
            return False
        best = (each / self.instance.prices[offers]).argmax()
        new = np.full(min(-(-left // int(each[best])), allowed[best]), offers[best])
        self.slack -= self.instance.weights[:, offers[best]] * len(new)
        self.offers = np.concatenate([self.offers, new])
        self.free = np.concatenate([self.free, self.instance.room[new]])
        return True

    def bins(self) -> list[Bin]:
        pods: list[list[tuple[int, int]]] = [[] for _ in self.offers]
        for shape, held in sorted(self.held.items()):
            for node, count in held.items():
                pods[node].append((shape, count))
        return [Bin(offer, tuple(load), 1) for offer, load in zip(self.offers.tolist(), pods, strict=True) if load]
