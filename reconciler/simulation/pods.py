"""A pod's life: it is created, bound, starts, perhaps finishes, and takes time to stop."""

from collections.abc import Callable
from functools import partial
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.pods import Pod, Shape
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.store import Store


class Timing(Struct, frozen=True, kw_only=True):
    """What a manifest does not say about its containers."""

    start_seconds: float = 5  # From being bound to being Ready.
    stop_seconds: float = 5  # Cut short by the grace period.
    run_seconds: float | None = None  # From being Ready to finishing.


class Pods:
    def __init__(self, store: Store, agenda: Agenda, random: Random) -> None:
        self.finished: set[str] = set()  # The uids of those that ran to their end.
        self.silent_nodes: set[str] = set()  # Nothing starts or stops on these.
        self.admit: Callable[[Pod], Pod] = lambda pod: pod
        self._store, self._agenda, self._random = store, agenda, random
        self._timings: dict[str, Timing] = {}
        self._terminating: dict[Shape, Shape] = {}

    def create(self, pod: Pod, timing: Timing) -> None:
        uid = f"{self._random.getrandbits(64):016x}"
        self._timings[uid] = timing
        self._store.put(replace(self.admit(pod), uid=uid, created_at=self._agenda.now, started=False, ready=False))

    def bind(self, pod: Pod, node_name: str) -> None:
        self._store.put(replace(pod, node_name=node_name, nominated_node="", unschedulable=False))
        self._agenda.after(self._timings[pod.uid].start_seconds, partial(self._start, pod))

    def delete(self, pod: Pod, grace_seconds: float | None = None) -> None:
        """Ask a pod to stop. One that has no node goes at once."""
        if not pod.node_name:
            self.remove(pod)
        elif not pod.shape.terminating:
            if pod.shape not in self._terminating:
                self._terminating[pod.shape] = replace(pod.shape, terminating=True)
            grace_seconds = pod.handling.grace_seconds if grace_seconds is None else grace_seconds
            self._agenda.after(min(grace_seconds, self._timings[pod.uid].stop_seconds), partial(self._stop, pod))
            self._store.put(replace(pod, shape=self._terminating[pod.shape]))

    def remove(self, pod: Pod) -> None:
        del self._timings[pod.uid]
        self._store.remove(Pod, pod.key)

    def age_seconds(self, pod: Pod) -> float:
        return self._agenda.now - pod.created_at

    def silence(self, node_name: str) -> None:
        self.silent_nodes.add(node_name)
        for pod in self._store.pods_on(node_name):
            self._store.put(replace(pod, ready=False))

    def resume(self, node_name: str) -> None:
        self.silent_nodes.discard(node_name)
        for pod in self._store.pods_on(node_name):
            if pod.shape.terminating:
                self._stop(pod)
            else:
                self._start(pod)

    def _tended(self, pod: Pod) -> Pod | None:
        current = self._store.current(pod)
        return current if current and current.node_name not in self.silent_nodes else None

    def _start(self, earlier: Pod) -> None:
        if (pod := self._tended(earlier)) and not pod.shape.terminating:
            self._store.put(replace(pod, started=True, ready=True))
            if (run_seconds := self._timings[pod.uid].run_seconds) is not None:
                self._agenda.after(run_seconds, partial(self._finish, pod))

    def _finish(self, earlier: Pod) -> None:
        if (pod := self._tended(earlier)) and not pod.shape.terminating:
            self.finished.add(pod.uid)
            self.remove(pod)

    def _stop(self, earlier: Pod) -> None:
        if pod := self._tended(earlier):
            self.remove(pod)


def healthy(pod: Pod) -> bool:
    return pod.ready and not pod.shape.terminating
