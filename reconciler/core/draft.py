"""The cluster as it will be once the nodes on their way are Ready, with demand booked onto it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from reconciler.core.arrays import Ints
from reconciler.core.demand import Demand, in_order
from reconciler.core.fleet import Roster
from reconciler.core.layout import Layout
from reconciler.core.memory import Bookings, Cargo
from reconciler.core.offers import Offer, imagine, offers_of, once_settled, once_started
from reconciler.core.situation import Situation
from reconciler.core.templates import SETTLING_SECONDS
from reconciler.model.names import HOSTNAME
from reconciler.model.nodes import Node
from reconciler.model.pods import Shape


def serving_layout(situation: Situation) -> Layout:
    """A layout in which only Ready nodes that are staying accept pods."""
    layout = Layout(situation.snapshot)
    for node in situation.fleet.vanishing():
        layout.remove_node(layout.rows[node.name])
    layout.accepts[[layout.rows[node.name] for node in situation.fleet.closed()]] = False
    return layout


class Draft:
    def __init__(self, situation: Situation, demand: Demand, wanted: Mapping[Shape, int]) -> None:
        self.situation = situation
        self.layout = serving_layout(situation)
        self.left = {shape: wanted[shape] for shape in in_order(wanted)}
        self.cargo: dict[int, Counter[Shape]] = defaultdict(Counter)
        self.arrivals: dict[int, Offer] = {}  # Rows that are paid for and not yet Ready.
        self.bought: dict[int, Offer] = {}
        self.held_back: set[int] = set()  # Arrivals that only the packer may fill.
        self.hoped_for: set[Shape] = set()  # Booked on Ready nodes that cannot take them yet.
        self._promised: dict[int, Cargo] = {}
        self._seated: dict[int, Counter[Shape]] = defaultdict(Counter)
        for pod in demand.displaced:
            self.layout.place(pod.shape, self.layout.rows[pod.node_name], -1)
        for pod in demand.preempting:
            self.layout.place(pod.shape, self.layout.rows[pod.nominated_node])
        self._add_arrivals(demand)

    @property
    def usd_per_hour(self) -> float:
        return sum(offer.group.usd_per_hour for offer in self.bought.values())

    def open_rows(self) -> Ints:
        """Ready nodes first, since their rows come first."""
        accepts = self.layout.accepts.copy()
        accepts[list(self.held_back)] = False
        return np.flatnonzero(accepts)

    def settle(self) -> None:
        """Book what fits without buying: first in its seat, then where it was promised, then anywhere."""
        self._keep(self._seats_not_taken(), totals=False)
        self._keep(self._promised, totals=True)
        self.fill_all(self.open_rows())
        if self.left:
            self._count_on_settling_nodes()

    def reloadable(self) -> set[int]:
        """Arrivals to which no pod is steered yet."""
        return self.arrivals.keys() - self._seated.keys()

    def _seats_not_taken(self) -> dict[int, Cargo]:
        """A pod whose twin has bound in its seat gives it up, and so gets the place that was promised to the twin."""
        seats: dict[int, Cargo] = {}
        for row, seated in self._seated.items():
            promised = self._promised.get(row, {})
            residents = Counter(pod.shape for pod in self.situation.snapshot.pods_on(self.layout.nodes[row].name))
            seats[row] = {
                shape: min(count, max(promised[shape] - residents[shape], 0)) if shape in promised else count
                for shape, count in seated.items()
            }
        return seats

    def _keep(self, cargoes: Mapping[int, Cargo], *, totals: bool) -> None:
        """`totals` says that a cargo includes the pods that are already there."""
        promised: dict[Shape, dict[int, int]] = defaultdict(dict)
        for row, cargo in cargoes.items():
            if row not in self.held_back:
                for shape, total in cargo.items():
                    promised[shape][row] = total
        for shape in [shape for shape in self.left if shape in promised]:
            rows, counts = (np.array(list(part)) for part in (promised[shape], promised[shape].values()))
            self.fill(shape, rows, counts - self.layout.alike(shape)[rows] if totals else counts)

    def _count_on_settling_nodes(self) -> None:
        """A label or a device that comes a little after Ready must not buy a second node."""
        situation, before = self.situation, dict(self.left)
        # Twice as long, so that the group's template has learnt of what never came before a pod is let down.
        since = situation.now - 2 * SETTLING_SECONDS
        nodes = [
            once_settled(situation, roster.group, node)
            for roster in situation.fleet
            for node in roster.ready
            if node.ready_changed_at > since
        ]
        if nodes:
            self.layout.amend_nodes(nodes)
            self.fill_all(np.intersect1d([self.layout.rows[node.name] for node in nodes], self.open_rows()))
            self.hoped_for = {shape for shape, count in before.items() if self.left.get(shape) != count}

    def fill_all(self, rows: Ints) -> None:
        if len(rows):
            for shape in list(self.left):
                self.fill(shape, rows)

    def fill(self, shape: Shape, rows: Ints, caps: Ints | None = None) -> None:
        for row, count in self.layout.fill(shape, self.left.get(shape, 0), rows, caps).items():
            self.note(shape, row, count)

    def note(self, shape: Shape, row: int, count: int) -> None:
        """Record pods that were just placed on the layout, or with a negative count taken off it."""
        self.cargo[row][shape] += count
        self.left[shape] = self.left.get(shape, 0) - count
        if not self.cargo[row][shape]:
            del self.cargo[row][shape]
        if not self.left[shape]:
            del self.left[shape]

    def bookings(self) -> Bookings:
        by_node: dict[str, Cargo] = {}
        by_group: dict[str, list[tuple[str, Cargo]]] = defaultdict(list)
        for row, cargo in sorted(self.cargo.items()):
            name = self.layout.nodes[row].name
            if name in self.situation.snapshot.all(Node):
                residents = Counter(pod.shape for pod in self.situation.snapshot.pods_on(name))
                by_node[name] = {shape: count + residents[shape] for shape, count in cargo.items()}
            else:
                offer = self.arrivals.get(row) or self.bought[row]
                by_group[offer.group.name].append((offer.zone, cargo))
        starting = frozenset(node.name for roster in self.situation.fleet for node in roster.starting)
        return Bookings(by_node=by_node, by_group=dict(by_group), starting=starting)

    def _add_arrivals(self, demand: Demand) -> None:
        bookings, layout = self.situation.memory.bookings, self.layout
        by_node = dict(bookings.by_node)
        arrivals = [arrival for roster in self.situation.fleet for arrival in self._arrivals_of(roster, by_node)]
        first = len(layout.nodes)
        nodes = [node or offer.node(f"@{row}") for row, (offer, node, _) in enumerate(arrivals, first)]
        for node in nodes:
            if node.name in layout.rows:
                layout.remove_node(layout.rows[node.name])
        rows = imagine(layout, [offer for offer, _, _ in arrivals], nodes)
        for row, node, (offer, _, cargo) in zip(rows, nodes, arrivals, strict=True):
            self.arrivals[row], self._promised[row] = offer, cargo
            for pod in self.situation.snapshot.pods_on(node.name):
                if not (pod.owner and pod.owner.kind == "DaemonSet"):
                    layout.place(pod.shape, row)
        self._promised |= {layout.rows[name]: cargo for name, cargo in by_node.items() if name in layout.rows}
        for pods in demand.pending.values():
            for pod in pods:
                # Nominations outlive the process, so they stand in for seats after a restart.
                if (name := self.situation.memory.seats.get(pod.uid, pod.nominated_node)) in layout.rows:
                    self._seated[layout.rows[name]][pod.shape] += 1

    def _arrivals_of(self, roster: Roster, by_node: dict[str, Cargo]) -> Iterable[tuple[Offer, Node | None, Cargo]]:
        bookings, group = self.situation.memory.bookings, roster.group
        unclaimed = list(bookings.by_group.get(group.name, ()))
        for node in roster.starting:
            offer = once_started(self.situation, group, node)
            in_zone = [booking for booking in unclaimed if booking[0] == offer.zone]
            if in_zone and node.name not in bookings.starting and node.name not in by_node:
                unclaimed.remove(in_zone[0])
                by_node[node.name] = in_zone[0][1]
            labels = {HOSTNAME: node.name, **offer.template.labels} | {HOSTNAME: node.labels.get(HOSTNAME, node.name)}
            yield offer, replace(offer.node(node.name), labels=labels, cordoned=node.cordoned), {}
        # A node may register and turn Ready between two passes.
        for node in sorted(roster.ready, key=lambda node: -node.created_at) if len(unclaimed) > roster.expected else ():
            if len(unclaimed) > roster.expected and node.name not in by_node:
                by_node[node.name] = unclaimed.pop(0)[1]
        if roster.expected:
            offers = {offer.zone: offer for offer in offers_of(self.situation, group)}
            for zone, cargo in (unclaimed + [("", {})] * roster.expected)[: roster.expected]:
                yield offers.get(zone) or offers[group.zones[0]], None, cargo
