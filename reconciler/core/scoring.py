"""Which of the nodes that fit kube-scheduler would pick, with its default plugins and weights."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from reconciler.core.arrays import Ints
from reconciler.core.board import Board
from reconciler.model.names import CPU, MEMORY, ZONE
from reconciler.model.pods import Shape

Points = NDArray[np.floating[Any]]

FULL_MARKS = 100
TAINT_WEIGHT, SPREAD_WEIGHT = 3, 2
HOST_SKEW, ZONE_SKEW = 3, 5


def scores(board: Board, shape: Shape, rows: Ints) -> Points:
    cpu, memory = (_share_free(board, shape, rows, resource) for resource in (CPU, MEMORY))
    welcome = board.tolerating(shape.tolerations, ("PreferNoSchedule",))[rows]
    spread = 0 if shape.spreads else _default_spread(board, shape, rows)
    total: Points = room_points(cpu, memory) + TAINT_WEIGHT * FULL_MARKS * welcome + spread
    return total


def room_points(cpu: Points, memory: Points) -> Points:
    """For being empty and evenly used, given the shares that the pod would leave free."""
    least_allocated = np.floor((np.floor(cpu * FULL_MARKS) + np.floor(memory * FULL_MARKS)) / 2)
    points: Points = least_allocated + np.floor(FULL_MARKS - np.abs(cpu - memory) * (FULL_MARKS / 2))
    return points


def crowding(on_host: NDArray[Any], in_zone: NDArray[Any], hosts: Any, zones: Any) -> Points:
    """By a pod's siblings, where it fits on this many hosts in this many zones."""
    crowds: Points = np.rint(on_host * np.log(hosts + 2) + in_zone * np.log(zones + 2) + (HOST_SKEW + ZONE_SKEW - 2))
    return crowds


def spread_points(crowds: Points, least: Any, most: Any) -> Points:
    points: Points = SPREAD_WEIGHT * np.floor(FULL_MARKS * (most + least - crowds) / most)
    return points


def _share_free(board: Board, shape: Shape, rows: Ints, resource: str) -> Points:
    left = board.free(resource)[rows] - shape.requests.get(resource, 0)
    return left / np.maximum(board.allocatable(resource)[rows], 1)


def _default_spread(board: Board, shape: Shape, rows: Ints) -> Points:
    """Pods with no constraints of their own are softly spread over hosts and zones."""
    siblings = board.alike(shape) * board.exists
    zones = board.column(ZONE).codes
    in_zone = np.bincount(zones, siblings)[zones[rows]]
    crowds = crowding(siblings[rows], in_zone, len(rows), np.count_nonzero(np.bincount(zones[rows])))
    return spread_points(crowds, crowds.min(), crowds.max())
