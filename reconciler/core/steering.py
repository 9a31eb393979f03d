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
    if not situation.settings.steer or not demand.pending:
        return []
    starting = {node.name for roster in situation.fleet for node in roster.starting}
    failed = {node.name for roster in situation.fleet for node in (*roster.unready, *roster.removing, *roster.departed)}
    nodes = situation.snapshot.all(Node)
    seats: dict[Shape, Counter[str]] = defaultdict(Counter)
    for name, cargo in growth.cargo.items():
        for shape, count in cargo.items():
            seats[shape][name] = count
    nominations = []
    for shape, pods in demand.pending.items():
        free, unseated = seats[shape], []
        for pod in pods:
            if free[pod.nominated_node] > 0:
                free[pod.nominated_node] -= 1
            else:
                unseated.append(pod)
        # Left to itself, the scheduler fills the room that has long been there.
        targets = (name for name in free.elements() if situation.now - nodes[name].created_at < NEW_SECONDS)
        for pod in sorted(unseated, key=lambda pod: not pod.unschedulable):
            held = pod.nominated_node
            if held in nodes and held not in starting and held not in failed:
                continue  # The scheduler's own, or ours and about to bind.
            if (target := next(targets, "")) != held:
                nominations.append(Nominate(pod=pod, node_name=target))
    return nominations
