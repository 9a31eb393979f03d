"""Which pods to evict next. A drain's new pods bind at once, and small ones would take the room that large ones need."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from reconciler.core.blockers import spent_budget
from reconciler.core.demand import bulk
from reconciler.core.drain.departure import Departure
from reconciler.core.situation import Situation
from reconciler.model.plan import Evict, Kept
from reconciler.model.pods import Pod

GAP_SECONDS = 1
SECONDS_TO_REPLACE_A_POD = 1 / 20  # The controller manager's default rate limit.


@dataclass(slots=True)
class Wave:
    evictions: dict[Departure, list[Evict]] = field(default_factory=dict)
    blocked: dict[Departure, Kept] = field(default_factory=dict)  # By a disruption budget, for at least one pod.


def next_wave(situation: Situation, departures: Sequence[Departure], unhurried: Collection[Departure]) -> Wave:
    """All that budgets allow, but from `unhurried` nodes only pods of at least half the largest one's bulk."""
    pods = [(pod, departure) for departure in departures for pod in departure.to_evict]
    wave, least_bulk = Wave(), 0.0
    taken: dict[str, int] = {}
    for pod, departure in sorted(pods, key=lambda pair: (pair[1] in unhurried, -bulk(pair[0].shape), pair[0].key)):
        if bulk(pod.shape) < least_bulk:
            break
        if kept := spent_budget(situation, pod, taken):
            wave.blocked.setdefault(departure, kept)
            continue
        wave.evictions.setdefault(departure, []).append(Evict(pod=pod, cause=departure.removal.cause))
        if departure in unhurried:
            least_bulk = least_bulk or bulk(pod.shape) / 2
    return wave


def remember_wave(situation: Situation, evictions: Sequence[Evict]) -> None:
    memory, now = situation.memory, situation.now
    memory.last_wave, memory.wave_at = frozenset(evict.pod.shape for evict in evictions), now
    memory.next_wave_at = now + GAP_SECONDS + len(evictions) * SECONDS_TO_REPLACE_A_POD


def unsettled(situation: Situation) -> Pod | None:
    """A pod that replaces one of the last wave, and has not found a node."""
    memory = situation.memory
    recent = (pod for pod in situation.snapshot.pending.values() if pod.created_at >= memory.wave_at - GAP_SECONDS)
    return next((pod for pod in recent if pod.shape in memory.last_wave), None)
