"""Predicts a group's next node from its tags and its instance types, for AWS and the simulator alike."""

import re
from collections.abc import Mapping, Sequence

from reconciler.model import names
from reconciler.model.groups import Group, Market, NodeTemplate
from reconciler.model.machines import AMI_DISK_GIB, Machine, allocatable, least_of
from reconciler.model.quantities import MIB
from reconciler.model.tags import read_tags

EBS_ZONE = "topology.ebs.csi.aws.com/zone"
ARCHITECTURE = "kubernetes.io/arch"
OS = "kubernetes.io/os"

_LEGACY_NAMES = {
    ARCHITECTURE: "beta.kubernetes.io/arch",
    OS: "beta.kubernetes.io/os",
    names.INSTANCE_TYPE: "beta.kubernetes.io/instance-type",
    names.ZONE: "failure-domain.beta.kubernetes.io/zone",
    names.REGION: "failure-domain.beta.kubernetes.io/region",
}
AUTOMATIC_LABELS = frozenset({names.HOSTNAME, EBS_ZONE, *_LEGACY_NAMES, *_LEGACY_NAMES.values()})


def build_group(
    *,
    name: str,
    zones: Sequence[str],
    machines: Sequence[Machine],
    tags: Mapping[str, str],
    market: Market = "on-demand",
    min_size: int = 0,
    max_size: int,
    disk_gib: int = AMI_DISK_GIB,
    volumes: int = 1,
) -> tuple[Group, tuple[str, ...]]:
    """An empty group at its bundled price, and a warning for each tag that was skipped.

    Tags outrank what the instance types imply. `volumes` counts those that an instance boots with.
    """
    reading, least = read_tags(name, tags), least_of(machines)
    offers = [allocatable(machine, disk_gib) for machine in machines]
    assured = {resource: min(offer.get(resource, 0) for offer in offers) for resource in offers[0]}
    template = NodeTemplate(
        labels=_labels(machines, zones[0], reading.template.labels),
        taints=reading.template.taints,
        allocatable={key: amount for key, amount in {**assured, **reading.template.allocatable}.items() if amount},
        attach_limits={names.EBS_DRIVER: max(least.volume_slots - volumes, 1)},
    )
    group = Group(
        name=name,
        zones=tuple(zones),
        instance_types=tuple(machine.name for machine in machines if machine.name),
        market=market,
        min_size=min_size,
        max_size=max_size,
        policy=reading.policy,
        template=template,
        cores=least.cores,
        memory_bytes=least.memory_mib * MIB,
        usd_per_hour=sum(machine.usd_per_hour(market) for machine in machines) / len(machines),
        unusable=reading.unusable,
    )
    return group, reading.warnings


def _labels(machines: Sequence[Machine], zone: str, tagged: Mapping[str, str]) -> dict[str, str]:
    region = re.match(r"\D+\d+", zone)  # Also right for a Local Zone, such as us-west-2-lax-1a.
    labels = {OS: "linux", names.ZONE: zone, EBS_ZONE: zone, names.REGION: region[0] if region else zone}
    # A label that depends on AWS's choice is left out: a pod that needs it might buy nodes without end.
    for key, values in (
        (names.INSTANCE_TYPE, {machine.name for machine in machines}),
        (ARCHITECTURE, {machine.architecture for machine in machines}),
    ):
        if len(values) == 1 and (value := values.pop()):
            labels[key] = value
    labels |= tagged
    return {legacy: labels[key] for key, legacy in _LEGACY_NAMES.items() if key in labels} | labels
