"""EC2's descriptions of instance types, as machines."""

import math
from collections.abc import Mapping
from typing import Any

from reconciler.aws.api import Api
from reconciler.aws.descriptions import Requirements
from reconciler.aws.lookups import Lookup
from reconciler.control.ports import Refused
from reconciler.model.machines import Machine, find_machine
from reconciler.model.names import CPU, MEMORY
from reconciler.model.quantities import MIB

_USUAL_VOLUME_SLOTS = 27
_USUAL_MAX_PODS = 29  # That of most two-core types.


class InstanceTypes:
    """EC2 is asked only about types that are newer than the bundled table."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._lookup = Lookup(self._fetch, lambda _: math.inf)

    def get(self, name: str) -> Machine | Refused:
        return find_machine(name) or self._lookup.get(name)

    def _fetch(self, name: str) -> Machine:
        for description in self._api.read("ec2:DescribeInstanceTypes", InstanceTypes=[name])["InstanceTypes"]:
            return machine_of(description)
        raise Refused(f"EC2 has no instance type {name}")


def least_meeting(requirements: Requirements, tagged: Mapping[str, int]) -> Machine:
    """The smallest machine that AWS might choose by these attributes, given the resources that tags promise."""
    return Machine(
        name="",
        architecture="",
        cores=max(requirements.v_cpu_count.min, math.ceil(tagged.get(CPU, 0) / 1000)),
        memory_mib=max(requirements.memory_mi_b.min, tagged.get(MEMORY, 0) // MIB),
        gpus=0,
        max_pods=_USUAL_MAX_PODS,
        volume_slots=_USUAL_VOLUME_SLOTS - 1,
    )


def machine_of(description: Mapping[str, Any]) -> Machine:
    network, ebs = description["NetworkInfo"], description.get("EbsInfo", {})
    # Pods get addresses from the default network card only.
    cards = {card["NetworkCardIndex"]: card for card in network.get("NetworkCards", ())}
    interfaces = cards.get(network.get("DefaultNetworkCardIndex"), network)["MaximumNetworkInterfaces"]
    gpus = [gpu for gpu in description.get("GpuInfo", {}).get("Gpus", ()) if gpu["Manufacturer"] == "NVIDIA"]
    # The CNI keeps a spare interface attached, which takes a slot where slots are shared.
    spare_interfaces = int(ebs.get("AttachmentLimitType") != "dedicated")
    return Machine(
        name=description["InstanceType"],
        architecture="arm64" if "arm64" in description["ProcessorInfo"]["SupportedArchitectures"] else "amd64",
        cores=description["VCpuInfo"]["DefaultVCpus"],
        memory_mib=description["MemoryInfo"]["SizeInMiB"],
        gpus=sum(gpu.get("LogicalGpuCount") or gpu["Count"] for gpu in gpus),
        max_pods=interfaces * (network["Ipv4AddressesPerInterface"] - 1) + 2,
        volume_slots=ebs.get("MaximumEbsAttachments", _USUAL_VOLUME_SLOTS) - spare_interfaces,
    )
