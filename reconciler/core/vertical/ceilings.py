"""The most CPU and memory that a node of a pod's eligible pools can give it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from reconciler.core.layout import Layout
from reconciler.core.offers import Offer, imagine, offers_of
from reconciler.core.situation import Situation
from reconciler.core.state import Snapshot
from reconciler.model.frozen import FrozenMap
from reconciler.model.names import CPU, HOSTNAME, MEMORY
from reconciler.model.nodes import Node
from reconciler.model.objects import DaemonSet
from reconciler.model.pods import Pod, Shape
from reconciler.model.vertical_sizing import SCALED


class Room(NamedTuple):
    memory: int
    cpu: int
    where: str


class Ceilings:
    """Takes what it needs from the situation at once, and can then be asked from another thread."""

    def __init__(self, situation: Situation) -> None:
        groups = (r.group for r in situation.fleet if r.live or (r.group.max_size and not r.group.unusable))
        self._offers: Sequence[Offer] = [offer for group in groups for offer in offers_of(situation, group)]
        self._foreign = _foreign_nodes(situation)
        self._daemons = {key: situation.daemon_pod(one) for key, one in situation.snapshot.all(DaemonSet).items()}
        self._layout = Layout(Snapshot())
        self._rooms: dict[object, list[Room]] = {}

    def rooms(self, pod: Pod) -> list[Room]:
        """What an empty node has after DaemonSets, for each kind of node that will do, largest first."""
        shape = pod.shape
        others = tuple([request for request in shape.requests.items() if request[0] not in SCALED])
        key = shape.node_terms, shape.tolerations, others
        if key not in self._rooms:
            self._rooms[key] = self._find(Shape(node_terms=key[0], tolerations=key[1], requests=FrozenMap(others)))
        if not shape.daemon:
            return self._rooms[key]
        return self._for_daemon(pod)

    def _for_daemon(self, pod: Pod) -> list[Room]:
        """It must fit the smallest of them, where it is already counted at its present size."""
        own = self._daemons.get(f"{pod.shape.namespace}/{pod.owner.name}") if pod.owner else None
        if own is None:
            return []
        rooms = self._find(Shape(node_terms=own.node_terms, tolerations=own.tolerations))
        if not rooms:
            return []
        cpu = min(room.cpu for room in rooms) + own.requests.get(CPU, 0)
        return [Room(rooms[-1].memory + own.requests.get(MEMORY, 0), cpu, rooms[-1].where)]

    def _find(self, shape: Shape) -> list[Room]:
        layout = self._layout
        if not layout.nodes:
            imagine(layout, self._offers)
            layout.add_nodes(self._foreign)
        places = [f"pool {offer.group.policy.pool}" for offer in self._offers]
        places += ["the nodes outside the pools"] * len(self._foreign)
        memory, cpu = layout.free(MEMORY).tolist(), layout.free(CPU).tolist()
        rows = np.flatnonzero(layout.room(shape)).tolist()
        return sorted({Room(memory[row], cpu[row], places[row]) for row in rows}, reverse=True)


def _foreign_nodes(situation: Situation) -> list[Node]:
    """One of each sort, less what its DaemonSets take. Their host names would make every node a sort."""
    table, sorts = situation.snapshot.table, {}
    for node in situation.fleet.foreign:
        row = table.rows[node.name]
        left = {name: node.allocatable.get(name, 0) - int(table.requested_by_daemons[name][row]) for name in SCALED}
        labels, allocatable = FrozenMap({**node.labels, HOSTNAME: ""}), FrozenMap({**node.allocatable, **left})
        if node.ready and min(left.values()) > 0:
            sorts[labels, node.taints, allocatable] = node
    return [replace(node, labels=labels, allocatable=amounts) for (labels, _, amounts), node in sorts.items()]
