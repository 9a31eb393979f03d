"""Cluster Autoscaler's expanders, as ways to turn a packing problem into nodes."""

import re
from collections.abc import Callable, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from reconciler.core.arrays import Floats, Ints
from reconciler.core.packing import Bin, Packing, Problem, fill, pack
from reconciler.core.state import Snapshot
from reconciler.model.groups import Group
from reconciler.model.objects import Priorities
from reconciler.model.settings import Expander

UNLISTED = -(2**62)
CPU_AND_MEMORY = slice(2)  # The first two resources of every problem.


class Option(NamedTuple):
    """As many of the pods as one offer can take."""

    offer: int
    packing: Packing
    pods: Ints  # By shape.
    nodes: int


def priority_of(snapshot: Snapshot, group: Group) -> int:
    return max(
        (
            priority
            for priorities in snapshot.all(Priorities).values()
            for priority, patterns in priorities.patterns.items()
            if any(re.search(pattern, group.name) for pattern in patterns)
        ),
        default=UNLISTED,
    )


def packs_at_once(chain: Sequence[Expander]) -> bool:
    return next((expander for expander in chain if expander != "priority"), "price") == "price"


def expand(problem: Problem, chain: Sequence[Expander], priorities: Sequence[int], draw: Random) -> list[Bin]:
    if packs_at_once(chain):
        return list(pack(problem).bins)
    bins: list[Bin] = []
    while options := _options(problem):
        scores = _scores(problem, priorities, draw)
        best = min(options, key=lambda option: [scores[expander](option) for expander in (*chain, "price")])
        bins += best.packing.bins
        used = problem.limit_weights[:, best.offer] * best.nodes
        problem = replace(problem, counts=problem.counts - best.pods, limit_bounds=problem.limit_bounds - used)
    return bins


def _options(problem: Problem) -> list[Option]:
    options = []
    for offer in range(len(problem.prices) if problem.counts.any() else 0):
        packing, pods = fill(problem, offer), np.zeros_like(problem.counts)
        for each in packing.bins:
            for shape, count in each.pods:
                pods[shape] += count * each.nodes
        if pods.any():
            options.append(Option(offer, packing, pods, sum(each.nodes for each in packing.bins)))
    return options


def _scores(problem: Problem, priorities: Sequence[int], draw: Random) -> dict[str, Callable[[Option], float]]:
    """Lower is better."""

    def waste(option: Option) -> float:
        used: Floats = (option.pods @ problem.needs)[CPU_AND_MEMORY] / option.nodes
        return round(float(np.sum(1 - used / np.maximum(problem.room[option.offer, CPU_AND_MEMORY], 1))), 6)

    return {
        "price": lambda option: option.packing.cost / int(option.pods.sum()),
        "priority": lambda option: -priorities[option.offer],
        "least-waste": waste,
        "most-pods": lambda option: -int(option.pods.sum()),
        "least-nodes": lambda option: option.nodes,
        "random": lambda _: draw.random(),
    }
