"""Which of the nodes that fit kube-scheduler would pick, with its default plugins and weights."""

import numpy as np

from reconciler.core.arrays import Floats, Ints
from reconciler.core.board import Board
from reconciler.model.names import CPU, MEMORY, ZONE
from reconciler.model.pods import Shape

TAINT_WEIGHT, SPREAD_WEIGHT = 3, 2
HOST_SKEW, ZONE_SKEW = 3, 5


def scores(board: Board, shape: Shape, rows: Ints) -> Floats:
    cpu, memory = (_share_used(board, shape, rows, resource) for resource in (CPU, MEMORY))
    least_allocated = 1 - (cpu + memory) / 2
    balance = 1 - np.abs(cpu - memory) / 2
    welcome = board.tolerating(shape.tolerations, ("PreferNoSchedule",))[rows]
    spread = 0 if shape.spreads else _default_spread(board, shape, rows)
    total: Floats = least_allocated + balance + TAINT_WEIGHT * welcome + SPREAD_WEIGHT * spread
    return total


def _share_used(board: Board, shape: Shape, rows: Ints, resource: str) -> Floats:
    return 1 - (board.free(resource)[rows] - shape.requests.get(resource, 0)) / np.maximum(
        board.allocatable(resource)[rows], 1
    )


def _default_spread(board: Board, shape: Shape, rows: Ints) -> Floats:
    """Pods with no constraints of their own are softly spread over hosts and zones."""
    siblings = board.alike(shape) * board.exists
    zones = board.column(ZONE).codes
    in_zone = np.bincount(zones, siblings)[zones[rows]]
    zone_count = np.count_nonzero(np.bincount(zones[rows]))
    crowding = np.round(
        siblings[rows] * np.log(len(rows) + 2) + in_zone * np.log(zone_count + 2) + HOST_SKEW + ZONE_SKEW - 2
    )
    evenness: Floats = (crowding.max() + crowding.min() - crowding) / crowding.max()
    return evenness
