"""Why a node is still there, and until when."""

from collections.abc import Iterator

from reconciler.core.blockers import blockers, evictable, spent_budget
from reconciler.core.consolidation.sweep import consolidates
from reconciler.core.fleet import Roster
from reconciler.core.insight.sight import Answer, Sight, Use, misfit
from reconciler.core.limits import Limits
from reconciler.core.scale_down import cooldown
from reconciler.core.utilization import Utilization
from reconciler.model.names import INSTANCE_TYPE, ZONE
from reconciler.model.nodes import Cause, Node, Phase
from reconciler.model.plan import Hold, Kept, Mark, Terminate


class NodeAnswer(Answer, frozen=True, kw_only=True):
    node: str
    instance: str
    instance_type: str
    zone: str
    pool: str | None = None  # None if it is in none of our groups.
    group: str | None = None
    usd_per_hour: float | None = None
    pods: int  # That a drain would evict.
    use: Use | None
    threshold: float | None = None  # Below this use it may go.
    consolidates: bool = False
    cause: Cause | None = None  # Why it is going, or has to.
    phase: Phase | None = None  # None until it is marked.
    kept: Kept | None = None  # The planner's verdict.
    also: list[Kept]  # What would keep it if that did not.


def explain_node(sight: Sight, node: Node) -> NodeAnswer:
    situation = sight.situation
    group = situation.snapshot.group_of(node)
    roster = situation.fleet.rosters[group.name] if group else None
    kept = sight.plan.kept.get(node.name) or _standing_aside(sight, node, roster)
    cause = _cause(sight, node, roster)
    ready = roster if roster and node in roster.ready else None
    return NodeAnswer(
        node=node.name,
        instance=node.instance_id,
        instance_type=node.labels.get(INSTANCE_TYPE, ""),
        zone=node.labels.get(ZONE, ""),
        pool=group.policy.pool if group else None,
        group=group.name if group else None,
        usd_per_hour=group.usd_per_hour if group else None,
        pods=len(evictable(situation, node)),
        use=sight.use_of([node]),
        threshold=Utilization(situation).of(ready, [node]).thresholds[0] if ready else None,
        consolidates=bool(group and consolidates(situation, group)),
        cause=cause,
        phase=node.removal.phase if node.removal else None,
        kept=kept,
        also=[each for each in dict.fromkeys(_holds(sight, node, ready)) if each != kept]
        if ready and not cause
        else [],
    )


def _standing_aside(sight: Sight, node: Node, roster: Roster | None) -> Kept | None:
    if node not in sight.situation.fleet.foreign:
        return None
    if roster is None:
        return Kept(Hold.DISABLED, "it is in none of the groups that Tidepool manages")
    why = f"it cannot be read: {node.malformed}" if node.malformed else "its instance is not in service in its group"
    return Kept(Hold.DISABLED, why)


def _cause(sight: Sight, node: Node, roster: Roster | None) -> Cause | None:
    if node.removal:
        return node.removal.cause
    if roster and node in roster.departed:
        return Cause.INTERRUPTED
    for action in sight.plan.actions:
        if isinstance(action, Mark) and action.node == node and action.removal:
            return action.removal.cause
        if isinstance(action, Terminate) and action.node == node:
            return action.cause
    return sight.plan.leaving.get(node.name)


def _holds(sight: Sight, node: Node, roster: Roster) -> Iterator[Kept]:
    situation, group = sight.situation, roster.group
    if floor := Limits(situation).floor(group, node.labels.get(ZONE, group.zones[0])):
        yield Kept(Hold.MINIMUM_SIZE, floor)
    yield from blockers(situation, node)
    yield from filter(None, (spent_budget(situation, pod) for pod in evictable(situation, node)))
    yield from filter(None, (misfit(sight.rehearsal(), node), cooldown(situation)))
