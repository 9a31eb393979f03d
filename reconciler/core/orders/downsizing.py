"""Groups that are being deleted, and pools and groups that have more nodes than they may."""

from collections import Counter
from collections.abc import Iterator, Sequence

from reconciler.core.blockers import blockers, evictable, obstacle
from reconciler.core.drain import READ_LAG_SECONDS
from reconciler.core.fleet import Roster
from reconciler.core.orders.order import Order, is_marked, registered
from reconciler.core.situation import Situation
from reconciler.model.nodes import Cause, Node

_CAUSES = {"drain": Cause.RETIRED, "force": Cause.FORCED}


def retired(roster: Roster) -> list[Order]:
    cause = _CAUSES.get(roster.group.policy.retiring or "")
    return [Order(roster, node, cause) for node in registered(roster)] if cause else []


def beyond_maximum(situation: Situation, pool: Sequence[Roster]) -> Iterator[Order]:
    """Oldest first. Nodes that are yet to be Ready do not count, or a launch that fails would cost a working node."""
    most = pool[0].group.policy.pool_max_nodes
    rosters = [roster for roster in pool if not roster.group.policy.retiring]
    if most is None or sum(roster.live for roster in rosters) <= most:
        return
    orders = [
        Order(roster, node, Cause.RESIZED)
        for roster in rosters
        for node in (*roster.ready, *roster.unready, *roster.removing)
        if not node.removal or is_marked(node, Cause.RESIZED)
    ]
    # A node of a rollout keeps its place in the count until its replacement takes it.
    excess = len(orders) + sum(len(roster.unreplaced()) for roster in rosters) - most
    if excess <= 0:
        return

    def turn(order: Order) -> tuple[bool, bool, bool, float, str]:
        node = order.node
        blocked = obstacle(situation, node, Cause.RESIZED) is not None
        return not node.removal, node.ready, blocked, node.created_at, node.name

    left = Counter(order.roster.group.name for order in orders)
    for order in sorted(orders, key=turn):
        group = order.roster.group
        if excess and left[group.name] > group.min_size:
            excess, left[group.name] = excess - 1, left[group.name] - 1
            yield order


def track_surpluses(situation: Situation) -> None:
    known = situation.memory.surplus_since
    names = [roster.group.name for roster in situation.fleet if _surplus(roster) > 0]
    situation.memory.surplus_since = {name: known.get(name, situation.now) for name in names}


def beyond_desired(situation: Situation, roster: Roster) -> list[Order]:
    """Somebody has lowered the desired capacity, and AWS may not touch protected instances. The least busy go."""
    since = situation.memory.surplus_since.get(roster.group.name)
    if since is None or situation.now < since + READ_LAG_SECONDS:
        return []

    def turn(node: Node) -> tuple[bool, int, float, str]:
        return any(blockers(situation, node)), len(evictable(situation, node)), node.created_at, node.name

    nodes = sorted((*roster.ready, *roster.starting, *roster.unready), key=turn)
    return [Order(roster, node, Cause.SHRUNK) for node in nodes[: _surplus(roster)]]


def _surplus(roster: Roster) -> int:
    """Less the instances that are going anyway, and those that have yet to join: they will be the least busy."""
    group = roster.group
    if roster.live <= group.desired or group.policy.retiring:
        return 0
    if group.policy.declared and group.desired >= group.max_size:
        return 0  # A lowered maximum has pulled it down, and `beyond_maximum` is gentler.
    protected = sum(instance.protected for instance in group.live)
    return protected - group.desired - len(roster.removing) - len(roster.joining) - len(roster.overdue)
