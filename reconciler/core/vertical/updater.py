"""Decides, on the cluster as it is now, which pods may be resized or evicted, and which need room first."""

from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from reconciler.core.blockers import spent_budget
from reconciler.core.draft import serving_layout
from reconciler.core.layout import Layout
from reconciler.core.quotas import Quotas
from reconciler.core.replicas import find_workload
from reconciler.core.situation import Situation
from reconciler.core.vertical.admission import charge, reshaped
from reconciler.core.vertical.moves import Move
from reconciler.core.vertical.replacements import Replacements
from reconciler.core.vertical.rulebook import Rulebook
from reconciler.model.nodes import Node
from reconciler.model.pods import Pod, Shape
from reconciler.model.vertical import Condition, Topic
from reconciler.model.vertical_sizing import SCALED

RESIZE_PATIENCE_SECONDS = {"Infeasible": 0, "Error": 0, "Deferred": 300, "InProgress": 3600}
ROOM_PATIENCE_SECONDS = 1200  # Then the demand is withdrawn for as long, so that it cannot keep a useless node.
RESTART_SECONDS = 60  # A pod whose resize restarts a container counts as down for this long.
MOST_EXAMINED, MOST_RESIZES, MOST_PLACED = 1000, 100, 30  # In one round, which runs on the planner's thread.

_NO_ROOM = "WaitingForRoom", "No Ready node has room for a pod of the new size"


@dataclass(slots=True)
class Orders:
    resizes: list[Move] = field(default_factory=list)
    evictions: list[Move] = field(default_factory=list)
    wanted: Counter[Shape] = field(default_factory=Counter)


class Updater:
    """What lasts from one round to the next."""

    def __init__(self, now: float) -> None:
        self.replacements = Replacements()
        self.queue: list[Move] = []
        self.webhook_is_up = False
        self.holds: dict[str, Condition] = {}  # By VPA.
        self.unresizable: set[str] = set()  # This and the rest are by pod uid.
        self.resizing_since: dict[str, float] = {}
        self.waiting_since: dict[str, float] = {}
        self.restarted_at: dict[str, float] = {}
        self.evictions_left = 0.0  # None at first, so that restarting earns none.
        self._counted_at = now

    def take(self, moves: list[Move], situation: Situation) -> None:
        uids, now = {move.pod.uid for move in moves}, situation.now
        self.queue, self.holds = moves, {}
        self.unresizable &= uids
        self.resizing_since = {m.pod.uid: self.resizing_since.get(m.pod.uid, now) for m in moves if m.pod.sizing.resize}
        self.waiting_since = {uid: since for uid, since in self.waiting_since.items() if uid in uids}
        self.restarted_at = {uid: at for uid, at in self.restarted_at.items() if now < at + RESTART_SECONDS}
        self.replacements.resume(situation.snapshot, moves)

    def conditions(self) -> dict[str, list[Condition]]:
        by_vpa = defaultdict(list)
        for vpa, condition in (*self.holds.items(), *self.replacements.conditions()):
            by_vpa[vpa].append(condition)
        return by_vpa

    def decide(self, situation: Situation, rulebook: Rulebook) -> Orders:
        per_minute = situation.settings.vertical_evictions_per_minute
        earned = (situation.now - self._counted_at) * per_minute / 60
        self.evictions_left, self._counted_at = min(self.evictions_left + earned, per_minute), situation.now
        self.replacements.follow(situation.snapshot, rulebook, situation.now)
        turn = _Round(self, situation, rulebook)
        examined, later = self.queue[:MOST_EXAMINED], self.queue[MOST_EXAMINED:]
        self.queue = [move for move in examined if turn.consider(move)] + later
        return turn.orders


