"""One pass's share of consolidation: map a region, search it for a round, or begin the best move."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from msgspec.structs import replace

from reconciler.core.consolidation.bounds import move_budgets
from reconciler.core.consolidation.region import Mapper, is_for_sale
from reconciler.core.consolidation.search import advance, is_over
from reconciler.core.consolidation.state import Consolidating, Counts, Effort, Region, Search
from reconciler.core.consolidation.sweep import consolidates, is_moving
from reconciler.core.demand import Demand
from reconciler.core.limits import Limits
from reconciler.core.offers import Offer, imagine, offers_of
from reconciler.core.pins import pinned
from reconciler.core.rehearsal import Rehearsal
from reconciler.core.scale_down import cooldown, left_alone
from reconciler.core.scale_up import Growth
from reconciler.core.situation import Situation
from reconciler.model.groups import Group
from reconciler.model.names import ZONE
from reconciler.model.nodes import Cause, Node, Phase, Removal
from reconciler.model.plan import Action, Kept, Launch, Mark

MOST_SOURCES = 64
THOROUGH = Effort(pods=600, evictions=200, rounds=100, newcomers=80)
BRIEF = Effort(pods=300, evictions=100, rounds=12, newcomers=32)
MOST_NODES_TO_POLISH = 200  # With more, moving on to other nodes gains more than polishing a move.


def consolidate(situation: Situation, demand: Demand, growth: Growth, paused: Kept | None) -> list[Action]:
    memory, state = situation.memory, situation.memory.consolidating
    if situation.now < state.step_at:
        return []
    rehearsal, search = Rehearsal(situation, demand, growth), state.search
    if paused or cooldown(situation) or is_moving(situation):
        memory.consolidating = _at_rest(state)
    elif search is None:
        memory.consolidating = _begun(situation, rehearsal, state)
    elif not is_over(search):
        memory.consolidating = replace(state, search=advance(search))
    elif not search.proven:
        memory.consolidating = replace(_at_rest(state), examined=state.examined | set(search.region.sources))
    elif actions := _carried_out(situation, rehearsal, search.region, search.proven[-1].move):
        memory.consolidating = replace(_at_rest(state), moved_at=situation.now)
        return actions
    else:
        memory.consolidating = replace(state, search=_overruled(search))
    return []


def _at_rest(state: Consolidating) -> Consolidating:
    return replace(state, due=(), search=None, step_at=inf)


def _overruled(search: Search) -> Search:
    """Fall back on an earlier, more modest move. The search stays over."""
    return replace(search, proven=search.proven[: len(search.proven) * 3 // 4], contenders=())


def _begun(situation: Situation, rehearsal: Rehearsal, state: Consolidating) -> Consolidating:
    limits, candidates = Limits(situation), _candidates(situation, rehearsal)
    effort = THOROUGH if len(state.peaks) <= MOST_NODES_TO_POLISH else BRIEF
    sources: list[tuple[Node, Group]] = []
    passed_over, pins, pods = [], [], 0
    for name in state.due:
        if len(sources) >= MOST_SOURCES or pods >= effort.pods:
            break
        if name not in candidates or limits.staying[candidates[name][1].name] <= candidates[name][1].min_size:
            passed_over.append(name)
            continue
        pods += len(situation.snapshot.pods_on(name))
        if pinned(situation, candidates[name][0]):
            pins.append(name)
        else:
            sources.append(candidates[name])
    state = replace(state, examined=state.examined.union(passed_over, pins), pinned=(*state.pinned, *pins))
    if not sources:
        return _at_rest(state)
    search = Search(region=Mapper(situation, rehearsal, sources).region(effort.evictions), effort=effort)
    return replace(state, due=(), search=search)


def _candidates(situation: Situation, rehearsal: Rehearsal) -> dict[str, tuple[Node, Group]]:
    return {
        node.name: (node, roster.group)
        for roster in situation.fleet
        if consolidates(situation, roster.group) and not left_alone(situation, roster.group)
        for node in roster.ready
        if node.name not in rehearsal.awaited
    }


def _carried_out(situation: Situation, rehearsal: Rehearsal, region: Region, move: Counts) -> list[Action]:
    """The search saw a sketch of the cluster, some seconds ago. Check the move against all of it, as it is."""
    candidates, rosters = _candidates(situation, rehearsal), situation.fleet.rosters
    names = [name for name, goes in zip(region.sources, move, strict=False) if goes]
    wanted = [offer for offer, count in zip(region.offers, move[region.nodes :], strict=True) for _ in range(count)]
    if any(name not in candidates or pinned(situation, candidates[name][0]) for name in names):
        return []
    going = [candidates[name] for name in names]
    offers = [
        offer
        for group, zone in wanted
        if group in rosters
        for offer in offers_of(situation, rosters[group].group)
        if offer.zone == zone
    ]
    rows = imagine(rehearsal.layout, offers)
    if rehearsal.drain([node for node, _ in going], keep_spare=True):
        return []
    offers = [
        each for row, each in zip(rows, offers, strict=True) if rehearsal.layout.nodes[row].name in rehearsal.awaited
    ]
    saving = sum(group.usd_per_hour for _, group in going) - sum(offer.group.usd_per_hour for offer in offers)
    return _actions(situation, going, offers, saving) if saving > 0 and _is_allowed(situation, going, offers) else []


def _is_allowed(situation: Situation, going: Sequence[tuple[Node, Group]], offers: Sequence[Offer]) -> bool:
    limits = Limits(situation)
    for offer in offers:
        if not is_for_sale(situation, limits, offer.group):
            return False
        limits.add(offer.group, offer.zone)
    for node, group in going:
        zone = node.labels.get(ZONE, group.zones[0])
        if limits.floor(group, zone):
            return False
        limits.remove(group, zone)
    return Counter(group.policy.pool for _, group in going) <= move_budgets(situation)


def _actions(
    situation: Situation, going: Sequence[tuple[Node, Group]], offers: Sequence[Offer], saving: float
) -> list[Action]:
    phase = Phase.MAKING_ROOM if offers else Phase.DRAINING
    removal = Removal(cause=Cause.CONSOLIDATION, phase=phase, since=situation.now)
    why = f"a move of {len(going)} out and {len(offers)} in saves ${saving:.3f} an hour"
    launches = [
        Launch(
            group=name, count=count, size_before=situation.fleet.rosters[name].size, purpose="a cheaper set of nodes"
        )
        for name, count in Counter(offer.group.name for offer in offers).items()
    ]
    return [*launches, *(Mark(node=node, removal=removal, why=why) for node, _ in going)]
