"""A node that has to go."""

from typing import NamedTuple

from reconciler.core.fleet import Roster
from reconciler.model.nodes import Cause, Node, Phase


class Order(NamedTuple):
    roster: Roster
    node: Node
    cause: Cause


def registered(roster: Roster) -> list[Node]:
    """The nodes of its live instances, oldest first."""
    nodes = (*roster.ready, *roster.starting, *roster.unready, *roster.removing)
    return sorted(nodes, key=lambda node: (node.created_at, node.name))


def is_marked(node: Node, cause: Cause) -> bool:
    return node.removal is not None and node.removal.cause is cause


def is_terminating(node: Node) -> bool:
    return node.removal is not None and node.removal.phase is Phase.TERMINATING
