"""Nominates pending pods for the nodes that were bought for them, so that the scheduler follows the packing.

A nomination is only a hint: the scheduler tries that node first, and keeps its room from pods of no higher priority.
"""

from collections import Counter, defaultdict

from reconciler.core.demand import Demand
from reconciler.core.scale_up import Growth
from reconciler.core.situation import Situation
from reconciler.model.plan import Nominate
from reconciler.model.pods import Shape
from reconciler.model.selectors import Selector

NEW_SECONDS = 60  # After this long Ready, a node is left to the scheduler, which may know better.


def steer(situation: Situation, demand: Demand, growth: Growth) -> list[Nominate]:
    """A pod keeps its seat from pass to pass, since a nomination takes a while to show and is often cleared."""
    memory = situation.memory
    if not situation.settings.steer or not demand.pending:
        memory.seats, memory.past_seats = {}, frozenset()
        return []
    seats = memory.seats = _seats(situation, demand, growth)
    waiting = {pod.uid for pods in demand.pending.values() for pod in pods}
    memory.past_seats = frozenset(seat for seat in memory.past_seats if seat[0] in waiting).union(seats.items())
    serving = {node.name for node in situation.fleet.foreign}
    serving.update(node.name for roster in situation.fleet for node in roster.ready)
    return [
        Nominate(pod=pod, node_name=seats.get(pod.uid, ""))
        for pods in demand.pending.values()
        for pod in pods
        if seats.get(pod.uid, "") != pod.nominated_node
        # On a node that is serving, a nomination may be the scheduler's own.
        if pod.nominated_node not in serving or (pod.uid, pod.nominated_node) in memory.past_seats
    ]


def _seats(situation: Situation, demand: Demand, growth: Growth) -> dict[str, str]:
    known = situation.memory.seats
    new = {node.name for roster in situation.fleet for node in roster.starting}
    ready_after = situation.now - NEW_SECONDS
    new.update(node.name for roster in situation.fleet for node in roster.ready if node.ready_changed_at > ready_after)
    free: dict[Shape, Counter[str]] = defaultdict(Counter)
    spread: Counter[tuple[str, str, Selector]] = Counter()
    for name in sorted(new & growth.cargo.keys()):
        for shape, count in growth.cargo[name].items():
            # The scheduler counts a node's nominees against each other's skew, so more would keep them all out.
            skews = {(name, shape.namespace, each.selector): each.max_skew for each in shape.spreads}
            free[shape][name] = max(min([count, *(skew - spread[key] for key, skew in skews.items())]), 0)
            spread.update(dict.fromkeys(skews, free[shape][name]))
    seats = {}
    for shape in [shape for shape in demand.pending if shape in free]:
        unseated = []
        for pod in demand.pending[shape]:
            if free[shape][name := known.get(pod.uid, pod.nominated_node)] > 0:
                free[shape][name] -= 1
                seats[pod.uid] = name
            elif pod.unschedulable:  # Any other may be binding to a node of the scheduler's choice.
                unseated.append(pod.uid)
        seats.update(zip(unseated, free[shape].elements(), strict=False))
    return seats
