"""Buys nodes for what a draft has left: the packer proposes, and the scheduler's filters check."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from math import inf
from random import Random

import numpy as np

from reconciler.core.arrays import Floats, Ints, Mask
from reconciler.core.clashes import clashes
from reconciler.core.draft import Draft
from reconciler.core.expanders import expand, priority_of
from reconciler.core.limits import Limit, Limits, group_limit
from reconciler.core.offers import Offer, imagine
from reconciler.core.packing import Bin, Problem
from reconciler.core.shelf import Part, Shelf
from reconciler.model.groups import Group
from reconciler.model.names import CPU, MEMORY
from reconciler.model.plan import Obstacle, Refusal
from reconciler.model.pods import Shape
from reconciler.model.settings import Settings

MAX_ROUNDS = 8  # A round serves the pods that the last one unblocked, or that its limits turned away.
PAID_SHARE_OF_PRICE = 0.001
EQUAL_PRICE_RATIO = 1.05  # Spot prices differ a little by zone, and balance is worth that much.
FIXED_SIZE = Refusal(Obstacle.UNUSABLE, "autoscaling is off for its pool")


def preference(group: Group) -> tuple[bool, int]:
    """Within a pool, lower goes first: spot before its fallback, then listed types in their order."""
    return group.market != "spot", group.policy.type_rank if group.policy.type_order == "listed" else 0


def first_choices(choices: Sequence[tuple[Group, int]], settings: Settings) -> list[bool]:
    """Of these groups and their priorities, keep the highest priority, and in each pool its first choice."""
    least = max(priority for _, priority in choices) if choices and settings.expanders[0] == "priority" else -inf
    first: dict[str, tuple[bool, int]] = {}
    for group, priority in choices:
        if priority >= least:
            first[group.policy.pool] = min(preference(group), first.get(group.policy.pool, preference(group)))
    return [priority >= least and preference(group) == first[group.policy.pool] for group, priority in choices]


class Purchase:
    """Arrivals that the draft holds back are offered again, nearly free, so that the packer can reload them."""

    def __init__(self, draft: Draft, for_sale: Sequence[Offer], limits: Limits) -> None:
        self._draft, self._limits, self._situation = draft, limits, draft.situation
        paid: dict[tuple[str, str], list[int]] = defaultdict(list)
        for row in sorted(draft.held_back):
            paid[draft.arrivals[row].group.name, draft.arrivals[row].zone].append(row)
        self._paid_rows = list(paid.values())
        self._offers = [draft.arrivals[rows[0]] for rows in self._paid_rows] + list(for_sale)
        self._paid: Mask = np.arange(len(self._offers)) < len(paid)
        prices = np.array([offer.group.usd_per_hour for offer in self._offers])
        self._prices: Floats = prices * np.where(self._paid, PAID_SHARE_OF_PRICE, 1)
        ranked = "priority" in self._situation.settings.expanders
        self._priorities = [priority_of(self._situation.snapshot, offer.group) * ranked for offer in self._offers]
        self._shelf = Shelf(draft, self._offers)

    def run(self) -> None:
        draft = self._draft
        for _ in range(MAX_ROUNDS):
            waiting = sum(draft.left.values())
            usable = np.array([self._can_have(offer) for offer in range(len(self._offers))], bool)
            if waiting and usable.any() and (parts := self._shelf.parts(usable)):
                self._buy([self._narrowed(part) for part in parts])
            if sum(draft.left.values()) in (0, waiting):
                break

    def refusals(self, shape: Shape) -> dict[str, Refusal]:
        """By group, why its next node would not help."""
        no_room = Refusal(Obstacle.SPREAD, "the pod's constraints on other pods leave it no place")
        return {
            offer.group.name: misfit or self._refusal(offer.group) or no_room
            for offer, misfit in zip(self._offers, self._shelf.refusals(shape), strict=True)
        }

    def _refusal(self, group: Group) -> Refusal | None:
        return self._limits.refusal(group) if group.policy.autoscaling else FIXED_SIZE

    def _can_have(self, offer: int) -> bool:
        return bool(self._paid_rows[offer]) if self._paid[offer] else not self._refusal(self._offers[offer].group)

    def _narrowed(self, part: Part) -> Part:
        offers = np.flatnonzero((part.most > 0) & ~self._paid).tolist()
        rosters = self._situation.fleet.rosters
        offers = [offer for offer in offers if not rosters[self._offers[offer].group.name].avoided] or offers
        choices = [(self._offers[offer].group, self._priorities[offer]) for offer in offers]
        keep = self._paid.copy()
        keep[offers] = first_choices(choices, self._situation.settings)
        return part._replace(most=part.most * keep)

    def _buy(self, parts: Sequence[Part]) -> None:
        needs, room = self._amounts(parts)
        most = np.array([part.most for part in parts])
        kinds = self._kinds(room, most)
        leaders = [kind[0] for kind in kinds]
        weights, bounds = self._limit_rows(kinds)
        problem = Problem(
            needs=needs,
            counts=np.array([part.pods for part in parts]),
            room=room[leaders],
            prices=self._prices[leaders],
            most=most[:, leaders],
            clashes=clashes(self._draft.layout, [part.shape for part in parts]),
            limit_weights=weights,
            limit_bounds=bounds,
            priorities=np.array([part.shape.priority for part in parts]),
        )
        priorities = [self._priorities[offer] for offer in leaders]
        bins = expand(problem, self._situation.settings.expanders, priorities, Random(self._situation.now))
        choices = [self._equals(leaders[each.offer], each, room, most) for each in bins]
        self._load(parts, sorted(zip(choices, bins, strict=True), key=lambda pair: len(pair[0])))

    def _amounts(self, parts: Sequence[Part]) -> tuple[Ints, Ints]:
        """What each part's pod needs, and what each offer's node has. Attach limits count as resources."""
        layout, probes = self._draft.layout, self._shelf.probes
        resources = dict.fromkeys([CPU, MEMORY, *(resource for part in parts for resource in part.shape.requests)])
        volumes = [layout.volumes.drivers(part.shape) for part in parts]
        drivers = dict.fromkeys(driver for each in volumes for driver in each)
        needs = [
            [part.shape.requests.get(resource, 0) for resource in resources] + [each.count(name) for name in drivers]
            for part, each in zip(parts, volumes, strict=True)
        ]
        room = [*map(layout.free, resources), *map(layout.volumes.free_slots, drivers)]
        return np.array(needs, np.int64), np.array([column[probes] for column in room]).T.clip(0)

    def _kinds(self, room: Ints, most: Ints) -> list[list[int]]:
        """Offers that the packer cannot tell apart, such as one type in three zones."""
        kinds: dict[Hashable, list[int]] = defaultdict(list)
        for offer in np.flatnonzero(most.any(axis=0)).tolist():
            shared = tuple(self._shared_charges(offer).items())
            traits = self._prices[offer], self._priorities[offer], shared
            kinds[room[offer].tobytes(), most[:, offer].tobytes(), traits].append(offer)
        return list(kinds.values())

    def _shared_charges(self, offer: int) -> dict[Limit, int]:
        group = self._offers[offer].group
        charges = {} if self._paid[offer] else self._limits.charges(group)
        return {limit: amount for limit, amount in charges.items() if limit != group_limit(group)}

    def _limit_rows(self, kinds: Sequence[Sequence[int]]) -> tuple[Floats, Floats]:
        charges = [self._shared_charges(kind[0]) for kind in kinds]
        shared = list(dict.fromkeys(limit for each in charges for limit in each))
        weights = [*np.eye(len(kinds)), *([each.get(limit, 0) for each in charges] for limit in shared)]
        own = [sum(map(self._headroom, kind)) for kind in kinds]
        return np.array(weights, float), np.array(own + [self._limits.left[limit] for limit in shared], float)

    def _headroom(self, offer: int) -> int:
        if self._paid[offer]:
            return len(self._paid_rows[offer])
        return self._limits.left[group_limit(self._offers[offer].group)]

    def _equals(self, offer: int, proposed: Bin, room: Ints, most: Ints) -> list[int]:
        """The offers that would do as well for this bin."""
        parts, counts = np.array(proposed.pods).T
        equal = (most[parts] >= counts[:, None]).all(axis=0) & (room >= room[offer]).all(axis=1)
        equal &= (self._paid == self._paid[offer]) & (self._prices <= self._prices[offer] * EQUAL_PRICE_RATIO)
        same_size = [other.group.cores == self._offers[offer].group.cores for other in self._offers]
        types = self._offers[offer].group.instance_types
        same_type = [other.group.instance_types == types for other in self._offers]
        equal &= np.array(same_type) | (np.array(same_size) & (self._prices <= self._prices[offer]))
        return [other for other in np.flatnonzero(equal).tolist() if self._priorities[other] == self._priorities[offer]]

    def _load(self, parts: Sequence[Part], bins: Sequence[tuple[list[int], Bin]]) -> None:
        draft, layout = self._draft, self._draft.layout
        new: list[Offer] = []
        caps: dict[Shape, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for choices, proposed in bins:
            for _ in range(proposed.nodes):
                row = self._take(choices, new)
                for part, count in proposed.pods if row is not None else ():
                    caps[parts[part].shape][row] += count  # type: ignore[index]
        rows = imagine(layout, new)
        draft.bought.update(zip(rows, new, strict=True))
        for shape in [shape for shape in draft.left if shape in caps]:
            draft.fill(shape, np.array(list(caps[shape])), np.array(list(caps[shape].values())))
        draft.fill_all(draft.open_rows())
        for row, offer in zip(rows, new, strict=True):
            if row not in draft.cargo:
                layout.remove_node(row)
                del draft.bought[row]
                self._limits.add(offer.group, offer.zone, -1)

    def _take(self, choices: Sequence[int], new: list[Offer]) -> int | None:
        """Claim a node in the least crowded zone, and return the row that it has or will have."""
        available = [offer for offer in choices if self._can_have(offer)]
        if not available:
            return None
        offer = min(available, key=lambda n: self._limits.crowding(self._offers[n].group, self._offers[n].zone))
        if self._paid[offer]:
            row = self._paid_rows[offer].pop(0)
            self._draft.held_back.remove(row)
            return row
        self._limits.add(self._offers[offer].group, self._offers[offer].zone)
        new.append(self._offers[offer])
        return len(self._draft.layout.nodes) + len(new) - 1
