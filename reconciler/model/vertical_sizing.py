"""A pod's CPU and memory, container by container."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from reconciler.model.frozen import FrozenMap
from reconciler.model.names import CPU, MEMORY

SCALED = (CPU, MEMORY)

Resize = Literal["", "InProgress", "Deferred", "Infeasible", "Error"]


class ContainerSize(Struct, frozen=True, kw_only=True, cache_hash=True, gc=False):
    name: str
    requests: FrozenMap[int] = FrozenMap()
    limits: FrozenMap[int] = FrozenMap()
    restarts_for: tuple[str, ...] = ()  # The resources whose resize restarts it.


class OomKill(Struct, frozen=True, kw_only=True):
    container: str
    at: float
    ran_seconds: float


class Sizing(Struct, frozen=True, kw_only=True, cache_hash=True):
    """Shared by a workload's pods, but for those that are being resized or have run out of memory."""

    containers: tuple[ContainerSize, ...] = ()  # Without init containers, which are never resized.
    beside: FrozenMap[int] = FrozenMap()  # Requested by native sidecars and as overhead.
    beside_limits: FrozenMap[int] = FrozenMap()
    at_least: FrozenMap[int] = FrozenMap()  # What the pod requests while its init containers run.
    pod_level: bool = False  # It has requests or limits of its own, which bind those of its containers.
    resize: Resize = ""
    oom_kills: tuple[OomKill, ...] = ()

    def request(self, resource: str) -> int:
        """The whole pod's."""
        running = self.beside.get(resource, 0)
        for container in self.containers:
            running += container.requests.get(resource, 0)
        return max(running, self.at_least.get(resource, 0))

    def limit(self, resource: str) -> int:
        return sum(one.limits.get(resource, 0) for one in self.containers) + self.beside_limits.get(resource, 0)


def quantities_of(amounts: Mapping[str, int]) -> dict[str, str]:
    """Exact, for the API server to read."""
    return {resource: f"{amount}m" if resource == CPU else str(amount) for resource, amount in amounts.items()}