class _Round:
    def __init__(self, updater: Updater, situation: Situation, rulebook: Rulebook) -> None:
        self._updater, self._situation, self._rulebook = updater, situation, rulebook
        self._snapshot, self._now = situation.snapshot, situation.now
        self._quotas = Quotas(situation.snapshot)
        self._budgets_taken: dict[str, int] = {}
        self._spare: dict[str, tuple[int, int]] = {}  # By owner.
        self._placed: Counter[bool] = Counter()  # Waiting pods count apart, or they would starve the rest.
        self.orders = Orders()

    @cached_property
    def _layout(self) -> Layout:
        return serving_layout(self._situation)

    def consider(self, move: Move) -> bool:
        """Return whether to look at it again before the next pass."""
        updater, pod = self._updater, self._snapshot.all(Pod).get(move.pod.key)
        if pod is None or (pod.uid, pod.sizing, pod.shape) != (move.pod.uid, move.pod.sizing, move.pod.shape):
            return False
        node, vpa = self._snapshot.all(Node).get(pod.node_name), self._rulebook.governing(pod.shape, pod.owner)
        if not vpa or (vpa.key, vpa.mode, vpa.policies) != (move.vpa.key, move.vpa.mode, move.vpa.policies):
            return False
        if updater.replacements.is_evicted(pod) or (node and (node.removal or not node.ready)):
            return False
        move = Move(pod, move.vpa, move.step)  # It may have turned Ready, or unready.
        if self._can_resize(move):
            return self._resize(move)
        if pod.sizing.resize == "InProgress" and not self._is_overdue(pod):
            return False
        if not move.step.may_evict:
            return False
        if vpa.status.recommendation != move.vpa.status.recommendation:
            return True  # The webhook goes by the status, which is still being written.
        return self._evict(move)

    def _can_resize(self, move: Move) -> bool:
        pod = move.pod
        if not (move.vpa.mode.resizes and pod.started) or pod.uid in self._updater.unresizable:
            return False
        # One that is waiting is only ever asked for less, which may be what lets it through.
        smaller = all(move.step.after.request(resource) <= pod.sizing.request(resource) for resource in SCALED)
        return not pod.sizing.resize or (smaller and move.step.after.containers != pod.sizing.containers)

    def _resize(self, move: Move) -> bool:
        if len(self.orders.resizes) >= MOST_RESIZES:
            return True
        left, before = self._quotas.left(move.pod.shape.namespace), charge(move.pod.sizing)
        if any(
            after - before[name] > max(left[name], 0) for name, after in charge(move.step.after).items() if name in left
        ):
            return self._hold(move, "ResourceQuota", "A ResourceQuota would refuse the new size")
        if move.step.restarts:  # The API server would let this past a disruption budget.
            if not self._may_disrupt(move):
                return False
            self._updater.restarted_at[move.pod.uid] = self._now
        self.orders.resizes.append(move)
        return False

    def _evict(self, move: Move) -> bool:
        updater, pod, after = self._updater, move.pod, move.step.after
        if updater.replacements.is_stopped(move.vpa.key) or self._is_resting(move):
            return False
        if obstacle := self._obstacle(pod):
            return self._hold(move, *obstacle)
        if pod.shape.daemon and not self._grows_within_node(move):  # No node can be bought for it.
            return self._hold(move, *_NO_ROOM)
        waits = pod.uid in updater.waiting_since
        if self._placed[waits] >= MOST_PLACED or not self._may_disrupt(move):
            return False
        shape = reshaped(pod.shape, after)
        if not self._quotas.take(shape, {resource: after.limit(resource) for resource in SCALED}, 1):
            return self._hold(move, "ResourceQuota", "A ResourceQuota would refuse the new size")
        self._placed[waits] += 1
        has_room = self._book(pod, shape)
        due = not pod.sizing.resize or self._is_overdue(pod)
        if has_room and due and updater.evictions_left >= 1:
            updater.evictions_left -= 1
            updater.replacements.expect(move, self._siblings(pod), self._now)
            self.orders.evictions.append(move)
            return False
        if not has_room:
            updater.waiting_since.setdefault(pod.uid, self._now)
            self._hold(move, *_NO_ROOM)
        # Room that was bought stays booked until it is used.
        if pod.uid in updater.waiting_since and self._situation.buys_for(shape, pod.handling):
            self.orders.wanted[shape] += 1
        return True

    def _grows_within_node(self, move: Move) -> bool:
        layout, pod = self._layout, move.pod
        row = layout.rows.get(pod.node_name)
        growth = {name: move.step.after.request(name) - pod.shape.requests.get(name, 0) for name in SCALED}
        return row is None or all(more <= int(layout.free(name)[row]) for name, more in growth.items())

    def _is_overdue(self, pod: Pod) -> bool:
        since = self._updater.resizing_since.get(pod.uid, self._now)
        return self._now >= since + RESIZE_PATIENCE_SECONDS[pod.sizing.resize]

    def _is_resting(self, move: Move) -> bool:
        waited_seconds = self._now - self._updater.waiting_since.get(move.pod.uid, self._now)
        if resting := waited_seconds // ROOM_PATIENCE_SECONDS % 2 == 1:
            self._hold(move, *_NO_ROOM)
        return resting

    def _obstacle(self, pod: Pod) -> tuple[str, str] | None:
        if not self._updater.webhook_is_up:
            return "WebhookDown", "The webhook is not running, so a replacement would not be resized"
        if pod.shape.unmodelled or pod.handling.scheduler not in self._situation.settings.schedulers:
            return "Unmodelled", f"Tidepool cannot tell where a pod with {pod.shape.unmodelled or 'its scheduler'} fits"
        return None

    def _may_disrupt(self, move: Move) -> bool:
        """If so, it is counted against its workload and its budget."""
        pod = move.pod
        assert pod.owner
        if pod.owner.kind == "Job":
            return self._hold(move, "Job", "A Job's pods are not evicted or restarted, since their work would be lost")
        if pod.handling.safe_to_evict in ("false", "on-completion"):
            return self._hold(move, "NotSafeToEvict", "Its pods are annotated not to be disrupted")
        live = sum(not one.shape.terminating for one in self._siblings(pod))
        if live < move.vpa.min_replicas and not pod.unschedulable:  # Its size may be what keeps it from running.
            return self._hold(move, "TooFewReplicas", f"It has {live} of the {move.vpa.min_replicas} in minReplicas")
        if pod.owner.uid not in self._spare:
            self._spare[pod.owner.uid] = self._tolerance(pod)
        ready, unready = self._spare[pod.owner.uid]
        if pod.started and (ready if pod.ready else unready) <= 0:
            return False
        if spent_budget(self._situation, pod, self._budgets_taken):
            return self._hold(move, "DisruptionBudget", "A PodDisruptionBudget allows no disruption now")
        self._spare[pod.owner.uid] = ready - pod.ready, unready - pod.started
        return True

    def _tolerance(self, pod: Pod) -> tuple[int, int]:
        """How many more Ready pods may go, and how many others. Half may be down, or one if there is only one.

        The others are measured against the running pods, or pods that starve would stand in the way of their cure.
        """
        assert pod.owner
        updater, siblings = self._updater, self._siblings(pod)
        workload = find_workload(self._snapshot, pod.owner.kind, f"{pod.shape.namespace}/{pod.owner.name}")
        replicas = workload.wanted if workload else len(siblings)
        running = [
            one.ready
            for one in siblings
            if one.started
            and not (one.shape.terminating or updater.replacements.is_evicted(one) or one.uid in updater.restarted_at)
        ]
        allowed = max(replicas // 2, 1)
        return allowed - max(replicas - sum(running), 0), allowed - max(replicas - len(running), 0)

    def _siblings(self, pod: Pod) -> Collection[Pod]:
        return self._snapshot.pods_owned_by(pod.owner.uid) if pod.owner else ()

    def _book(self, pod: Pod, shape: Shape) -> bool:
        """Its own place counts as room, unless a pending pod would take it first."""
        layout = self._layout
        row = layout.rows.get(pod.node_name)
        if row is None:
            return layout.schedule(shape) is not None
        layout.place(pod.shape, row, -1)
        for waiting, count in self._pending.items():
            layout.fill(waiting, count, np.array([row]))
        found = layout.room(shape)[row] > 0 if shape.daemon else layout.schedule(shape) is not None
        layout.place(pod.shape, row)
        return bool(found)

    @cached_property
    def _pending(self) -> dict[Shape, int]:
        shapes = Counter(pod.shape for pod in self._snapshot.pending.values() if pod.unschedulable)
        return dict(shapes.most_common(MOST_PLACED))

    def _hold(self, move: Move, reason: str, message: str) -> bool:
        self._updater.holds.setdefault(move.vpa.key, Condition(Topic.HELD, reason, message))
        return False
