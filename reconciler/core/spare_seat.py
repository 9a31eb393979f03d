"""One spare seat for a large burst. A pod can lose its seat to a smaller one, and the last nodes have no slack."""

from collections import Counter

from reconciler.core.situation import Situation
from reconciler.model.pods import Shape

NAMESPACE = "@steering"
LEAST_MIXED_NODES = 20  # So that the spare is a few percent of the purchase.
LEAST_NODES_A_SHAPE = 3  # A lone giant is not worth a second node.


def at_risk(situation: Situation) -> list[Shape]:
    """Only until nodes register: after that the spare would come too late. Pods that are alike can swap seats."""
    bookings = situation.memory.bookings
    if not situation.settings.steer or bookings.starting:
        return []
    mixed = [cargo for nodes in bookings.by_group.values() for _, cargo in nodes if len(cargo) > 1]
    if len(mixed) < LEAST_MIXED_NODES:
        return []
    nodes = Counter(shape for cargo in mixed for shape in cargo)
    return [shape for shape, count in nodes.items() if count >= LEAST_NODES_A_SHAPE]


def seat_for(shape: Shape) -> Shape:
    """Its size and its choice of nodes, without its volumes or its bearing on other pods."""
    return Shape(
        namespace=NAMESPACE, requests=shape.requests, node_terms=shape.node_terms, tolerations=shape.tolerations
    )
