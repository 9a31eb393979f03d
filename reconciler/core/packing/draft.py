"""A packing in the making."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from reconciler.core.packing.instance import PLENTY, Instance
from reconciler.core.packing.problem import Bin, Flags, Ints, Packing


class Draft:
    """The nodes chosen so far, and what remains of the pods and the limits."""

    def __init__(self, instance: Instance, bins: Iterable[Bin] = ()) -> None:
        self.instance = instance
        self.bins: list[Bin] = []
        self.left = instance.counts.copy()
        self.slack = instance.bounds.copy()
        self.cost = 0.0
        for each in bins:
            self.add(each)

    def copy(self) -> "Draft":
        twin = Draft(self.instance)
        twin.bins, twin.left, twin.slack, twin.cost = self.bins.copy(), self.left.copy(), self.slack.copy(), self.cost
        return twin

    def add(self, new: Bin) -> None:
        self.instance.work += 10
        self.bins.append(new)
        self.cost += float(self.instance.prices[new.offer]) * new.nodes
        self.slack -= self.instance.weights[:, new.offer] * new.nodes
        for shape, count in new.pods:
            self.left[shape] -= count * new.nodes

    def buy(self, offer: int, load: Ints, at_most: float = PLENTY) -> int:
        """Add nodes that each hold `load` [S], as many as the pods and limits allow, and say how many."""
        self.instance.work += 15
        shapes = load.nonzero()[0]
        nodes = int(min((self.left[shapes] // load[shapes]).min(), at_most)) if len(shapes) else 0
        if nodes:
            nodes = min(nodes, int(self.instance.nodes_allowed(self.slack, slice(offer, offer + 1))[0]))
        if nodes:
            self.add(Bin(offer, tuple(zip(shapes.tolist(), load[shapes].tolist(), strict=True)), nodes))
        return nodes

    def offers_for(self, pods: Ints) -> Flags:
        """The offers that the limits still allow and that take one of these pods [S]."""
        usable: Flags = (self.instance.nodes_allowed(self.slack) > 0) & (self.instance.alone @ pods > 0)
        return usable

    @property
    def nodes(self) -> int:
        return sum(each.nodes for each in self.bins)

    def rank(self) -> tuple[list[float], float, int, int]:
        """Lower is better: pods left out by priority, then cost, then nodes, then earlier offers."""
        return (
            np.bincount(self.instance.tiers, self.left).tolist() if self.left.any() else [],
            float(f"{self.cost:.11e}"),  # Sums taken in another order must tie.
            self.nodes,
            sum(each.offer * each.nodes for each in self.bins),
        )

    def packing(self) -> Packing:
        nodes: Counter[tuple[int, tuple[tuple[int, int], ...]]] = Counter()
        for each in self.bins:
            nodes[each.offer, each.pods] += each.nodes
        return Packing(tuple(Bin(offer, pods, count) for (offer, pods), count in sorted(nodes.items())), self.cost)
