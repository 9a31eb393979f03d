"""The acceptance tests' world, with what measuring adds to it."""

import fcntl
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from benchmarks.workloads import App
from tests.support.aws import machines
from tests.support.control_plane import ApiError
from tests.support.kubelets import ZONE
from tests.support.world import TEMPLATE_TAG, World, apart, spread

Figures = dict[str, float]
GPU_TAINT = {"key": machines.GPU, "value": "present", "effect": "NoSchedule"}


class Stage(World):
    def __init__(self, folder: Path, lock_path: Path, controllers: bool) -> None:
        super().__init__(folder, controllers=controllers)
        self._lock_path = lock_path

    def __enter__(self) -> Self:
        with self.turn():
            return super().__enter__()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Worlds that run at once take turns at whatever is timed or needs much CPU."""
        with self._lock_path.open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def until(self, holds: Callable[[], object], what: str, seconds: float = 300) -> float:
        return super().until(holds, what, seconds)

    def exact_pool(self, name: str, instance_type: str, zones: Sequence[str], size: tuple[int, int, int]) -> None:
        """A pool whose tags say what its nodes offer, so that no contender has to guess. GPU nodes are tainted."""
        offered = machines.quantities(machines.allocatable(instance_type))
        tags = {f"{TEMPLATE_TAG}/resources/{resource}": amount for resource, amount in offered.items()}
        self.pool(name, instance_type, zones, size, taints=[GPU_TAINT] if machines.GPU in offered else [], tags=tags)

    def deploy_app(self, app: App) -> None:
        pod: dict[str, Any] = {}
        if app.gpus:
            pod |= {"gpus": app.gpus, "tolerations": [GPU_TAINT]}
        if app.spread_over_zones:
            pod["topologySpreadConstraints"] = spread(app.name, ZONE)
        if app.one_to_a_node:
            pod["affinity"] = apart(app.name)
        if app.volume_zone:
            pod["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": app.name}}]
        self.deploy(app.name, app.replicas, app.cpu_milli, app.memory_mib, **pod)

    def add_volume(self, name: str, zone: str) -> None:
        """An EBS volume and its claim, bound."""
        claims = "/api/v1/namespaces/default/persistentvolumeclaims"
        disk, size = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}, {"storage": "1Gi"}
        in_zone = {"matchExpressions": [{"key": ZONE, "operator": "In", "values": [zone]}]}
        volume = disk | {
            "capacity": size,
            "csi": {"driver": "ebs.csi.aws.com", "volumeHandle": name},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [in_zone]}},
        }
        claim = disk | {"resources": {"requests": size}, "volumeName": name}
        self.api.post("/api/v1/persistentvolumes", {"metadata": {"name": name}, "spec": volume})
        self.api.post(claims, {"metadata": {"name": name}, "spec": claim})
        self.until(lambda: self.api.get(f"{claims}/{name}")["status"]["phase"] == "Bound", f"{name}'s claim to bind")

    def force_delete(self, path: str) -> None:
        """Delete an object whose finalizers no controller is left to lift."""
        try:
            self.api.patch(path, {"metadata": {"finalizers": None}})
            self.api.call("DELETE", path)
        except ApiError as error:
            if error.status != 404:  # The garbage collector may get there first.
                raise

    def usage(self) -> Figures:
        """The autoscaler's peak memory and CPU time, summed over its processes."""
        (autoscaler,) = self.autoscalers
        peak_kib = ticks = 0
        for process in _family(autoscaler.process.pid):
            peak_kib += int((process / "status").read_text().partition("VmHWM:")[2].split()[0])
            ticks += sum(map(int, (process / "stat").read_text().rpartition(")")[2].split()[11:13]))  # User, system.
        return {"peak_mib": peak_kib // 1024, "cpu_s": ticks / os.sysconf("SC_CLK_TCK")}


def _family(pid: int) -> Iterator[Path]:
    process = Path(f"/proc/{pid}")
    yield process
    for children in process.glob("task/*/children"):
        for child in children.read_text().split():
            yield from _family(int(child))
