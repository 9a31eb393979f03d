"""Admission can change, redirect or refuse a pod, so a template is good for one node until a real pod comes of it."""

from collections import Counter
from math import ceil

from reconciler.core.demand import Demand, bulk
from reconciler.core.draft import Draft
from reconciler.model.pods import Shape


def withhold(draft: Draft, demand: Demand) -> None:
    """Take nodes out of the draft's purchase until unproven replicas account for one node a template."""
    unproven: Counter[Shape] = sum(demand.unproven, Counter())

    def share(cargo: Counter[Shape]) -> float:
        weights = {shape: (bulk(shape) + 1) * count for shape, count in cargo.items()}
        doubtful = (n * unproven[shape] / (unproven[shape] + demand.counts[shape]) for shape, n in weights.items())
        return sum(doubtful) / sum(weights.values())

    shares = {row: share(cargo) for row, cargo in draft.cargo.items()}
    aboard = {shape for cargo in draft.cargo.values() for shape in cargo}
    excess = ceil(round(sum(shares.values()), 6)) - sum(not aboard.isdisjoint(shapes) for shapes in demand.unproven)
    # Large nodes are bought first, since they can be reloaded with whatever does come.
    doubtful = [row for row in draft.bought if shares[row]]
    doubtful.sort(key=lambda row: (draft.bought[row].group.usd_per_hour, -shares[row]))
    for row in doubtful[: max(excess, 0)]:
        del draft.bought[row]
        for shape, count in draft.cargo.pop(row).items():
            draft.left[shape] = draft.left.get(shape, 0) + count
