"""What one move may do: every limit, floor and budget, as a row of weights and a bound."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from math import inf
from typing import NamedTuple

import numpy as np

from reconciler.core.arrays import Floats
from reconciler.core.budget import budgets_left
from reconciler.core.causes import TERMS
from reconciler.core.limits import Limits
from reconciler.core.situation import Situation
from reconciler.model.groups import Group
from reconciler.model.settings import Settings, Usual

MOST_LAUNCHES = 12
LEAST_USUAL_BUDGET = 15


class Change(NamedTuple):
    """What one column of a region does to a group."""

    column: int
    group: Group
    zone: str
    nodes: int  # 1 for a purchase, and -1 for a removal.
    evictions: int = 0


def move_budgets(situation: Situation) -> Counter[str]:
    """By pool. A few nodes at a time would fill those that go next, so where nobody set a budget a move gets more."""
    left = budgets_left(situation)
    if situation.settings.disruption_budget is Settings().disruption_budget:
        for pool, rosters in situation.fleet.pools().items():
            if all(roster.group.policy.disruption_budget is None for roster in rosters):
                left[pool] = max(left[pool], LEAST_USUAL_BUDGET - sum(len(roster.removing) for roster in rosters))
    return left


def limit_rows(
    situation: Situation, limits: Limits, changes: Sequence[Change], columns: int, most_evictions: int
) -> tuple[Floats, Floats]:
    budgets, (removals, drains) = move_budgets(situation), _places_left(situation)
    most_evictions = max(most_evictions, *(change.evictions for change in changes))
    weights: dict[Hashable, Floats] = defaultdict(lambda: np.zeros(columns))
    bounds: dict[Hashable, float] = {}
    for column, group, _, nodes, evictions in changes:
        policy = group.policy
        rows: dict[Hashable, tuple[float, float]]
        if nodes > 0:
            rows = {limit: (amount, limits.left[limit]) for limit, amount in limits.charges(group).items()}
            rows["launches"] = 1, MOST_LAUNCHES
        else:
            rows = {"removals": (1, removals), "drains": (evictions > 0, drains)}
            rows |= {"evictions": (evictions, most_evictions), ("budget", policy.pool): (1, budgets[policy.pool])}
            rows["group minimum", group.name] = 1, limits.staying[group.name] - group.min_size
        rows["pool minimum", policy.pool] = -nodes, limits.pool_zones[policy.pool].total() - policy.pool_min_nodes
        for key, (weight, bound) in rows.items():
            weights[key][column], bounds[key] = weight, max(bound, 0)
    return np.array(list(weights.values())).T, np.array(list(bounds.values()), float)


def zone_rows(
    situation: Situation, changes: Sequence[Change], zones: Sequence[str | None], columns: int
) -> tuple[Floats, Floats]:
    """A declared pool stays balanced by itself. Adopted groups, which are often one to a zone, do so together."""
    counts: dict[str, Counter[str]] = {_family(change.group): Counter() for change in changes}
    for roster in situation.fleet:
        if (family := counts.get(_family(roster.group))) is not None:
            family.update(dict.fromkeys(roster.group.zones, 0) | roster.zones())
    families = list(counts)
    effects = np.zeros((columns, len(families), len(zones)))
    for change in changes:
        if change.zone in zones:
            effects[change.column, families.index(_family(change.group)), zones.index(change.zone)] = change.nodes
    return effects, np.array([[family.get(zone or "", np.nan) for zone in zones] for family in counts.values()])


def _family(group: Group) -> str:
    return group.policy.pool if group.policy.declared else ""


def _places_left(situation: Situation) -> tuple[float, float]:
    """Nodes that go one by one fill the nodes that go next, so only limits that the user gave bind a move."""
    settings = situation.settings
    going = [n for _, n in situation.fleet.removals() if n.removal and TERMS[n.removal.cause].voluntary]
    draining = sum(situation.memory.drains[node.name].occupied for node in going)
    return (
        inf if isinstance(settings.max_removals, Usual) else settings.max_removals - len(going),
        inf if isinstance(settings.max_drains, Usual) else settings.max_drains - draining,
    )
