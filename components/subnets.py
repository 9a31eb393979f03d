"""Where a cluster lives: its zones, and the subnets in each."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pulumi
import pulumi_aws as aws

from reconciler.model.config import ConfigError

DEFAULT_ZONE_COUNT = 3
ZONE_IDS_WITHOUT_EKS = ("use1-az3", "usw1-az2", "cac1-az3")


@dataclass(frozen=True, kw_only=True)
class Subnets:
    """From `Network` or `find_subnets`, or built from the ids of subnets that your own program declares."""

    by_zone: Mapping[str, Sequence[pulumi.Input[str]]]  # For nodes: private, with a route out.
    control_plane: Sequence[pulumi.Input[str]] = ()  # By default, the nodes' own.
    network: Sequence[pulumi.Resource] = ()  # What a refused destroy must also leave standing.

    @property
    def zones(self) -> list[str]:
        return sorted(self.by_zone)

    @property
    def ids(self) -> list[pulumi.Input[str]]:
        return [subnet for zone in self.zones for subnet in self.by_zone[zone]]


def choose_zones(wanted: int | Sequence[str] | None = None, opts: pulumi.InvokeOptions | None = None) -> list[str]:
    """The region's first few zones that EKS supports, or those named, in full or by their last letters."""
    # A zone's state is not looked at: an outage must not remove it from the stack.
    usable = sorted(
        aws.get_availability_zones(
            exclude_zone_ids=ZONE_IDS_WITHOUT_EKS,
            filters=[{"name": "zone-type", "values": ["availability-zone"]}],
            opts=opts,
        ).names
    )
    if wanted is None:
        return usable[:DEFAULT_ZONE_COUNT]
    if isinstance(wanted, int):
        if not 2 <= wanted <= len(usable):
            raise ConfigError("cluster.zones", f"is {wanted}; give 2 to {len(usable)}, which EKS has in this region")
        return usable[:wanted]
    known = {zone[-1]: zone for zone in usable} | {zone: zone for zone in usable}
    for zone in wanted:
        if zone not in known:
            raise ConfigError("cluster.zones", f"EKS has no zone {zone} here; choose from {', '.join(usable)}")
    zones = sorted({known[zone] for zone in wanted})
    if len(zones) < 2:
        raise ConfigError("cluster.zones", "EKS needs two zones; add one, and limit a pool with its own zones")
    return zones


def find_subnets(ids: Iterable[str], opts: pulumi.InvokeOptions | None = None) -> Subnets:
    """Subnets that exist already."""
    subnets = describe_subnets(ids, opts)
    for subnet in subnets:
        if subnet.map_public_ip_on_launch:
            problem = f"{subnet.id} is public, and nodes get no public address; give private subnets with a NAT route"
            raise ConfigError("network.subnetIds", problem)
    if len(vpcs := sorted({subnet.vpc_id for subnet in subnets})) > 1:
        raise ConfigError("network.subnetIds", f"span {' and '.join(vpcs)}; give subnets of one VPC")
    return by_zone(subnets)


def describe_subnets(ids: Iterable[str], opts: pulumi.InvokeOptions | None) -> list[aws.ec2.GetSubnetResult]:
    wanted = sorted(set(ids))
    found = aws.ec2.get_subnets(filters=[{"name": "subnet-id", "values": wanted}], opts=opts).ids
    if missing := [subnet_id for subnet_id in wanted if subnet_id not in found]:
        problem = f"this account and region have no subnet {', '.join(missing)}; check the id and aws:region"
        raise ConfigError("network.subnetIds", problem)
    return [aws.ec2.get_subnet(id=subnet_id, opts=opts) for subnet_id in wanted]


def by_zone(subnets: Iterable[aws.ec2.GetSubnetResult]) -> Subnets:
    ids: dict[str, list[str]] = {}
    for subnet in subnets:
        ids.setdefault(subnet.availability_zone, []).append(subnet.id)
    return Subnets(by_zone=ids)
