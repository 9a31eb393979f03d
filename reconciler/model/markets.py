"""Which market a node was bought in, by the labels of whoever bought it."""

from reconciler.model.groups import Market
from reconciler.model.names import MARKET_LABEL
from reconciler.model.nodes import Node

_LABELS = (MARKET_LABEL, "eks.amazonaws.com/capacityType", "karpenter.sh/capacity-type", "node-lifecycle")


def market_of(node: Node) -> Market:
    return "spot" if any(node.labels.get(label, "").lower() == "spot" for label in _LABELS) else "on-demand"
