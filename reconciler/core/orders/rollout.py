"""Replaces outdated nodes: one canary, and always the new node first, from the old one's own group.

A mark records how many nodes the group is to have without the old one, so a successor knows what is left to launch.
"""

from collections.abc import Sequence
from functools import cached_property

from msgspec.structs import replace

from reconciler.core.fleet import Roster
from reconciler.core.limits import Limits, pool_limit
from reconciler.core.orders.order import Order, is_marked, registered
from reconciler.core.setbacks import TIMEOUT
from reconciler.core.situation import Situation
from reconciler.model.groups import Group
from reconciler.model.nodes import Cause, Node
from reconciler.model.plan import Hold, Kept, Launch

CANARY_FIRST = Kept(Hold.QUEUED, "one node of its pool is being replaced first, as a trial")


def outdated(roster: Roster) -> list[Order]:
    if not roster.outdated or not roster.group.rolls:
        return []
    return [Order(roster, node, Cause.ROLLOUT) for node in registered(roster) if node.instance_id in roster.outdated]


class Rollouts:
    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._halts: dict[str, Kept | None] = {}
        self._begun: set[str] = set()  # Pools.
        self.launches: list[Launch] = []

    @cached_property
    def _limits(self) -> Limits:
        return Limits(self._situation)

    def admit(self, pool: Sequence[Roster], order: Order) -> Kept | None:
        """Why the node's turn has not come. If it has, its replacement is counted against the limits."""
        roster, group = order.roster, order.roster.group
        if not any(node is order.node for node in roster.ready):
            return Kept(Hold.UNREADY, "it is not Ready")
        if halt := self._halt(pool):
            return halt
        if self._is_on_trial(pool):
            return CANARY_FIRST
        if group.policy.pool_max_nodes is not None:
            self._limits.left[pool_limit(group)] += 1  # As it will be once the node is marked.
        if refusal := self._take(group):
            if group.policy.pool_max_nodes is not None:
                self._limits.left[pool_limit(group)] -= 1
            return refusal
        self._begun.add(group.policy.pool)
        return None

    def replace(self, pool: Sequence[Roster], roster: Roster) -> list[tuple[Node, str]]:
        """Launch what the marked nodes lack. Return those for which nothing is coming, and why."""
        waiting = roster.unreplaced()
        if not waiting:
            return []
        if halt := self._halt(pool):
            return [(node, halt.detail) for node in waiting]
        lacking, count, refusal = group_size(roster) - len(roster.ready) - roster.coming, 0, None
        while count < lacking and not (refusal := self._take(roster.group)):
            count += 1
        if count:
            self._launch(roster, count)
        why = refusal.detail if refusal else "its group has changed, so its turn begins again"
        return [(node, why) for node in waiting[roster.coming :] if refusal or not roster.coming]

    def _launch(self, roster: Roster, count: int) -> None:
        group = roster.group
        self.launches.append(Launch(group=group.name, count=count, size_before=roster.size, purpose="a rollout"))
        roster.group = replace(group, desired=roster.size + count)  # The rest of this pass counts on them.

    def _take(self, group: Group) -> Kept | None:
        if refusal := self._limits.refusal(group):
            return Kept(Hold.HALTED, f"{group.name} cannot launch its replacement: {refusal.detail}")
        self._limits.add(group, group.zones[0])
        return None

    def _halt(self, pool: Sequence[Roster]) -> Kept | None:
        name = pool[0].group.policy.pool
        if name not in self._halts:
            faults = (_fault(self._situation, roster) for roster in pool)
            self._halts[name] = next(
                (Kept(Hold.HALTED, f"the rollout has halted: {why}") for why in faults if why), None
            )
        return self._halts[name]

    def _is_on_trial(self, pool: Sequence[Roster]) -> bool:
        """Whether a node is being replaced, and none has been yet."""
        marked = sum(is_marked(node, Cause.ROLLOUT) for roster in pool for node in roster.removing)
        new = sum(
            node.instance_id not in roster.outdated for roster in pool if roster.group.rolls for node in roster.ready
        )
        return (marked > 0 or pool[0].group.policy.pool in self._begun) and new <= marked


def group_size(roster: Roster) -> int:
    """What the group is to have once every node that is marked, or is marked now, has its replacement."""
    promised = (node.removal.group_size for node in roster.unreplaced() if node.removal)
    return max((len(roster.ready) + roster.coming, *promised))


def _fault(situation: Situation, roster: Roster) -> str:
    """What suggests that the group's new nodes do not work."""
    if not roster.group.rolls:
        return ""
    backoff = situation.backoff(roster.group)
    if backoff and backoff.code == TIMEOUT:
        return f"in {roster.group.name}, {backoff.message}"
    new = (node for node in roster.unready if node.instance_id not in roster.outdated)
    return next((f"the new node {node.name} is not Ready" for node in new), "")
