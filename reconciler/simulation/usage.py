"""What each pod uses: a workload's load is shared equally among its Ready pods."""

from bisect import bisect_right
from collections.abc import Mapping

from msgspec import Struct

from reconciler.model.pods import Pod
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.pods import healthy
from reconciler.simulation.store import Store


class Curve(Struct, frozen=True):
    """Straight lines between points, and level before the first and after the last."""

    seconds: tuple[float, ...]  # In order. Two at one time make a step.
    values: tuple[float, ...]  # In the metric's own unit, such as cores or bytes.

    def at(self, seconds: float) -> float:
        after = bisect_right(self.seconds, seconds)
        if after in (0, len(self.seconds)):
            return self.values[max(after - 1, 0)]
        share = (seconds - self.seconds[after - 1]) / (self.seconds[after] - self.seconds[after - 1])
        return self.values[after - 1] + share * (self.values[after] - self.values[after - 1])


Loads = Mapping[str, Mapping[str, Curve]]
"""By workload key, and then by metric."""


class Usage:
    def __init__(self, store: Store, agenda: Agenda) -> None:
        self.loads: Loads = {}
        self._store, self._agenda = store, agenda

    def total(self, workload: str, metric: str) -> float | None:
        curve = self.loads.get(workload, {}).get(metric)
        return curve.at(self._agenda.elapsed_seconds) if curve else None

    def by_pod(self, workload: str, metric: str) -> dict[str, float]:
        """By pod key. Empty if the workload has no such load."""
        total = self.total(workload, metric)
        serving = [pod for pod in self._store.state.pods_owned_by(workload) if healthy(pod)]
        return {} if total is None else {pod.key: total / len(serving) for pod in serving}


def container_share(pod: Pod, container: str, resource: str) -> float | None:
    """Containers use what their pod does in proportion to their requests. `None` if there is no such container."""
    requests = {one.name: one.requests.get(resource, 0) for one in pod.sizing.containers}
    if container not in requests:
        return None
    return requests[container] / total if (total := sum(requests.values())) else 1 / len(requests)
