"""The bill, how far it is from the least possible, and what keeps it up."""

from collections import defaultdict
from collections.abc import Sequence

from reconciler.core.fleet import Roster
from reconciler.core.insight.floor import least_usd_per_hour
from reconciler.core.insight.sight import Answer, Sight, Use, misfit
from reconciler.core.planner import CANDIDATE_HOLDS
from reconciler.model.plan import Hold

EARNING_HOLDS = (Hold.BUSY, Hold.STARTING, Hold.AWAITED)


class PoolCost(Answer, frozen=True, kw_only=True):
    name: str
    nodes: int
    spot_nodes: int
    use: Use | None
    usd_per_hour: float


class Blocker(Answer, frozen=True, kw_only=True):
    hold: Hold
    detail: str
    nodes: list[str]
    usd_per_hour: float  # Of those nodes: the most that lifting it could save.


class Cost(Answer, frozen=True, kw_only=True):
    usd_per_hour: float
    lower_bound_usd_per_hour: float
    unmanaged_nodes: int  # They are in neither figure.
    pools: list[PoolCost]
    blockers: list[Blocker]


def take_cost(sight: Sight) -> Cost:
    fleet = sight.situation.fleet
    pools = [_pool(sight, name, rosters) for name, rosters in fleet.pools().items()]
    return Cost(
        usd_per_hour=round(sum(pool.usd_per_hour for pool in pools), 6),
        lower_bound_usd_per_hour=round(least_usd_per_hour(sight), 6),
        unmanaged_nodes=len(fleet.foreign),
        pools=sorted(pools, key=lambda pool: (-pool.usd_per_hour, pool.name)),
        blockers=sorted(_blockers(sight), key=lambda blocker: (-blocker.usd_per_hour, blocker.nodes)),
    )


def _pool(sight: Sight, name: str, rosters: Sequence[Roster]) -> PoolCost:
    return PoolCost(
        name=name,
        nodes=sum(roster.live for roster in rosters),
        spot_nodes=sum(roster.live for roster in rosters if roster.group.market == "spot"),
        use=sight.use_of(node for roster in rosters for node in sight.nodes_of(roster)),
        usd_per_hour=round(sum(roster.live * roster.group.usd_per_hour for roster in rosters), 6),
    )


def _blockers(sight: Sight) -> list[Blocker]:
    rehearsal = sight.rehearsal()
    prices: dict[tuple[Hold, str], dict[str, float]] = defaultdict(dict)
    for roster in sight.situation.fleet:
        for node in sight.nodes_of(roster):
            kept = sight.plan.kept.get(node.name)
            if kept is None or kept.hold in EARNING_HOLDS:
                continue
            if kept.hold in CANDIDATE_HOLDS and not node.removal:
                if node.name in rehearsal.awaited:
                    continue  # It is to take the pods of others that go.
                kept = misfit(rehearsal, node) or kept
            prices[kept.hold, kept.detail][node.name] = roster.group.usd_per_hour
    return [
        Blocker(hold=hold, detail=detail, nodes=sorted(by_node), usd_per_hour=round(sum(by_node.values()), 6))
        for (hold, detail), by_node in prices.items()
    ]
