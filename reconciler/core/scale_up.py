"""Decides which groups grow, and by how much."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reconciler.core.demand import Demand
from reconciler.core.draft import Draft
from reconciler.core.expanders import packs_at_once
from reconciler.core.limits import Limits
from reconciler.core.memory import Bookings
from reconciler.core.offers import Offer, offers_of
from reconciler.core.purchase import Purchase, preference
from reconciler.core.reseating import Reseating
from reconciler.core.situation import Situation
from reconciler.core.withholding import withhold
from reconciler.model.groups import Group
from reconciler.model.plan import Launch, Obstacle, Refusal, Unplaced
from reconciler.model.pods import Pod, Shape

# These stand for as long as the groups offer the same, whatever other pods do.
LASTING_OBSTACLES = frozenset(Obstacle) - {
    Obstacle.SPREAD,
    Obstacle.POD_AFFINITY,
    Obstacle.POD_ANTI_AFFINITY,
    Obstacle.VOLUME,
}


@dataclass(slots=True)
class Growth:
    launches: list[Launch] = field(default_factory=list)
    unplaced: list[Unplaced] = field(default_factory=list)
    cargo: dict[str, Counter[Shape]] = field(default_factory=dict)  # What is booked on each registered node.
    waiting: set[Shape] = field(default_factory=set)  # Shapes that Ready nodes cannot hold in full.


def scale_up(situation: Situation, demand: Demand) -> Growth:
    memory = situation.memory
    if launches := _reach_minimums(situation):
        return Growth(launches, waiting=set(demand.counts))  # The next pass counts these nodes as on their way.
    if not demand.counts and not demand.unproven:
        memory.bookings, memory.hopeless = Bookings(), {}
        return Growth()
    offers = [offer for roster in situation.fleet for offer in offers_of(situation, roster.group)]
    offers.sort(key=lambda offer: offer.group.usd_per_hour)
    refusals = _still_hopeless(situation, demand, offers)
    wanted = {shape: count for shape, count in demand.counts.items() if shape not in refusals}
    if hopeful := _with_unproven(situation, demand, wanted, offers):
        memory.bookings = hopeful.bookings()
        return _growth(hopeful, demand, {}, {})  # The next pass sees to whatever these nodes leave.
    draft, purchase = _cheapest(situation, demand, wanted, offers)
    if purchase:
        refusals |= {shape: purchase.refusals(shape) for shape in draft.left}
    left = {shape: demand.counts[shape] for shape in refusals} | draft.left
    memory.bookings = draft.bookings()
    memory.hopeless = {
        shape: by_group for shape, by_group in refusals.items() if shape not in wanted or left[shape] == wanted[shape]
    }
    return _growth(draft, demand, left, refusals)


def launches_for(draft: Draft, pending: Mapping[Shape, list[Pod]], purpose: str) -> list[Launch]:
    """Takes the pods that each launch is for off the ends of the lists in `pending`."""
    pods: dict[str, list[Pod]] = defaultdict(list)
    for row, offer in draft.bought.items():
        for shape, count in draft.cargo[row].items():
            waiting = pending.get(shape, [])
            pods[offer.group.name] += waiting[-count:]
            del waiting[-count:]
    return [
        _launch(draft.situation, name, count, "pending pods" if pods[name] else purpose, pods[name])
        for name, count in Counter(offer.group.name for offer in draft.bought.values()).items()
    ]


def _with_unproven(
    situation: Situation, demand: Demand, wanted: Mapping[Shape, int], offers: Sequence[Offer]
) -> Draft | None:
    """Pack the whole burst, and buy the part of that plan which is safe to buy now."""
    given = wanted, demand.unproven, [roster.size for roster in situation.fleet]
    if not demand.unproven or given == situation.memory.withheld_given:
        return None
    draft, _ = _cheapest(situation, demand, sum(demand.unproven, Counter(wanted)), offers)
    withhold(draft, demand)
    situation.memory.withheld_given = None if draft.bought else given
    return draft if draft.bought else None


def _cheapest(
    situation: Situation, demand: Demand, wanted: Mapping[Shape, int], offers: Sequence[Offer]
) -> tuple[Draft, Purchase | None]:
    """Buy for what does not fit. If nodes are on their way, see whether loading them afresh needs less."""
    draft = Draft(situation, demand, wanted)
    draft.settle()
    if draft.left and situation.memory.seats:
        Reseating(draft).run()
    if not draft.left:
        return draft, None
    reloadable = draft.reloadable()
    purchase = Purchase(draft, offers, Limits(situation))
    purchase.run()
    if not (draft.bought and reloadable and packs_at_once(situation.settings.expanders)):
        return draft, purchase
    afresh = Draft(situation, demand, wanted)
    afresh.held_back = reloadable
    afresh.settle()
    reloading = Purchase(afresh, offers, Limits(situation))
    reloading.run()
    return min((draft, purchase), (afresh, reloading), key=lambda pair: _regret(pair[0]))


def _regret(draft: Draft) -> tuple[int, float]:
    return sum(draft.left.values()), round(draft.usd_per_hour, 6)


def _growth(
    draft: Draft, demand: Demand, left: Mapping[Shape, int], refusals: Mapping[Shape, Mapping[str, Refusal]]
) -> Growth:
    growth = Growth(waiting={*left, *draft.left, *draft.hoped_for})
    # The oldest pods get the room that exists, so the newest are the ones left out or bought for.
    pending = {shape: sorted(pods, key=lambda pod: pod.created_at) for shape, pods in demand.pending.items()}
    for shape, count in left.items():
        if pods := pending.get(shape):
            growth.unplaced.append(Unplaced(shape=shape, pods=tuple(pods[-count:]), refusals=refusals[shape]))
            del pods[-count:]
    growth.launches = launches_for(draft, pending, "pods that are about to need room")
    for row, cargo in draft.cargo.items():
        if row in draft.arrivals or row in draft.bought:
            growth.waiting.update(cargo)
        if (name := draft.layout.nodes[row].name) in draft.situation.memory.bookings.by_node:
            growth.cargo[name] = cargo
    return growth


def _lasts(refusals: Mapping[str, Refusal]) -> bool:
    return all(refusal.obstacle in LASTING_OBSTACLES for refusal in refusals.values())


def _still_hopeless(
    situation: Situation, demand: Demand, offers: Sequence[Offer]
) -> dict[Shape, Mapping[str, Refusal]]:
    memory, limits = situation.memory, Limits(situation)
    given = [
        (offer.group.name, offer.group.policy, offer.template, offer.daemons, limits.refusal(offer.group))
        for offer in offers
    ]
    known, memory.hopeless_given = memory.hopeless if given == memory.hopeless_given else {}, given
    unchanged = memory.hopeless_version == situation.snapshot.version
    memory.hopeless_version = situation.snapshot.version
    # A displaced pod may yet fit a node that exists, and no scheduler is there to find that out.
    return {
        shape: refusals
        for shape, refusals in known.items()
        if 0 < demand.counts[shape] == len(demand.pending.get(shape, ())) and (unchanged or _lasts(refusals))
    }


def _reach_minimums(situation: Situation) -> list[Launch]:
    """A pool's minimum is spread evenly over its zones."""
    pools: dict[str, list[Group]] = defaultdict(list)
    for roster in situation.fleet:
        if roster.group.policy.pool_min_nodes or situation.settings.enforce_group_min_size:
            pools[roster.group.policy.pool].append(roster.group)
    if not pools:
        return []
    limits, rosters = Limits(situation), situation.fleet.rosters
    added: Counter[str] = Counter()
    for groups in pools.values():
        going = sum(rosters[group.name].still_counted for group in groups)
        while choices := [group for group in groups if _is_short(group, limits, going) and not limits.refusal(group)]:
            choices = [group for group in choices if not rosters[group.name].avoided] or choices
            group = min(choices, key=lambda g: (limits.crowding(g, g.zones[0])[0], preference(g), g.usd_per_hour))
            limits.add(group, group.zones[0])
            added[group.name] += 1
    return [_launch(situation, name, count, "the minimum size", ()) for name, count in added.items()]


def _is_short(group: Group, limits: Limits, going: int) -> bool:
    pool_nodes = limits.pool_zones[group.policy.pool].total()
    return pool_nodes + going < group.policy.pool_min_nodes or limits.staying[group.name] + going < group.min_size


def _launch(situation: Situation, group: str, count: int, purpose: str, pods: Sequence[Pod]) -> Launch:
    size = situation.fleet.rosters[group].size
    return Launch(group=group, count=count, size_before=size, pods=tuple(pods), purpose=purpose)
