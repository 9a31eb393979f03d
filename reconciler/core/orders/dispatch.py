"""Compares the nodes that have to go with those that are marked, pool by pool."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property

from reconciler.core.blockers import evictable, obstacle, spent_budget
from reconciler.core.budget import budgets_left
from reconciler.core.causes import TERMS
from reconciler.core.fleet import Roster
from reconciler.core.orders import downsizing, notices, rollout
from reconciler.core.orders.order import Order, is_marked, is_terminating
from reconciler.core.situation import Situation
from reconciler.model.groups import Group
from reconciler.model.nodes import Cause, Node, Phase, Removal
from reconciler.model.plan import Action, Hold, Kept, Mark
from reconciler.model.pods import Pod

# A mark for one of these lasts only as long as its reason does.
LAPSES = {
    Cause.ROLLOUT: "it is no longer to be replaced",
    Cause.RESIZED: "its pool is no longer too large",
    Cause.RETIRED: "its group is no longer being deleted",
    Cause.FORCED: "its group is no longer being deleted",
}
QUEUED = Kept(Hold.QUEUED, "its pool's disruption budget is in use")


class Orders:
    def __init__(self, situation: Situation, paused: Kept | None) -> None:
        self._situation, self._paused = situation, paused
        self._stale = bool(situation.snapshot.outdated & {Group, Node, Pod})
        self._rollouts = rollout.Rollouts(situation)
        self._blocked: dict[str, Kept] = {}
        self.actions: list[Action] = []
        self.launches = self._rollouts.launches
        self.kept: dict[str, Kept] = {}  # Why each node whose turn has not come is waiting.
        self.leaving: dict[str, Cause] = {}

    def give(self) -> None:
        situation = self._situation
        notices.take_notices(situation)
        downsizing.track_surpluses(situation)
        for pool in situation.fleet.pools().values():
            orders: dict[str, Order] = {}
            for order in self._orders(pool):
                orders.setdefault(order.node.name, order)
                self.leaving.setdefault(order.node.name, order.cause)
            for roster in pool if not self._stale else ():
                self._follow_up(pool, roster, orders)
            for order in orders.values():
                self._begin(pool, order)
        situation.memory.blocked = self._blocked

    def _orders(self, pool: Sequence[Roster]) -> Iterator[Order]:
        """Those that cannot wait come first."""
        situation = self._situation
        pool = [roster for roster in pool if roster.group.instances and roster.group.policy.retiring != "detach"]
        orders = [order for roster in pool for order in notices.noticed(situation, roster)]
        if pool := [roster for roster in pool if not roster.group.unusable or roster.group.policy.retiring]:
            orders += [order for roster in pool for order in downsizing.retired(roster)]
            orders += [order for roster in pool for order in downsizing.beyond_desired(situation, roster)]
            orders += downsizing.beyond_maximum(situation, pool)
            old = [order for roster in pool for order in rollout.outdated(roster)]
            orders += sorted(old, key=lambda order: (order.node.created_at, order.node.name))
        yield from sorted(orders, key=lambda order: TERMS[order.cause].room_first)

    def _follow_up(self, pool: Sequence[Roster], roster: Roster, orders: dict[str, Order]) -> None:
        self.actions += notices.needless_holds(self._situation, roster)
        if not roster.removing:
            return
        lapsed = [(node, why) for node in roster.removing if (why := _lapse(roster, node, orders.get(node.name)))]
        for node, why in lapsed or ([] if self._paused else self._rollouts.replace(pool, roster)):
            if node.name not in orders or TERMS[orders[node.name].cause].room_first:
                self.actions.append(Mark(node=node, removal=None, why=why))
        for node in roster.removing:
            if node.removal and not TERMS[node.removal.cause].voluntary:
                self.leaving[node.name] = node.removal.cause

    def _begin(self, pool: Sequence[Roster], order: Order) -> None:
        roster, node, cause = order
        if not TERMS[cause].room_first:
            self._force(order)
        elif node.removal:
            return
        elif kept := self._paused or self._why_not_yet(pool, order):
            self.kept[node.name] = kept
        else:
            self._budgets[roster.group.policy.pool] -= 1
            size = rollout.group_size(roster) if cause is Cause.ROLLOUT else 0
            removal = Removal(cause=cause, phase=Phase.MAKING_ROOM, since=self._situation.now, group_size=size)
            self.actions.append(Mark(node=node, removal=removal))

    def _force(self, order: Order) -> None:
        """This takes over from any removal that would wait."""
        roster, node, cause = order
        if is_terminating(node):
            if node.instance_id not in roster.held:
                return
        elif is_marked(node, cause) or is_marked(node, Cause.INTERRUPTED):
            return
        if self._paused and cause is Cause.SHRUNK:
            self.kept[node.name] = self._paused
        else:
            removal = Removal(cause=cause, phase=Phase.DRAINING, since=self._situation.now)
            self.actions.append(Mark(node=node, removal=removal))

    def _why_not_yet(self, pool: Sequence[Roster], order: Order) -> Kept | None:
        roster, node, cause = order
        group = roster.group
        if cause is Cause.RETIRED and group.min_size:
            return Kept(Hold.MINIMUM_SIZE, f"{group.name} has a minimum size of {group.min_size}")
        # Removing an empty node disrupts nothing, but replacing one costs a launch.
        if self._budgets[group.policy.pool] <= 0 and (cause is Cause.ROLLOUT or evictable(self._situation, node)):
            return QUEUED
        if kept := self._obstacle(order):
            self._blocked[node.name] = kept
            return kept
        return self._rollouts.admit(pool, order) if cause is Cause.ROLLOUT else None

    def _obstacle(self, order: Order) -> Kept | None:
        """A node that cannot be drained is not marked, so that it uses no budget. It is looked at once a review."""
        situation, node = self._situation, order.node
        if situation.now < situation.memory.review_at and node.name in situation.memory.blocked:
            return situation.memory.blocked[node.name]
        budgets = (spent_budget(situation, pod) for pod in evictable(situation, node))
        return obstacle(situation, node, order.cause) or next(filter(None, budgets), None)

    @cached_property
    def _budgets(self) -> Counter[str]:
        return budgets_left(self._situation)


def _lapse(roster: Roster, node: Node, order: Order | None) -> str:
    """Why the node's mark no longer stands, if it does not."""
    if node.removal is None or is_terminating(node):
        return ""
    if roster.group.policy.retiring == "detach":
        return "its group is letting it go on running"
    cause = node.removal.cause
    if cause in LAPSES and (order is None or (order.cause is not cause and node.removal.phase is Phase.MAKING_ROOM)):
        return LAPSES[cause]
    if cause is Cause.FORCED and order and order.cause is not cause:
        return "its group is no longer being deleted by force"
    if (cause in LAPSES or cause is Cause.MAINTENANCE) and TERMS[cause].room_first and node.protected:
        return "it is annotated to stay"
    return ""
