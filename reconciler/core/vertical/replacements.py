"""Follows each eviction until its replacement is seen, and stops a VPA's evictions if they change nothing."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from reconciler.core.state import Snapshot
from reconciler.core.vertical.moves import Move, moves_of
from reconciler.core.vertical.rulebook import Rulebook
from reconciler.model.pods import Pod
from reconciler.model.vertical import Condition, Topic

PATIENCE_SECONDS = 600  # Beyond the evicted pod's grace period.

UNCHANGED = Condition(
    Topic.STOPPED,
    "ReplacementUnchanged",
    "An evicted pod's replacement was not resized: the webhook is not being called, or something undoes its "
    "work. Fix that, then delete one pod",
)


class _Eviction(NamedTuple):
    move: Move
    at: float
    elders: frozenset[str]  # The uids of its controller's pods at the time.


class Replacements:
    def __init__(self) -> None:
        self._evictions: dict[str, _Eviction] = {}  # By pod uid.
        self._stopped_at: dict[str, float] = {}  # By VPA.
        self._recalled = False

    def expect(self, move: Move, siblings: Collection[Pod], now: float) -> None:
        self._evictions[move.pod.uid] = _Eviction(move, now, frozenset(pod.uid for pod in siblings))

    def withdraw(self, pod: Pod) -> None:
        self._evictions.pop(pod.uid, None)

    def is_evicted(self, pod: Pod) -> bool:
        return pod.uid in self._evictions

    def is_stopped(self, vpa: str) -> bool:
        return vpa in self._stopped_at

    def conditions(self) -> Iterator[tuple[str, Condition]]:
        return ((vpa, UNCHANGED) for vpa in self._stopped_at)

    def recall(self, rulebook: Rulebook) -> None:
        """The condition is the record that outlives the process."""
        if not self._recalled:
            stops = ((key, vpa.status.condition(Topic.STOPPED)) for key, vpa in rulebook.vpas.items())
            self._stopped_at, self._recalled = {key: stop.since for key, stop in stops if stop}, True

    def follow(self, snapshot: Snapshot, rulebook: Rulebook, now: float) -> None:
        for uid, (move, at, elders) in list(self._evictions.items()):
            pod = move.pod
            siblings = snapshot.pods_owned_by(pod.owner.uid) if pod.owner else ()
            new = [one for one in siblings if one.uid not in elders]
            if pod.sizing.resize:  # Its replacement is meant to have the same spec, and to need no resize.
                unchanged = any(moves_of(move.vpa, new, rulebook.bounds(pod.shape.namespace), now))
            else:
                unchanged = any(one.sizing.containers == pod.sizing.containers for one in new)
            if unchanged:
                self._stopped_at[move.vpa.key] = now
            lingers = any(one.uid == uid and not one.shape.terminating for one in siblings)
            if (new and not lingers) or now >= at + pod.handling.grace_seconds + PATIENCE_SECONDS:
                del self._evictions[uid]

    def resume(self, snapshot: Snapshot, moves: Collection[Move]) -> None:
        """A stop ends when nothing is left to change, or when a newer pod has come through at the right size."""
        wrong = {move.pod.uid for move in moves} if self._stopped_at else set()
        owners = {move.vpa.key: move.pod.owner for move in moves if move.vpa.key in self._stopped_at}
        for vpa, since in list(self._stopped_at.items()):
            owner = owners.get(vpa)
            pods = snapshot.pods_owned_by(owner.uid) if owner else ()
            if not owner or any(pod.created_at > since and _is_right(pod, wrong, pods) for pod in pods):
                del self._stopped_at[vpa]


def _is_right(pod: Pod, wrong: set[str], siblings: Collection[Pod]) -> bool:
    """By size, since the pod may be newer than the list of those that are wrong."""
    return not any(one.uid in wrong and one.sizing.containers == pod.sizing.containers for one in siblings)
