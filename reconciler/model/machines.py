"""Instance types, and what an EKS node of each offers to pods.

One formula gives the kubelet's settings, the groups' tags and the prediction for a group with no nodes.
"""

from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from reconciler.model.groups import Market
from reconciler.model.names import CPU, DISK, GPU, MEMORY, PODS
from reconciler.model.quantities import GIB, MIB

TABLE = Path(__file__).with_name("machines.csv")
AMI_DISK_GIB = 20  # The root volume of an EKS AMI, when a launch template does not resize it.

# Firmware and kernel keep a part of the memory that varies by type and AMI. These are Karpenter's
# figures, which err low: a node that is smaller than predicted would not hold the pod it was bought for.
_MEMORY_SEEN_BY_KUBELET = 0.925
_ARM_FIRMWARE_MIB = 64
_DISK_SEEN_BY_KUBELET = 0.99

_EVICTION_MEMORY_MIB = 100
_EVICTION_DISK_PERCENT = 10
_RESERVED_DISK_GIB = 1

SPOT_SHARE_OF_PRICE = 0.4  # A guess, for when there is no price history.
_USD_PER_CORE, _USD_PER_GIB, _USD_PER_GPU = 0.04, 0.005, 4.0  # On the high side, so that known prices win.


class Machine(Struct, frozen=True, array_like=True):
    """An instance type. Its fields are the columns of the bundled table."""

    name: str
    architecture: str  # As Kubernetes spells it: amd64 or arm64.
    cores: int
    memory_mib: int
    gpus: int  # NVIDIA's only.
    max_pods: int  # What its network interfaces have addresses for.
    volume_slots: int  # For EBS volumes, the root volume among them.
    listed_usd_per_hour: float = 0.0  # On demand in us-east-1. Zero when unknown.

    def usd_per_hour(self, market: Market = "on-demand") -> float:
        """The bundled price, or an estimate from its size."""
        estimate = self.cores * _USD_PER_CORE + self.memory_mib / 1024 * _USD_PER_GIB + self.gpus * _USD_PER_GPU
        return (self.listed_usd_per_hour or estimate) * (SPOT_SHARE_OF_PRICE if market == "spot" else 1)


def machine_names() -> Collection[str]:
    return _rows().keys()


@cache
def find_machine(name: str) -> Machine | None:
    """Look an instance type up in the bundled table."""
    row = _rows().get(name)
    return msgspec.convert(row.split(","), Machine, strict=False) if row else None


def least_of(machines: Sequence[Machine]) -> Machine:
    """What a launch gives for certain, when AWS chooses among these. It has a name only if they share one."""
    if len(set(machines)) == 1:
        return machines[0]
    return Machine(
        name="",
        architecture=machines[0].architecture,
        cores=min(machine.cores for machine in machines),
        memory_mib=min(machine.memory_mib for machine in machines),
        gpus=min(machine.gpus for machine in machines),
        max_pods=min(machine.max_pods for machine in machines),
        volume_slots=min(machine.volume_slots for machine in machines),
    )


def kubelet_config(machine: Machine) -> dict[str, Any]:
    """The part of a KubeletConfiguration that makes `allocatable` come true."""
    return {
        "maxPods": machine.max_pods,
        "kubeReserved": {
            CPU: f"{_reserved_millicores(machine)}m",
            MEMORY: f"{_reserved_mib(machine)}Mi",
            DISK: f"{_RESERVED_DISK_GIB}Gi",
        },
        "evictionHard": {
            "memory.available": f"{_EVICTION_MEMORY_MIB}Mi",
            "nodefs.available": f"{_EVICTION_DISK_PERCENT}%",
            "nodefs.inodesFree": "5%",
        },
    }


def allocatable(machine: Machine, disk_gib: int = AMI_DISK_GIB) -> dict[str, int]:
    """What pods may request of a new node, before DaemonSets. The reservations are also EKS's defaults."""
    firmware_mib = _ARM_FIRMWARE_MIB if machine.architecture == "arm64" else 0
    seen_mib = int((machine.memory_mib - firmware_mib) * _MEMORY_SEEN_BY_KUBELET)
    usable_disk_mib = int(disk_gib * 1024 * _DISK_SEEN_BY_KUBELET * (1 - _EVICTION_DISK_PERCENT / 100))
    amounts = {
        CPU: machine.cores * 1000 - _reserved_millicores(machine),
        MEMORY: (seen_mib - _reserved_mib(machine) - _EVICTION_MEMORY_MIB) * MIB,
        DISK: usable_disk_mib * MIB - _RESERVED_DISK_GIB * GIB,
        PODS: machine.max_pods,
    }
    return {name: max(amount, 0) for name, amount in amounts.items()} | ({GPU: machine.gpus} if machine.gpus else {})


def _reserved_millicores(machine: Machine) -> int:
    """6% of the first core, 1% of the second, 0.5% of the next two and 0.25% of the rest."""
    return sum((60, 10, 5, 5)[: machine.cores]) + int(2.5 * max(machine.cores - 4, 0))


def _reserved_mib(machine: Machine) -> int:
    return 255 + 11 * machine.max_pods


@cache
def _rows() -> Mapping[str, str]:
    """Rows are left as text until they are asked for, since a cluster uses few of them."""
    lines = TABLE.read_text(encoding="utf-8").splitlines()
    return {line.partition(",")[0]: line for line in lines if not line.startswith("#")}
