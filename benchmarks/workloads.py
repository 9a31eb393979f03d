"""The seeded workloads of the `cycle` measure."""

import csv
from collections import Counter
from pathlib import Path
from random import Random

from msgspec import Struct
from msgspec.structs import replace

from tests.support.aws.cloud import ZONES

SERVICE_TYPES = ("c6i.xlarge", "c6i.4xlarge", "m6i.xlarge", "m6i.4xlarge", "r6i.xlarge", "r6i.4xlarge")
TRACE_TYPES = ("c6i.8xlarge", "c6i.24xlarge", "m6i.8xlarge", "m6i.24xlarge", "r6i.8xlarge", "r6i.24xlarge")
GPU_TYPES = ("g4dn.xlarge", "g4dn.12xlarge")
TRACE_PODS = 300


class App(Struct, frozen=True):
    name: str
    replicas: int
    cpu_milli: int
    memory_mib: int
    gpus: int = 0
    spread_over_zones: bool = False
    one_to_a_node: bool = False
    volume_zone: str = ""


AGENT = App("agent", 1, 150, 256)  # A DaemonSet: every node runs one.


class Workload(Struct, frozen=True):
    name: str
    seed: int
    instance_types: tuple[str, ...]
    apps: tuple[App, ...]

    def shrunk(self) -> "Workload":
        """Each app keeps 10 to 70% of its replicas."""
        draw = Random(self.seed)
        fewer = (replace(app, replicas=max(1, round(app.replicas * draw.uniform(0.1, 0.7)))) for app in self.apps)
        return replace(self, apps=tuple(fewer))


def _service(name: str, draw: Random) -> App:
    cpu_milli = draw.choice([100, 250, 250, 500, 500, 1000, 1000, 1500, 2000, 3000])
    replicas = draw.choice([3, 5, 10, 20, 30, 50])
    return App(name, replicas, cpu_milli, int(cpu_milli * draw.choice([1, 2, 2, 4, 8, 12]) * 1.024))


def services(seed: int) -> Workload:
    """Thirty services, some hungry for CPU and some for memory; about 600 pods."""
    draw = Random(seed)
    return Workload("services", seed, SERVICE_TYPES, tuple(_service(f"svc{n}", draw) for n in range(30)))


def constrained(seed: int) -> Workload:
    """Services that are free, spread over zones or kept apart, with databases on zonal volumes and GPU models."""
    draw = Random(seed)
    apps = (
        *(_service(f"free{n}", draw) for n in range(8)),
        *(replace(_service(f"spread{n}", draw), spread_over_zones=True) for n in range(8)),
        *(replace(_service(f"apart{n}", draw), replicas=draw.choice([3, 5, 10]), one_to_a_node=True) for n in range(4)),
        *(App(f"database{n}", 1, 2000, draw.choice([8192, 16384]), volume_zone=draw.choice(ZONES)) for n in range(6)),
        *(App(f"model{n}", draw.choice([3, 5]), draw.choice([2000, 6000]), 12288, gpus=1) for n in range(2)),
    )
    return Workload("constrained", seed, SERVICE_TYPES + GPU_TYPES, apps)


def trace(seed: int, path: Path) -> Workload:
    """Pods drawn from those without GPUs in a pod list of Alibaba's cluster-trace-gpu-v2023, grouped by shape."""
    with path.open(encoding="utf-8-sig", newline="") as lines:
        try:
            rows = [row for row in csv.DictReader(lines) if row["num_gpu"] == "0"]
            shapes = [(int(row["cpu_milli"]), int(row["memory_mib"])) for row in rows]
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} needs whole numbers under cpu_milli, memory_mib and num_gpu") from error
    if len(shapes) < TRACE_PODS:
        raise ValueError(f"{path} has {len(shapes)} pods without GPUs, and the workload draws {TRACE_PODS}")
    drawn = sorted(Counter(Random(seed).sample(shapes, TRACE_PODS)).items())
    apps = tuple(App(f"job{n}", count, *shape) for n, (shape, count) in enumerate(drawn))
    return Workload("trace", seed, TRACE_TYPES, apps)
