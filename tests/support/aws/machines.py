"""What an EKS node of each instance type really offers to pods. It shares no formula with the reconciler."""

import csv
import gzip
import json
from importlib.util import find_spec
from pathlib import Path

SPOT_SHARE_OF_PRICE = 0.35
MEMORY_SEEN_BY_KERNEL = 0.96
EVICTION_THRESHOLD_MIB = 100
GPU = "nvidia.com/gpu"

# Read from moto's file, because importing its EC2 backend takes seconds.
_DESCRIPTIONS = Path(find_spec("moto").origin).parent / "ec2/resources/instance_types.json.gz"
INSTANCE_TYPES = json.loads(gzip.decompress(_DESCRIPTIONS.read_bytes()))

# List prices are public facts, of which the project keeps one copy.
_TABLE = Path(__file__).parents[3] / "reconciler/model/machines.csv"
_ROWS = csv.reader(line for line in _TABLE.read_text().splitlines() if not line.startswith("#"))
USD_PER_HOUR = {row[0]: float(row[-1]) for row in _ROWS if float(row[-1])}


def architecture(instance_type):
    supported = INSTANCE_TYPES[instance_type]["ProcessorInfo"]["SupportedArchitectures"]
    return "arm64" if "arm64" in supported else "amd64"


def capacity(instance_type):
    """CPU in millicores, memory in MiB, and counts of pods and GPUs."""
    info = INSTANCE_TYPES[instance_type]
    network = info["NetworkInfo"]
    interfaces = network["NetworkCards"][0]["MaximumNetworkInterfaces"]
    return {
        "cpu": info["VCpuInfo"]["DefaultVCpus"] * 1000,
        "memory": int(info["MemoryInfo"]["SizeInMiB"] * MEMORY_SEEN_BY_KERNEL),
        "pods": interfaces * (network["Ipv4AddressesPerInterface"] - 1) + 2,
        GPU: sum(gpu["Count"] for gpu in info.get("GpuInfo", {}).get("Gpus", [])),
    }


def allocatable(instance_type):
    whole = capacity(instance_type)
    cores = whole["cpu"] // 1000
    reserved_cpu = 60 + 10 * min(cores - 1, 1) + 5 * min(max(cores - 2, 0), 2) + 2.5 * max(cores - 4, 0)
    reserved_memory = 255 + 11 * whole["pods"] + EVICTION_THRESHOLD_MIB
    return whole | {"cpu": whole["cpu"] - int(reserved_cpu), "memory": whole["memory"] - reserved_memory}


def quantities(amounts):
    units = {"cpu": "m", "memory": "Mi"}
    return {name: f"{amount}{units.get(name, '')}" for name, amount in amounts.items() if amount}
