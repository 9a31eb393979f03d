"""Whether the pods of a node that has to go have somewhere to go."""

from reconciler.core.demand import needing_room
from reconciler.core.drain.departure import Departure
from reconciler.core.fleet import Roster
from reconciler.core.scale_up import Growth
from reconciler.core.situation import Situation
from reconciler.model.nodes import Cause, Node, Phase
from reconciler.model.plan import Hold, Kept


def lack_of_room(situation: Situation, growth: Growth, departure: Departure) -> Kept | None:
    if departure.removal.phase is Phase.MAKING_ROOM:
        is_rollout = departure.removal.cause is Cause.ROLLOUT
        wait = _for_replacement(situation, departure) if is_rollout else _for_minimum(situation, growth, departure)
        if wait:
            return wait
    for pod in needing_room(situation, departure.node):
        if situation.successor(pod) not in growth.waiting:
            continue
        if any(_is_growing(roster, growth) for roster in situation.fleet):
            return Kept(Hold.MAKING_ROOM, f"a node for {pod.key} is not Ready yet")
        return Kept(Hold.FITS_NOWHERE, f"no node has room for {pod.key}, and no group can add one")
    return None


def _for_replacement(situation: Situation, departure: Departure) -> Kept | None:
    """A node can be Ready without its network or storage agent. The old node's pods are not to find that out."""
    roster, old = departure.roster, departure.node
    newest = max((node for node in roster.ready if node.instance_id not in roster.outdated), key=_age, default=None)
    if newest is None or any(node is old for node in roster.unreplaced()):
        return Kept(Hold.MAKING_ROOM, "its replacement is not Ready yet")
    working = {pod.owner for pod in situation.snapshot.pods_on(old.name) if pod.shape.daemon and pod.ready}
    for pod in situation.snapshot.pods_on(newest.name):
        if pod.owner and pod.owner in working and not pod.ready:
            return Kept(Hold.MAKING_ROOM, f"{pod.key} is not Ready on the new node {newest.name}")
    return None


def _for_minimum(situation: Situation, growth: Growth, departure: Departure) -> Kept | None:
    policy = departure.roster.group.policy
    if not policy.pool_min_nodes:
        return None
    pool = situation.fleet.pools()[policy.pool]
    ready = sum(len(roster.ready) for roster in pool)
    if ready < policy.pool_min_nodes and any(_is_growing(roster, growth) for roster in pool):
        return Kept(Hold.MAKING_ROOM, f"pool {policy.pool} is getting a node to keep its minimum size")
    return None


def _is_growing(roster: Roster, growth: Growth) -> bool:
    return roster.coming > 0 or any(launch.group == roster.group.name for launch in growth.launches)


def _age(node: Node) -> tuple[float, str]:
    return node.created_at, node.name
