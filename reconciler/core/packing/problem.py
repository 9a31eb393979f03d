"""What the packer is asked, and what it answers."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


class Problem(Struct, frozen=True, kw_only=True):
    """Pods of S shapes, O offers of nodes, R resources and L limits."""

    needs: Ints  # [S, R]: one pod of each shape.
    counts: Ints  # [S]
    room: Ints  # [O, R]: one node of each offer, after DaemonSets.
    prices: Floats  # [O], above zero.
    most: Ints  # [S, O]: the most pods of a shape on one node of an offer; 0 bars it.
    clashes: Sequence[tuple[int, int]] = ()  # Pairs of different shapes that may not share a node.
    limit_weights: Floats  # [L, O], not negative: what one node takes of each limit.
    limit_bounds: Floats  # [L]
    priorities: Ints  # [S]: when limits bind, the higher is placed first.


class Bin(Struct, frozen=True):
    """Identical nodes of one offer."""

    offer: int
    pods: tuple[tuple[int, int], ...]  # (shape, count) on each node.
    nodes: int


class Packing(Struct, frozen=True):
    """Nodes to buy. Pods that cannot be placed are left out."""

    bins: tuple[Bin, ...]
    cost: float
