"""Keeping a node that need not go is quicker than buying another."""

from collections import Counter

import numpy as np
from msgspec.structs import replace

from reconciler.core.causes import TERMS
from reconciler.core.demand import in_order
from reconciler.core.layout import Layout
from reconciler.core.scale_up import Growth
from reconciler.core.situation import Situation
from reconciler.model.names import CORDON_TAINT, REMOVAL_TAINT
from reconciler.model.nodes import Node, Phase
from reconciler.model.plan import Mark


def reprieves(situation: Situation, growth: Growth) -> list[Mark]:
    """Release as many draining nodes as it takes to hold the pods for which nodes are about to be bought."""
    shapes = Counter(pod.shape for launch in growth.launches for pod in launch.pods)
    going = [
        node
        for _, node in situation.fleet.removals()
        if node.removal and TERMS[node.removal.cause].voluntary and node.removal.phase is not Phase.TERMINATING
        if node.ready
    ]
    if not shapes or not (going := going + _left_tainted(situation)):
        return []
    layout = Layout(situation.snapshot)
    for node in going:
        row = layout.rows[node.name]
        layout.nodes[row] = _released(node)
        for pod in situation.snapshot.pods_on(node.name):
            if pod.shape.terminating:
                layout.place(pod.shape, row, -1)
    going.sort(key=lambda node: -len(situation.snapshot.pods_on(node.name)))  # That spares the most evictions.
    rows = np.array([layout.rows[node.name] for node in going])
    booked = {row for shape in in_order(shapes) for row in layout.fill(shape, shapes[shape], rows)}
    needed = [node for node in going if layout.rows[node.name] in booked]
    if any(node.removal for node in needed):
        situation.lasting.drain_failed_at = situation.now
    return [Mark(node=node, removal=None, why="pending pods need it") for node in needed]


def _left_tainted(situation: Situation) -> list[Node]:
    """By an earlier autoscaler."""
    nodes = (node for roster in situation.fleet for node in roster.ready if node.taints and not node.cordoned)
    return [node for node in nodes if any(taint.key == REMOVAL_TAINT for taint in node.taints)]


def _released(node: Node) -> Node:
    return replace(
        node,
        cordoned=False,
        taints=tuple(taint for taint in node.taints if not taint.key.startswith((REMOVAL_TAINT, CORDON_TAINT))),
    )
