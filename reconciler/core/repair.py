"""Removes instances that never joined and nodes that have died, and taints that nobody owns."""

from collections.abc import Iterator

from reconciler.core.fleet import Roster, never_served
from reconciler.core.situation import Situation, overridden
from reconciler.model.groups import Group
from reconciler.model.names import CANDIDATE_TAINT, REMOVAL_TAINT
from reconciler.model.nodes import Cause, Node, Phase
from reconciler.model.plan import Hold, Kept, Mark, Terminate

REPAIR_GAP_SECONDS = 60  # A fault that spreads must not take the cluster with it.


def never_joined(situation: Situation) -> list[Terminate]:
    duds = [
        Terminate(group=roster.group.name, instance_id=instance, node=node, cause=Cause.NEVER_JOINED)
        for roster in situation.fleet
        if not _why_left_alone(roster.group)
        for instance, node in _duds(situation, roster)
    ]
    return duds[: situation.settings.max_removals]


def dead(situation: Situation, paused: Kept | None, kept: dict[str, Kept]) -> list[Terminate]:
    """Adds to `kept` the nodes that are down and staying."""
    terminations = []
    for roster in situation.fleet:
        # A node may die in the middle of a drain that waits for one of its pods.
        for node in (*roster.unready, *roster.removing, *_unwanted_starters(situation, roster)):
            if node.ready or (node.removal and node.removal.phase is Phase.TERMINATING):
                continue
            if hold := _why_not_yet(situation, roster, node, paused):
                kept[node.name] = hold
            else:
                situation.lasting.repaired_at = situation.now
                group = roster.group.name
                terminations.append(Terminate(group=group, instance_id=node.instance_id, node=node, cause=Cause.DEAD))
    return terminations


def leftover_taints(situation: Situation) -> list[Mark]:
    leftovers = [
        Mark(node=node, removal=None, why="an earlier autoscaler left it tainted")
        for roster in situation.fleet
        for node in roster.ready
        if node.taints and any(taint.key in (REMOVAL_TAINT, CANDIDATE_TAINT) for taint in node.taints)
    ]
    return leftovers + [
        Mark(node=node, removal=None, why="it is in none of the groups that Tidepool manages")
        for node in situation.fleet.foreign
        if _is_abandoned(situation, node)
    ]


def _is_abandoned(situation: Situation, node: Node) -> bool:
    """A tainted one is given time, in case it has only outlived its instance."""
    if not node.removal or not node.ready or node.malformed or situation.snapshot.outdated:
        return False
    stale = situation.now >= node.removal.since + situation.settings.provision_seconds
    return stale or node.removal.phase is Phase.MAKING_ROOM


def _why_left_alone(group: Group) -> str:
    return "its group is letting it go on running" if group.policy.retiring == "detach" else group.unusable


def _duds(situation: Situation, roster: Roster) -> Iterator[tuple[str, Node | None]]:
    yield from ((instance, None) for instance in roster.overdue)
    for node in roster.unready:
        if never_served(node, situation.snapshot) and not node.protected:
            yield node.instance_id, node


def _unwanted_starters(situation: Situation, roster: Roster) -> Iterator[Node]:
    """An unready time below the provision time also ends a node that has yet to be Ready, unless it is waited for."""
    group = roster.group
    if group.policy.declared or roster.off_limits or roster.staying <= group.min_size:
        return  # Its pool's minimum, its headroom or a rollout would buy it again.
    for node in roster.starting:
        if node.name not in situation.memory.bookings.by_node and situation.now >= _dead_at(situation, group, node):
            yield node


def _dead_at(situation: Situation, group: Group, node: Node) -> float:
    unready_seconds = overridden(situation.settings.unready_seconds, group.policy.unready_seconds)
    return (node.ready_changed_at or node.created_at) + unready_seconds


def _why_not_yet(situation: Situation, roster: Roster, node: Node, paused: Kept | None) -> Kept | None:
    settings, group = situation.settings, roster.group
    if node.protected:
        return Kept(Hold.PROTECTED, "it is not Ready, but is annotated to stay")
    if (why := _why_left_alone(group)) or not (settings.scale_down and settings.remove_unready):
        return Kept(Hold.DISABLED, why or "it is not Ready, but removing such nodes is off")
    until = max(_dead_at(situation, group, node), situation.lasting.repaired_at + REPAIR_GAP_SECONDS)
    return paused or (Kept(Hold.UNREADY, "it is not Ready, and may recover", until) if situation.now < until else None)
