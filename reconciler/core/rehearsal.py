"""Plays a drain through against a model of the scheduler before it happens."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from reconciler.core.demand import Demand, bulk, in_order, needing_room
from reconciler.core.draft import serving_layout
from reconciler.core.layout import Layout
from reconciler.core.scale_up import Growth
from reconciler.core.situation import Situation
from reconciler.model.nodes import Node
from reconciler.model.pods import Pod, Shape

SPARE_ROOM = Pod(key="the room kept for headroom or an HPA", uid="", shape=Shape())
WAVE_SHARE = 0.95  # The pods of a wave are scheduled in any order, so they must be of about one size.


def same_wave(largest: Shape, other: Shape) -> bool:
    return bulk(other) >= bulk(largest) * WAVE_SHARE


class Rehearsal:
    def __init__(self, situation: Situation, demand: Demand, growth: Growth) -> None:
        self._situation, self._demand, self._growth = situation, demand, growth
        self.awaited = set(growth.cargo) | {pod.nominated_node for pod in demand.preempting}
        """Nodes that pods are booked on."""
        self.work = 0  # Pods tried so far.

    @cached_property
    def given(self) -> object:
        """While this stays equal, rehearsals are all but sure to end as they did."""
        table = self._situation.snapshot.table
        return (
            {resource: column.tobytes() for resource, column in table.requested.items() if column.any()},
            [(node.labels, node.taints, node.allocatable, node.cordoned, node.ready) for node in table.nodes],
            self._growth.cargo,
            self._demand.spare,
        )

    @cached_property
    def layout(self) -> Layout:
        """With the room that other demand will take already taken."""
        layout = serving_layout(self._situation)
        for pod in self._demand.displaced:
            layout.place(pod.shape, layout.rows[pod.node_name], -1)
        for pod in self._demand.preempting:
            layout.place(pod.shape, layout.rows[pod.nominated_node])
        for name, cargo in self._growth.cargo.items():
            for shape, count in cargo.items():
                layout.place(shape, layout.rows[name], count)
        return layout

    def drain(self, nodes: Sequence[Node], *, keep_spare: bool = False) -> Pod | None:
        """Move their pods in waves, largest first. If one is stranded, undo it all and return that pod."""
        layout = self.layout
        rows = [layout.rows[node.name] for node in nodes]
        spare = self._spare_room() if keep_spare else 0
        accepted = layout.accepts[rows]
        layout.accepts[rows] = False
        moves: list[tuple[Shape, str, int]] = []
        waves = _waves(pod for node in nodes for pod in needing_room(self._situation, node))
        stranded = next(filter(None, (self._move(wave, moves) for wave in waves)), None)
        if stranded or (spare and self._spare_room() < spare):
            for shape, name, count in moves:
                layout.place(shape, layout.rows[name], -count)
            layout.accepts[rows] = accepted
            return stranded or SPARE_ROOM
        self.awaited.update(name for _, name, count in moves if count > 0)
        return None

    def book_spare(self) -> dict[Shape, dict[int, int]]:
        """Put the spare pods wherever they fit, and return their counts by row."""
        layout, spare = self.layout, self._demand.spare
        return {shape: layout.fill(shape, spare[shape], np.flatnonzero(layout.accepts)) for shape in in_order(spare)}

    def _spare_room(self) -> int:
        """How many of the spare pods fit now. They are booked on no node, so any room will do."""
        layout, booked = self.layout, self.book_spare()
        for shape, by_row in booked.items():
            for row, count in by_row.items():
                layout.place(shape, row, -count)
        return sum(sum(by_row.values()) for by_row in booked.values())

    def _move(self, wave: Sequence[Pod], moves: list[tuple[Shape, str, int]]) -> Pod | None:
        """Evictions outrun the controllers, so the whole wave is gone before its first replacement comes."""
        layout = self.layout
        for pod in wave:
            layout.place(pod.shape, layout.rows[pod.node_name], -1)
            moves.append((pod.shape, pod.node_name, -1))
        for pod in wave:
            self.work += 1
            home = layout.schedule(self._situation.successor(pod))
            if home is None:
                return pod
            moves.append((self._situation.successor(pod), home, 1))
        return None


def _waves(pods: Iterable[Pod]) -> list[list[Pod]]:
    waves: list[list[Pod]] = []
    for pod in sorted(pods, key=lambda pod: (-bulk(pod.shape), pod.key)):
        if not (waves and same_wave(waves[-1][0].shape, pod.shape)):
            waves.append([])
        waves[-1].append(pod)
    return waves
