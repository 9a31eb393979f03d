"""The pools, zone by zone."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from reconciler.core.fleet import Roster
from reconciler.core.insight.sight import Answer, Rest, Sight, Use
from reconciler.model.audit import Activity
from reconciler.model.nodes import Cause, Node
from reconciler.model.plan import Kept
from reconciler.model.pods import Pod


class Figures(Answer, frozen=True, kw_only=True):
    """Of a pool, or of one of its zones."""

    size: int  # With launches that AWS has yet to fill.
    ready: int
    coming: int
    unready: int
    going: int
    outdated: int
    backing_off: int  # Groups.
    min_size: int
    max_size: int
    use: Use | None
    nodes_by_type: dict[str, int]


class PoolStatus(Answer, frozen=True, kw_only=True):
    name: str
    autoscaling: bool
    rolls: bool
    retiring: bool
    unusable: list[str]
    total: Figures
    zones: dict[str, Figures]  # A group that spans zones is under all their names, joined by commas.


class Departure(Answer, frozen=True, kw_only=True):
    node: str
    pool: str
    cause: Cause
    phase: str
    waits_for: Kept | None


class Status(Answer, frozen=True, kw_only=True):
    healthy: bool
    nodes: int
    ready_nodes: int
    unmanaged_nodes: int
    pending_pods: int | None  # None if pods could not be listed.
    stuck_pods: list[str]
    pools: list[PoolStatus]
    backoffs: list[Rest]
    departures: list[Departure]
    activities: Sequence[Activity]


def take_status(sight: Sight, activities: Sequence[Activity]) -> Status:
    plan, fleet, snapshot = sight.plan, sight.situation.fleet, sight.situation.snapshot
    return Status(
        healthy=plan.cluster.healthy,
        nodes=len(snapshot.all(Node)),
        ready_nodes=sum(node.ready for node in snapshot.all(Node).values()),
        unmanaged_nodes=len(fleet.foreign),
        pending_pods=None if Pod in snapshot.unreadable else len(snapshot.pending),
        stuck_pods=sorted(pod.key for unplaced in plan.unplaced for pod in unplaced.pods),
        pools=[_pool(sight, name, rosters) for name, rosters in sorted(fleet.pools().items())],
        backoffs=[Rest.of(name, each.backoff) for name, each in plan.groups.items() if each.backoff],
        departures=[each for roster in fleet for each in _departures(sight, roster)],
        activities=activities,
    )


def _pool(sight: Sight, name: str, rosters: Sequence[Roster]) -> PoolStatus:
    groups = [roster.group for roster in rosters]
    zones = defaultdict(list)
    for roster in rosters:
        zones[",".join(roster.group.zones)].append(roster)
    return PoolStatus(
        name=name,
        autoscaling=any(group.policy.autoscaling for group in groups),
        rolls=any(group.rolls for group in groups),
        retiring=all(group.policy.retiring for group in groups),
        unusable=[f"{group.name}: {group.unusable}" for group in groups if group.unusable],
        total=_figures(sight, rosters, groups[0].policy.pool_min_nodes),
        zones={zone: _figures(sight, its_rosters) for zone, its_rosters in sorted(zones.items())},
    )


def _figures(sight: Sight, rosters: Sequence[Roster], least: int = 0) -> Figures:
    groups = [roster.group for roster in rosters]
    most, stated = sum(group.max_size for group in groups), groups[0].policy.pool_max_nodes
    blind = Pod in sight.situation.snapshot.unreadable
    return Figures(
        size=sum(roster.size for roster in rosters),
        ready=sum(len(roster.ready) for roster in rosters),
        coming=sum(roster.coming for roster in rosters),
        unready=sum(len(roster.unready) + len(roster.overdue) for roster in rosters),
        going=sum(len(roster.removing) for roster in rosters),
        outdated=sum(instance.outdated for group in groups for instance in group.live),
        backing_off=sum(sight.plan.groups[group.name].backoff is not None for group in groups),
        min_size=max(least, sum(group.min_size for group in groups)),
        max_size=most if stated is None else min(most, stated),
        use=None if blind else sight.use_of(node for roster in rosters for node in sight.nodes_of(roster)),
        nodes_by_type=dict(Counter(instance.instance_type for group in groups for instance in group.live)),
    )


def _departures(sight: Sight, roster: Roster) -> list[Departure]:
    plan = sight.plan
    return [
        Departure(
            node=node.name,
            pool=roster.group.policy.pool,
            cause=node.removal.cause if node.removal else plan.leaving[node.name],
            phase=node.removal.phase if node.removal else "waiting",
            waits_for=plan.kept.get(node.name),
        )
        for node in sight.nodes_of(roster)
        if node.removal or node.name in plan.leaving
    ]
