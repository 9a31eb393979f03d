"""EC2's descriptions of instance types, as machines."""

from collections.abc import Mapping
from typing import Any

from reconciler.model.machines import Machine

_USUAL_VOLUME_SLOTS = 27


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
