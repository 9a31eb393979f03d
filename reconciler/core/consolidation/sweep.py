"""Decides which nodes the next search is about: those that have settled, and that it has not seen as they are."""

from collections.abc import Sequence

from msgspec.structs import replace

from reconciler.core.causes import TERMS
from reconciler.core.consolidation.state import Consolidating, Peak
from reconciler.core.demand import needing_room
from reconciler.core.limits import Limits
from reconciler.core.pins import pinned
from reconciler.core.rehearsal import Rehearsal
from reconciler.core.situation import Situation, overridden
from reconciler.core.utilization import Usage
from reconciler.model.groups import Group
from reconciler.model.nodes import Node
from reconciler.model.objects import Priorities

NODE_FALL = 0.1  # Of a node. Requests that fall by more start its timer again.
CLUSTER_CHANGE = 0.02  # Of all requests. More ends a search, and starts a new sweep.
CLUSTER_SETTLE_SECONDS = 10
SWEEP_GAP_SECONDS = 300  # Where pods come and go, but their sum stays the same.
MARKS_SHOW_SECONDS = 2
PINS_RECHECKED = 20  # In one review.


def consolidates(situation: Situation, group: Group) -> bool:
    return overridden(situation.settings.consolidate, group.policy.consolidate)


def unneeded_seconds(situation: Situation, group: Group) -> float:
    return overridden(situation.settings.unneeded_seconds, group.policy.unneeded_seconds)


def is_moving(situation: Situation) -> bool:
    """A search takes the pods to be where they will stay."""
    return situation.now < situation.memory.consolidating.moved_at + MARKS_SHOW_SECONDS or any(
        node.removal and TERMS[node.removal.cause].voluntary and needing_room(situation, node)
        for _, node in situation.fleet.removals()
    )


class Sweep:
    """Consolidation's part in one review."""

    def __init__(self, situation: Situation, limits: Limits, rehearsal: Rehearsal) -> None:
        self._situation, self._limits, self._rehearsal = situation, limits, rehearsal
        self._state = situation.memory.consolidating
        self._is_on = any(consolidates(situation, roster.group) for roster in situation.fleet)
        self._peaks: dict[str, Peak] = {}
        self._settled: dict[str, None] = {}
        self._sources: dict[str, float] = {}  # With their shares.

    @property
    def is_busy(self) -> bool:
        """Whether a search, or a move whose marks may not show yet, counts on every node."""
        return self._state.search is not None or self._situation.now < self._state.moved_at + MARKS_SHOW_SECONDS

    def note(self, group: Group, nodes: Sequence[Node], usage: Usage) -> None:
        if not self._is_on:
            return
        situation, now = self._situation, self._situation.now
        settled_by, may_go = now - unneeded_seconds(situation, group), consolidates(situation, group)
        for node, share, threshold in zip(nodes, usage.shares, usage.own_thresholds, strict=True):
            name = node.name
            peak = self._peaks[name] = _followed(self._state.peaks.get(name), share, now)
            if min(peak.since, situation.lasting.underused_since.get(name, peak.since)) <= settled_by:
                self._settled[name] = None
                if may_go and share < threshold:
                    self._sources[name] = share

    def take_stock(self, total: float) -> None:
        """Call once every node is noted, with the sum of all requests."""
        state, now = self._state, self._situation.now
        peak = state.cluster_peak
        if peak is None or abs(total - peak.amount) > total * CLUSTER_CHANGE:
            peak = Peak(total, now)
        state = replace(state, peaks=self._peaks, cluster_peak=peak, settled=self._settled)
        if peak.since == now:
            state = replace(state, given=None, examined=frozenset(), pinned=(), search=None)
        elif self._sources and self._sources.keys() <= state.examined:
            state = self._renewed(state)
        self._state = state

    def claims(self, node: Node) -> bool:
        """Whether a search is yet to have its say on the node."""
        return node.name in self._sources and node.name not in self._state.examined

    def finish(self, *, may_search: bool) -> None:
        situation, state = self._situation, self._state
        if state.search is None:
            due = sorted(self._sources.keys() - state.examined, key=lambda name: (self._sources[name], name))
            if not (due and may_search and self._is_steady() and not is_moving(situation)):
                due = []
            elif not state.examined:
                state = replace(state, given=self._given(), swept_at=situation.now)
            state = replace(state, due=tuple(due), step_at=situation.now if due else float("inf"))
        situation.memory.consolidating = state if self._is_on else Consolidating()

    def _is_steady(self) -> bool:
        """In the middle of a change, the best move is soon another."""
        situation, peak = self._situation, self._state.cluster_peak
        wait_seconds = min(CLUSTER_SETTLE_SECONDS, situation.settings.unneeded_seconds)
        growing = any(roster.coming for roster in situation.fleet)
        return peak is not None and situation.now >= peak.since + wait_seconds and not growing

    def _renewed(self, state: Consolidating) -> Consolidating:
        """The sweep is over. Begin another if it could end differently."""
        if self._situation.now < state.swept_at + min(SWEEP_GAP_SECONDS, self._situation.settings.unneeded_seconds):
            return state
        nodes = self._situation.snapshot.all(Node)
        rechecked, rest = state.pinned[:PINS_RECHECKED], state.pinned[PINS_RECHECKED:]
        still_pinned = all(name in nodes and pinned(self._situation, nodes[name]) for name in rechecked)
        if still_pinned and state.given == self._given():
            return replace(state, pinned=rest + rechecked)
        return replace(state, examined=frozenset(), pinned=())

    def _given(self) -> object:
        snapshot = self._situation.snapshot
        return (
            self._rehearsal.given,
            [(each.group, each.avoided, self._limits.refusal(each.group)) for each in self._situation.fleet],
            list(snapshot.all(Priorities).values()),
            self._settled,
        )


def _followed(peak: Peak | None, amount: float, now: float) -> Peak:
    if peak is None or amount < peak.amount - NODE_FALL:
        return Peak(amount, now)
    return peak if amount <= peak.amount else Peak(amount, peak.since)
