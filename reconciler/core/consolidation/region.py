"""Turns some nodes, the room around them and the offers into the arrays that the search works on."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from reconciler.core.arrays import Floats, Ints, Mask
from reconciler.core.consolidation.bounds import Change, limit_rows, zone_rows
from reconciler.core.consolidation.state import Counts, Region
from reconciler.core.demand import BYTES_WORTH_A_MILLICORE, MILLICORES_WORTH_A_GPU, bulk, needing_room
from reconciler.core.expanders import priority_of
from reconciler.core.limits import Limits
from reconciler.core.offers import imagine, offers_of
from reconciler.core.purchase import first_choices
from reconciler.core.rehearsal import Rehearsal
from reconciler.core.situation import Situation
from reconciler.core.topology import gates_for
from reconciler.model.groups import Group
from reconciler.model.names import CPU, GPU, MEMORY, ZONE
from reconciler.model.nodes import Node
from reconciler.model.plan import Obstacle
from reconciler.model.pods import Pod, Shape

MOST_HOSTS = 48  # Besides the nodes that may go.
MOST_SIBLINGS = 10_000
EVICTION_CHARGE = 0.15  # Of what the average pod's room costs.
MOST_CHARGE = 0.5  # Of a node's price, so that a node whose pods fit elsewhere is always worth removing.
PURCHASE_MARKUP = 1.05  # Prices that drift by less than this move nothing.


def is_for_sale(situation: Situation, limits: Limits, group: Group) -> bool:
    roster = situation.fleet.rosters[group.name]
    shunned = roster.avoided or roster.off_limits or limits.refusal(group)
    return group.policy.autoscaling and group.usd_per_hour > 0 and not shunned


class Mapper:
    def __init__(self, situation: Situation, rehearsal: Rehearsal, sources: Sequence[tuple[Node, Group]]) -> None:
        layout, spare = rehearsal.layout, rehearsal.book_spare()
        self._situation, self._layout, self._sources = situation, layout, sources
        self._limits = Limits(situation)
        groups = [roster.group for roster in situation.fleet]
        self._offers = [
            offer
            for group in groups
            if is_for_sale(situation, self._limits, group)
            for offer in offers_of(situation, group)
        ]
        ranked = "priority" in situation.settings.expanders
        self._priorities = {group.name: priority_of(situation.snapshot, group) if ranked else 0 for group in groups}
        homes = [layout.rows[node.name] for node, _ in sources]
        hosts = self._hosts(homes)
        self._nodes = len(homes) + len(hosts)
        self._rows = np.array([*homes, *hosts, *imagine(layout, self._offers, exist=False)])
        residents = [(pod, home) for home, (node, _) in enumerate(sources) for pod in needing_room(situation, node)]
        self._evictions = Counter(home for _, home in residents)
        residents += [  # Room that is kept spare has to move too.
            (Pod(key="", uid="", shape=shape, node_name=layout.nodes[row].name), home)
            for shape, by_row in spare.items()
            for home, row in enumerate(homes)
            for _ in range(by_row.get(row, 0))
        ]
        self._pods = [pod for pod, _ in residents]
        self._homes = np.array([home for _, home in residents], np.int64)
        index: dict[Shape, int] = {}
        self._pod_shapes = np.array(
            [index.setdefault(situation.successor(pod), len(index)) for pod in self._pods], np.int64
        )
        self._shapes = list(index)
        self._choices = lru_cache(None)(self._first_choices)

    def region(self, most_evictions: int) -> Region:
        layout, rows, shapes = self._layout, self._rows, self._shapes
        zones, zone_names = layout.column(ZONE)
        resources = list(dict.fromkeys([CPU, MEMORY, *(name for shape in shapes for name in shape.requests)]))
        free = np.array([layout.free(name)[rows].clip(0) for name in resources], float)
        needs = np.array([[shape.requests.get(name, 0) for shape in shapes] for name in resources], float)
        alike = np.array([layout.alike(shape) * layout.exists for shape in shapes], np.int16).reshape(-1, len(zones))
        changes = self._changes()
        prices, bulks = np.zeros(len(rows)), np.array([bulk(shape) for shape in shapes])[self._pod_shapes]
        prices[[change.column for change in changes]] = [change.group.usd_per_hour for change in changes]
        worth = self._worth(prices, bulks)
        weights, bounds = limit_rows(self._situation, self._limits, changes, len(rows), most_evictions)
        zone_changes, zone_counts = zone_rows(self._situation, changes, zone_names, len(rows))
        return Region(
            sources=tuple(node.name for node, _ in self._sources),
            nodes=self._nodes,
            offers=tuple((offer.group.name, offer.zone) for offer in self._offers),
            prices=prices,
            gains=self._gains(prices, worth),
            weights=np.hstack([weights, self._room_lost(free, needs)]),
            bounds=np.append(bounds, free[:, : self._nodes].sum(axis=1)),
            zone_changes=zone_changes,
            zone_counts=zone_counts,
            zones=zones[rows],
            allocatable=np.array([layout.allocatable(name)[rows].clip(1) for name in (CPU, MEMORY)], np.float32),
            free=free.astype(np.float32),
            needs=needs.astype(np.float32),
            siblings=alike[:, rows],
            zone_siblings=alike @ np.eye(len(zone_names), dtype=np.float32)[zones],
            spreads_softly=np.array([not shape.spreads for shape in shapes], bool),
            shapes=self._pod_shapes,
            homes=self._homes,
            bulks=bulks,
            worth=worth,
            ceilings=self._ceilings(alike[:, rows], (free[:, None, :] >= needs[:, :, None]).min(axis=0)),
        )

    def _hosts(self, homes: Sequence[int]) -> list[int]:
        """The roomiest other nodes that these pods could use. Room that came free a moment ago does not count."""
        situation, layout = self._situation, self._layout
        names = [*situation.memory.consolidating.settled, *(node.name for node in situation.fleet.foreign)]
        usable = np.zeros(len(layout.nodes), bool)
        usable[[layout.rows[name] for name in names if name in layout.rows]] = True
        usable[homes] = False
        pods = (pod for node, _ in self._sources for pod in needing_room(situation, node))
        welcoming = np.zeros_like(usable)
        for terms, tolerations in {(pod.shape.node_terms, pod.shape.tolerations) for pod in pods}:
            welcoming |= layout.matching(terms) & layout.tolerating(tolerations)
        rows = np.flatnonzero(usable & welcoming & layout.accepts)
        room = np.minimum(layout.free(CPU), layout.free(MEMORY) / BYTES_WORTH_A_MILLICORE)[rows]
        hosts: list[int] = rows[np.argsort(-room, kind="stable")[:MOST_HOSTS]].tolist()
        return hosts

    def _changes(self) -> list[Change]:
        return [
            Change(column, group, node.labels.get(ZONE, group.zones[0]), -1, self._evictions[column])
            for column, (node, group) in enumerate(self._sources)
        ] + [Change(column, offer.group, offer.zone, 1) for column, offer in enumerate(self._offers, self._nodes)]

    def _worth(self, prices: Floats, bulks: Floats) -> Floats:
        """Each pod's share of its node's price."""
        cpu, memory, gpus = (self._layout.allocatable(name)[self._rows] for name in (CPU, MEMORY, GPU))
        sizes = cpu + memory / BYTES_WORTH_A_MILLICORE + gpus * MILLICORES_WORTH_A_GPU
        worth: Floats = (prices / sizes.clip(1))[self._homes] * bulks.clip(10)
        return worth

    def _gains(self, prices: Floats, worth: Floats) -> Floats:
        charges = np.bincount(self._homes, minlength=len(prices)) * EVICTION_CHARGE * worth.sum() / max(len(worth), 1)
        gains: Floats = prices - np.minimum(charges, prices * MOST_CHARGE)
        gains[self._nodes :] *= -PURCHASE_MARKUP
        return gains

    def _room_lost(self, free: Floats, needs: Floats) -> Floats:
        """[C, R]: a move that would not fit even if pods were a liquid needs no trial."""
        lost = free.T.copy()
        np.add.at(lost, self._homes, needs.T[self._pod_shapes])
        lost[self._nodes :] *= -1
        return lost

    def _ceilings(self, siblings: Counts, large_enough: Mask) -> Counts:
        ceilings = np.zeros((len(self._pods), len(self._rows)), np.int16)
        for index, shape in enumerate(self._shapes):
            pods = np.flatnonzero(self._pod_shapes == index)
            room, domains = self._room(shape, self._pods[pods[0]])
            ceilings[pods] = np.where(large_enough[index] & (room > 0), siblings[index] + room, 0)
            for codes in domains:  # Spread over zones and the like sends a pod back to the domain that it left.
                ceilings[pods] *= codes == codes[self._homes[pods], None]
        for row, home in zip(ceilings[:, self._nodes :], self._homes.tolist(), strict=True):
            row *= self._choices((row > 0).tobytes(), home)
        return ceilings

    def _room(self, shape: Shape, example: Pod) -> tuple[Ints, list[Ints]]:
        """What each column allows but for resources, and its domain under each constraint that spans nodes."""
        layout, rows = self._layout, self._rows
        if shape.claims:  # It must let go of its volumes first.
            layout.place(example.shape, layout.rows[example.node_name], -1)
        gates = list(gates_for(layout, shape))
        room = np.full(len(rows), MOST_SIBLINGS)
        for obstacle, limit in layout.limits(shape, [gate for gate in gates if not gate.needs_dealing]):
            if obstacle is not Obstacle.RESOURCES:
                room = np.minimum(room, limit[rows])
        if shape.claims:
            layout.place(example.shape, layout.rows[example.node_name])
        return room, [gate.codes[rows] for gate in gates if gate.needs_dealing]

    def _first_choices(self, fitting: bytes, home: int) -> Mask:
        """The offers that a scale-up would choose among, unless it would prefer the node that the pod has."""
        chosen = np.frombuffer(fitting, bool).copy()
        groups = [self._offers[offer].group for offer in np.flatnonzero(chosen).tolist()] + [self._sources[home][1]]
        choices = [(group, self._priorities[group.name]) for group in groups]
        chosen[chosen.copy()] = first_choices(choices, self._situation.settings)[:-1]
        return chosen
