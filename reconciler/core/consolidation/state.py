"""What consolidation carries from one pass to the next."""

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from reconciler.core.arrays import Floats, Ints, Mask

Amounts = NDArray[np.float32]  # Half the width halves the time, and the rehearsal has the last word.
Counts = NDArray[np.int16]


class Region(Struct, frozen=True, kw_only=True, eq=False):
    """A part of the cluster, small enough to search.

    Its C columns are the nodes that may go, then nodes that only take pods, then offers. A move is a count for each
    column: 1 for a node that goes, and for an offer the number bought. P pods, of S shapes, may move.
    """

    sources: tuple[str, ...]  # Names of the nodes that may go.
    nodes: int
    offers: tuple[tuple[str, str], ...]  # Group and zone.

    prices: Floats  # [C]
    gains: Floats  # [C]: what going or being bought is worth, after a charge for the disruption.
    weights: Floats  # [C, L]: what it takes of each limit.
    bounds: Floats  # [L]
    zone_changes: Floats  # [C, F, Z], for F sets of groups that are each to stay balanced.
    zone_counts: Floats  # [F, Z]: NaN where a set has no group.

    zones: Ints  # [C]
    allocatable: Amounts  # [2, C]: CPU and memory.
    free: Amounts  # [R, C]: CPU and memory first.
    needs: Amounts  # [R, S]
    siblings: Counts  # [S, C]
    zone_siblings: Amounts  # [S, Z], in the whole cluster.
    spreads_softly: Mask  # [S]

    shapes: Ints  # [P]
    homes: Ints  # [P]
    bulks: Floats  # [P]
    worth: Floats  # [P]: about what its room costs.
    ceilings: Counts  # [P, C]: it may join a column that has fewer siblings than this.


class Contender(NamedTuple):
    """A move, and how it has fared in trials."""

    move: Counts  # [C]
    gain: float
    trials: int = 0
    failures: int = 0
    stranded_worth: float = 0  # Over all trials.


class Effort(NamedTuple):
    """Counts of work, so that the same cluster always gives the same move."""

    pods: int  # In a region.
    evictions: int  # In a move. A round's time grows with them, and so does each rehearsal's.
    rounds: int
    newcomers: int  # In a round.


class Search(Struct, frozen=True, kw_only=True, eq=False):
    region: Region
    effort: Effort
    contenders: tuple[Contender, ...] = ()
    proven: tuple[Contender, ...] = ()  # Each is better than the one before.
    rounds: int = 0
    improved_in: int = 0  # The round.


class Peak(NamedTuple):
    """What was requested, and since when it has held."""

    amount: float
    since: float


class Consolidating(Struct, frozen=True, kw_only=True):
    peaks: Mapping[str, Peak] = {}  # By node.
    cluster_peak: Peak | None = None
    settled: Mapping[str, None] = {}  # Nodes whose spare room has been spare for long enough.

    swept_at: float = -inf  # When this sweep over the nodes began.
    given: object = None  # The cluster as it was then.
    examined: frozenset[str] = frozenset()  # Nodes for which the sweep has found no move.
    pinned: tuple[str, ...] = ()  # Those of them that a blocker kept.

    due: tuple[str, ...] = ()  # Nodes that the next search is to choose from, emptiest first.
    search: Search | None = None
    step_at: float = inf
    moved_at: float = -inf
