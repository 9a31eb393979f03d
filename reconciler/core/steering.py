"""Nominates pending pods for the nodes that were bought for them, so that the scheduler follows the packing.

A nomination is only a hint: the scheduler tries that node first, and keeps its room from pods of no higher priority.
"""

from collections import Counter, defaultdict

from reconciler.core.demand import Demand
from reconciler.core.scale_up import Growth
from reconciler.core.situation import Situation
from reconciler.model.nodes import Node
from reconciler.model.plan import Nominate
from reconciler.model.pods import Shape

NEW_SECONDS = 300


def steer(situation: Situation, demand: Demand, growth: Growth) -> list[Nominate]:
    """A pod keeps its seat from pass to pass, since a nomination takes a while to show and is often cleared."""
    memory, known = situation.memory, situation.memory.seats
    if not situation.settings.steer or not demand.pending:
        memory.seats = {}
        return []
    seats = memory.seats = _seats(situation, demand, growth)
    serving = {node.name for node in situation.fleet.foreign}
    serving.update(node.name for roster in situation.fleet for node in roster.ready)
    return [
        Nominate(pod=pod, node_name=seats.get(pod.uid, ""))
        for pods in demand.pending.values()
        for pod in pods
        if seats.get(pod.uid, "") != pod.nominated_node
        # On a node that is serving, a nomination may be the scheduler's own.
        if pod.nominated_node not in serving or pod.nominated_node == known.get(pod.uid)
    ]


def _seats(situation: Situation, demand: Demand, growth: Growth) -> dict[str, str]:
    nodes, known = situation.snapshot.all(Node), situation.memory.seats
    free: dict[Shape, Counter[str]] = defaultdict(Counter)
    for name, cargo in growth.cargo.items():
        if situation.now - nodes[name].created_at < NEW_SECONDS:  # The scheduler fills older room by itself.
            for shape, count in cargo.items():
                free[shape][name] = count
    seats = {}
    for shape in [shape for shape in demand.pending if shape in free]:
        unseated = []
        for pod in demand.pending[shape]:
            if free[shape][name := known.get(pod.uid, pod.nominated_node)] > 0:
                free[shape][name] -= 1
                seats[pod.uid] = name
            else:
                unseated.append(pod)
        unseated.sort(key=lambda pod: not pod.unschedulable)
        seats.update(zip((pod.uid for pod in unseated), free[shape].elements(), strict=False))
    return seats
