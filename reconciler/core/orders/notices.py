"""What AWS's notices and termination hooks ask for."""

from collections.abc import Iterator

from reconciler.core.blockers import evictable
from reconciler.core.fleet import Roster
from reconciler.core.orders.order import Order, is_terminating, registered
from reconciler.core.situation import Situation
from reconciler.model.lifecycle import Notice
from reconciler.model.nodes import Cause, Node
from reconciler.model.plan import LetGo

AVOID_SECONDS = 900
LAST_CALL_SECONDS = 3600  # This near to its maintenance, a node no longer waits for room or for its turn.
URGENCY = ("advice", "maintenance", "ending", "warning")


def take_notices(situation: Situation) -> None:
    """Remember the most urgent for each of our instances, so that order and repetition do not matter."""
    lasting, heard = situation.lasting, situation.snapshot.all(Notice)
    avoided = {name: until for name, until in lasting.avoided_until.items() if situation.now < until}
    if heard or lasting.notices:
        groups = {instance.id: roster.group for roster in situation.fleet for instance in roster.group.instances}
        known = {instance: notice for instance, notice in lasting.notices.items() if instance in groups}
        for notice in heard.values():
            last = known.get(notice.instance_id)
            if notice.instance_id in groups and (last is None or _urgency(notice) > _urgency(last)):
                known[notice.instance_id] = notice
                if notice.kind in ("warning", "advice"):
                    avoided[groups[notice.instance_id].name] = situation.now + AVOID_SECONDS
        lasting.notices = known
    lasting.avoided_until = avoided
    for name in avoided.keys() & situation.fleet.rosters.keys():
        situation.fleet.rosters[name].avoided = True


def noticed(situation: Situation, roster: Roster) -> Iterator[Order]:
    """Advice removes no node: its replacement might be given the same advice, and so on without end."""
    for node in roster.departed:
        if node.instance_id in roster.held and _needs_draining(situation, node):
            yield Order(roster, node, Cause.INTERRUPTED)
    for node in registered(roster) if situation.lasting.notices else ():
        notice = situation.lasting.notices.get(node.instance_id)
        if notice and notice.kind != "advice":
            can_wait = notice.kind == "maintenance" and not 0 < notice.due_at <= situation.now + LAST_CALL_SECONDS
            yield Order(roster, node, Cause.MAINTENANCE if can_wait else Cause.INTERRUPTED)


def needless_holds(situation: Situation, roster: Roster) -> Iterator[LetGo]:
    """The hook also holds the instances that we drained and terminated ourselves, and those with no working node."""
    for instance in sorted(roster.held):
        node = situation.snapshot.nodes_by_instance.get(instance)
        if node is None or not _needs_draining(situation, node):
            yield LetGo(group=roster.group.name, instance_id=instance)


def _needs_draining(situation: Situation, node: Node) -> bool:
    """A node that we terminated for dead may have come back to life."""
    return node.ready and (not is_terminating(node) or bool(evictable(situation, node)))


def _urgency(notice: Notice) -> tuple[int, bool, float]:
    return URGENCY.index(notice.kind), notice.due_at > 0, -notice.due_at
