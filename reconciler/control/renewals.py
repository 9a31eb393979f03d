"""Puts back a nomination as soon as the scheduler clears it, which it does whenever it tries the pod too early.

Until then another pod can take the seat, so this runs on the watch's thread and does not wait for a plan.
"""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial

from reconciler.control.lanes import Lanes
from reconciler.control.ports import Cluster, PortError
from reconciler.model.pods import Pod

CALLS_AT_ONCE = 4


class Renewer:
    def __init__(self, cluster: Cluster, lanes: Lanes, is_leader: Callable[[], bool]) -> None:
        self._cluster, self._lanes, self._is_leader = cluster, lanes, is_leader
        self.seats: Mapping[str, str] = {}  # The latest plan's, by pod uid.
        self._nominated: set[str] = set()

    def notice(self, pods: Iterable[object]) -> None:
        if not self.seats:
            self._nominated.clear()
            return
        for pod in pods:
            if not isinstance(pod, Pod):
                continue
            was_nominated = pod.uid in self._nominated
            self._nominated.discard(pod.uid)
            if pod.uid in self.seats and not pod.node_name:
                if pod.nominated_node:
                    self._nominated.add(pod.uid)
                elif was_nominated:
                    self._lanes.add(Renewer, partial(self._renew, pod), CALLS_AT_ONCE)

    def _renew(self, pod: Pod) -> None:
        if (node_name := self.seats.get(pod.uid)) and self._is_leader():
            with suppress(PortError):  # The next plan asks again.
                self._cluster.nominate(pod, node_name)
