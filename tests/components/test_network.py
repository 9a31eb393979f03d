from ipaddress import IPv4Network
from itertools import combinations

import pytest

from components import Network, NetworkSpec
from tests.support.pulumi_mocks import run_program


def network(letters, **settings):
    return run_program(
        lambda: Network("net", [f"us-east-1{each}" for each in letters], NetworkSpec(**settings)) and None
    )


def lasting_inputs(declared):
    """Those whose change the engine would act on."""
    return {
        (each.type, each.name): {key: value for key, value in each.inputs.items() if key not in each.ignored}
        for each in declared.all()
    }


def test_each_zones_nodes_leave_by_their_own_gateway(cluster_stack):
    for zone in ("us-east-1a", "us-east-1b"):
        assert cluster_stack.one("Route", f"nodes-{zone}")["natGatewayId"] == f"demo-nat-{zone}-id"
        assert cluster_stack.one("NatGateway", zone)["subnetId"] == f"demo-public-{zone}-id"
    assert not any(subnet.inputs.get("mapPublicIpOnLaunch") for subnet in cluster_stack.all("Subnet"))


def test_a_single_gateway_serves_every_zone_and_no_ranges_overlap():
    declared = network("af", nat="single", cidr="192.168.16.0/20")
    assert len(declared.all("NatGateway")) == 1
    assert [route["natGatewayId"] for route in declared.all("Route") if "nodes" in route.name] == ["net-nat-id"] * 2
    ranges = [IPv4Network(subnet["cidrBlock"]) for subnet in declared.all("Subnet")]
    assert all(each.subnet_of(IPv4Network("192.168.16.0/20")) and each.prefixlen <= 28 for each in ranges)
    assert not any(one.overlaps(other) for one, other in combinations(ranges, 2))


@pytest.mark.parametrize("nat", ["per-zone", "single"])
def test_swapping_one_zone_for_another_changes_nothing_else(nat):
    before, after = lasting_inputs(network("ac", nat=nat)), lasting_inputs(network("dc", nat=nat))
    assert {key: inputs for key, inputs in before.items() if not key[1].endswith("1a")} == {
        key: inputs for key, inputs in after.items() if not key[1].endswith("1d")
    }
