"""A VPC with a private subnet for nodes in each zone."""

from __future__ import annotations

from collections.abc import Sequence
from ipaddress import IPv4Network

import pulumi
import pulumi_aws as aws

from components.component import Component
from components.specs import NetworkSpec
from components.subnets import Subnets

# A zone's ranges follow from its letter, so no other zone's coming or going moves them.
ZONE_LETTERS = "abcdefg"
CONTROL_PLANE_SLOTS = (8, 9)
SINGLE_NAT_SLOT = 10
EVERYWHERE = "0.0.0.0/0"


class Network(Component):
    """Each zone's nodes get an eighth of the range. The last eighth is cut into 16 slots for the small subnets."""

    def __init__(
        self,
        name: str,
        zones: Sequence[str],
        spec: NetworkSpec | None = None,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        super().__init__("Network", name, opts)
        spec, zones = spec or NetworkSpec(), sorted(zones)
        *self._node_ranges, rest = IPv4Network(spec.cidr).subnets(prefixlen_diff=3)
        self._slots = list(rest.subnets(prefixlen_diff=4))

        self.vpc = aws.ec2.Vpc(
            name, cidr_block=spec.cidr, enable_dns_hostnames=True, tags={"Name": name}, opts=self.child()
        )
        gateway = aws.ec2.InternetGateway(name, vpc_id=self.vpc.id, tags={"Name": name}, opts=self.child())
        self._public_routes = self._route_table("public", gateway_id=gateway.id)
        self.public_subnet_ids = {zone: self._public_subnet(zone) for zone in zones}

        if spec.nat == "single":
            nat_ids = dict.fromkeys(zones, self._single_nat(zones[0]))
        else:
            nat_ids = {zone: self._nat(f"nat-{zone}", self.public_subnet_ids[zone]) for zone in zones}
        self.subnets = Subnets(
            by_zone={zone: [self._node_subnet(zone, nat_ids[zone])] for zone in zones},
            control_plane=self._control_plane_subnets(zones),
            network=[self],
        )
        self.register_outputs({"vpcId": self.vpc.id, "nodeSubnetIds": self.subnets.by_zone})

    def _public_subnet(self, zone: str) -> pulumi.Output[str]:
        slot = self._slots[ZONE_LETTERS.index(zone[-1])]
        subnet = self._subnet(f"public-{zone}", zone, slot, load_balancers="elb")
        return self._routed(f"public-{zone}", subnet, self._public_routes)

    def _node_subnet(self, zone: str, nat_id: pulumi.Output[str]) -> pulumi.Output[str]:
        addresses = self._node_ranges[ZONE_LETTERS.index(zone[-1])]
        subnet = self._subnet(f"nodes-{zone}", zone, addresses, load_balancers="internal-elb")
        return self._routed(f"nodes-{zone}", subnet, self._route_table(f"nodes-{zone}", nat_gateway_id=nat_id))

    def _control_plane_subnets(self, zones: Sequence[str]) -> list[pulumi.Output[str]]:
        """EKS never lets a control plane change zones. With subnets of its own, it holds no node subnet in place."""
        return [
            self._subnet(f"control-plane-{index}", zones[index], self._slots[slot], stays=True).id
            for index, slot in enumerate(CONTROL_PLANE_SLOTS)
        ]

    def _single_nat(self, zone: str) -> pulumi.Output[str]:
        """In a subnet of its own, so that the cluster's address outlives any zone."""
        subnet = self._subnet("nat", zone, self._slots[SINGLE_NAT_SLOT], stays=True)
        return self._nat("nat", self._routed("nat", subnet, self._public_routes))

    def _nat(self, role: str, subnet_id: pulumi.Output[str]) -> pulumi.Output[str]:
        name = f"{self.prefix}-{role}"
        address = aws.ec2.Eip(name, domain="vpc", tags={"Name": name}, opts=self.child())
        return aws.ec2.NatGateway(
            name, subnet_id=subnet_id, allocation_id=address.allocation_id, tags={"Name": name}, opts=self.child()
        ).id

    def _subnet(
        self, role: str, zone: str, addresses: IPv4Network, *, load_balancers: str = "", stays: bool = False
    ) -> aws.ec2.Subnet:
        """A subnet that `stays` keeps the zone that it was made in."""
        name = f"{self.prefix}-{role}"
        return aws.ec2.Subnet(
            name,
            vpc_id=self.vpc.id,
            availability_zone=zone,
            cidr_block=str(addresses),
            tags={"Name": name} | ({f"kubernetes.io/role/{load_balancers}": "1"} if load_balancers else {}),
            opts=self.child(ignore_changes=["availabilityZone"] if stays else None),
        )

    def _route_table(
        self, role: str, gateway_id: pulumi.Output[str] | None = None, nat_gateway_id: pulumi.Output[str] | None = None
    ) -> pulumi.Output[str]:
        """The table's id, once it has a way out. The route is a resource apart, so that users may add their own."""
        name = f"{self.prefix}-{role}"
        table = aws.ec2.RouteTable(name, vpc_id=self.vpc.id, tags={"Name": name}, opts=self.child())
        return aws.ec2.Route(
            name,
            route_table_id=table.id,
            destination_cidr_block=EVERYWHERE,
            gateway_id=gateway_id,
            nat_gateway_id=nat_gateway_id,
            opts=self.child(),
        ).route_table_id

    def _routed(self, role: str, subnet: aws.ec2.Subnet, table_id: pulumi.Output[str]) -> pulumi.Output[str]:
        """The subnet's id, once it has its routes: a node that boots before then cannot join."""
        association = aws.ec2.RouteTableAssociation(
            f"{self.prefix}-{role}", subnet_id=subnet.id, route_table_id=table_id, opts=self.child()
        )
        return association.subnet_id.apply(str)
