"""Which pods to evict next. New pods bind at once, and small ones would take the room that large ones need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from reconciler.core.blockers import spent_budget
from reconciler.core.demand import bulk
from reconciler.core.drain.departure import Departure
from reconciler.core.rehearsal import same_wave
from reconciler.core.situation import Situation
from reconciler.model.nodes import Cause
from reconciler.model.plan import Evict, Kept
from reconciler.model.pods import Pod, Shape

GAP_SECONDS = 1
SECONDS_TO_REPLACE_A_POD = 1 / 20  # The controller manager's default rate limit.


@dataclass(slots=True)
class Wave:
    evictions: dict[Departure, list[Evict]] = field(default_factory=dict)
    blocked: dict[Departure, Kept] = field(default_factory=dict)  # By a disruption budget, for at least one pod.


def next_wave(situation: Situation, departures: Sequence[Departure], unhurried: Collection[Departure]) -> Wave:
    """All that budgets allow, but from `unhurried` nodes only the largest pods."""
    pods = [(pod, departure) for departure in departures for pod in departure.to_evict]
    wave, replicas = Wave(), _Replicas(situation)
    largest: dict[bool, Shape] = {}  # A drain that may give up holds back only its like.
    taken: dict[str, int] = {}
    for pod, departure in sorted(pods, key=lambda pair: (-bulk(pair[0].shape), pair[0].key)):
        voluntary, in_turn = departure.terms.voluntary, departure in unhurried
        if in_turn and voluntary:  # It was rehearsed in this order, so a pod that has to wait keeps its place.
            largest.setdefault(voluntary, pod.shape)
        if in_turn and not same_wave(largest.get(voluntary, pod.shape), pod.shape):
            continue
        if departure.removal.cause is Cause.CONSOLIDATION and not replicas.spare(pod):
            continue
        if kept := spent_budget(situation, pod, taken):
            wave.blocked.setdefault(departure, kept)
            continue
        wave.evictions.setdefault(departure, []).append(Evict(pod=pod, cause=departure.removal.cause))
        if in_turn:
            largest.setdefault(voluntary, pod.shape)
    return wave


class _Replicas:
    """A move of many nodes takes at most half of a workload's replicas at a time, with or without a budget."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        self._left: dict[str, int] = {}

    def spare(self, pod: Pod) -> bool:
        if pod.owner is None or not pod.ready:
            return True
        if pod.owner.uid not in self._left:
            self._left[pod.owner.uid] = self._allowance(pod.owner.uid)
        self._left[pod.owner.uid] -= 1
        return self._left[pod.owner.uid] >= 0

    def _allowance(self, owner_uid: str) -> int:
        """A replica that is slow to start is waited for, but not for so long that the drain would give up."""
        situation = self._situation
        siblings = [pod for pod in situation.snapshot.pods_owned_by(owner_uid) if not pod.shape.terminating]
        recent_at = situation.now - situation.settings.eviction_seconds / 2
        starting = sum(not pod.ready and pod.created_at > recent_at for pod in siblings)
        return (sum(pod.ready for pod in siblings) + starting + 1) // 2 - starting


def remember_wave(situation: Situation, evictions: Sequence[Evict]) -> None:
    memory, now = situation.memory, situation.now
    memory.last_wave, memory.wave_at = frozenset(evict.pod.shape for evict in evictions), now
    memory.next_wave_at = now + GAP_SECONDS + len(evictions) * SECONDS_TO_REPLACE_A_POD


def unsettled(situation: Situation) -> Pod | None:
    """A pod that replaces one of the last wave, and has not found a node."""
    memory = situation.memory
    recent = (pod for pod in situation.snapshot.pending.values() if pod.created_at >= memory.wave_at - GAP_SECONDS)
    return next((pod for pod in recent if pod.shape in memory.last_wave), None)
