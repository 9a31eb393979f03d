"""The scheduler's filters, applied to every node at once."""

from collections.abc import Iterator, Sequence

import numpy as np

from reconciler.core.arrays import UNLIMITED, Ints, Mask
from reconciler.core.board import Board
from reconciler.core.scoring import scores
from reconciler.core.state import Snapshot
from reconciler.core.topology import Gate, deal, gates_for
from reconciler.core.volumes import Volumes
from reconciler.model.plan import Obstacle
from reconciler.model.pods import HostPort, Shape


class Layout(Board):
    def __init__(self, snapshot: Snapshot) -> None:
        super().__init__(snapshot)
        self.volumes = Volumes(self)

    def place(self, shape: Shape, row: int, count: int = 1) -> None:
        super().place(shape, row, count)
        if shape.claims:
            self.volumes.note_move(shape, row, count)

    def limits(self, shape: Shape, gates: Sequence[Gate]) -> Iterator[tuple[Obstacle, Ints]]:
        """What each filter allows on each row, in pods of this shape."""
        if shape.node_terms != ((),):
            yield Obstacle.NODE_AFFINITY, self.matching(shape.node_terms) * UNLIMITED
        yield Obstacle.TAINT, self.tolerating(shape.tolerations) * UNLIMITED
        for resource, amount in shape.requests.items():
            yield Obstacle.RESOURCES, self.free(resource) // amount
        for port in shape.host_ports:
            yield Obstacle.HOST_PORT, self._port_is_free(port).astype(np.int64)
        if shape.claims:
            yield Obstacle.VOLUME, self.volumes.room(shape)
        for gate in gates:
            yield gate.obstacle, gate.room()[gate.codes]

    def room(self, shape: Shape, gates: Sequence[Gate] | None = None) -> Ints:
        """For each row by itself, how many pods of this shape pass every filter."""
        room: Ints = np.full(len(self.nodes), UNLIMITED)
        for _, limit in self.limits(shape, list(gates_for(self, shape)) if gates is None else gates):
            np.minimum(room, limit, out=room)
        room[room < 0] = 0
        return room

    def fitting_rows(self, shape: Shape) -> Ints:
        return np.flatnonzero((self.room(shape) > 0) & self.accepts)

    def fitting_nodes(self, shape: Shape) -> list[str]:
        return [self.nodes[row].name for row in self.fitting_rows(shape)]

    def schedule(self, shape: Shape, nominated: str = "") -> str | None:
        """Book one pod where kube-scheduler would put it."""
        rows = self.fitting_rows(shape)
        if not len(rows):
            return None
        row = self.rows.get(nominated, -1)
        if row not in rows:
            row = int(rows[np.argmax(scores(self, shape, rows))])
        self.place(shape, row)
        return self.nodes[row].name

    def fill(self, shape: Shape, count: int, rows: Ints, caps: Ints | None = None) -> dict[int, int]:
        """Book as many as fit on the rows, in their order and within their caps. Return the count by row."""
        left = np.full(len(rows), UNLIMITED) if caps is None else caps.copy()
        booked: dict[int, int] = {}
        while count and (shares := self._shares(shape, count, rows, left)):
            for row, pods in shares.items():
                self.place(shape, row, pods)
                booked[row] = booked.get(row, 0) + pods
                count -= pods
            if not shape.spreads:  # Only a rising minimum can open a row again.
                break
            if caps is not None:
                left -= [shares.get(row, 0) for row in rows.tolist()]
        return booked

    def _shares(self, shape: Shape, count: int, rows: Ints, caps: Ints) -> dict[int, int]:
        gates = list(gates_for(self, shape))
        dealing = [gate for gate in gates if gate.needs_dealing]
        room = self.room(shape, [gate for gate in gates if not gate.needs_dealing])
        caps = np.minimum(caps, room[rows] * self.accepts[rows])
        rows, caps = rows[caps > 0], caps[caps > 0]
        if dealing:
            return deal(dealing, count, rows, caps, last_resorts=np.zeros(len(rows), bool))
        taken = np.minimum(caps, count - (np.cumsum(caps) - caps))
        return dict(zip(rows[taken > 0].tolist(), taken[taken > 0].tolist(), strict=True))

    def _port_is_free(self, port: HostPort) -> Mask:
        everywhere = HostPort(port.port, port.protocol)
        users = self.holding((port.protocol, port.port)) if port == everywhere else self.holding(port)
        free: Mask = users + self.holding(everywhere) == 0
        return free
