import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.aws.prices import price_list
from reconciler.model.machines import find_machine
from tests.support.aws.cloud import ZONES
from tests.support.aws.machines import SPOT_SHARE_OF_PRICE
from tests.support.aws.waiting import eventually

TYPES = ["m6i.large", "c6i.xlarge", "r6i.large", "g5.xlarge"]


def prices(port, names=None):
    return [group.usd_per_hour for group in port.groups(names)]


@pytest.fixture
def dear_region(aws):
    """Two groups of one type, in a region that charges three times as much as the bundled table."""
    aws.cloud.usd_per_hour = {"m6i.large": 0.288}
    aws.add("on-demand")
    aws.add("spot", spot=True)
    return aws


def test_bundled_prices_serve_until_live_ones_reach_all_groups_at_once(dear_region):
    port = dear_region.port()
    assert prices(port) == pytest.approx([0.096, 0.0384])
    eventually(lambda: port._prices.latest.spot)
    assert prices(port, ["spot"]) == pytest.approx([0.0384])
    assert prices(port) == pytest.approx([0.288, 0.288 * SPOT_SHARE_OF_PRICE])
    assert dear_region.cloud.calls["GetProducts"] == 1


@pytest.mark.parametrize(
    ("denied", "expected"), [("GetProducts", [0.096, 0.0384]), ("DescribeSpotPriceHistory", [0.288, 0.1152])]
)
def test_a_denial_costs_one_line_and_leaves_spot_cheaper_than_on_demand(dear_region, caplog, denied, expected):
    dear_region.cloud.denied.add(denied)
    port = dear_region.port()
    port.groups()
    eventually(lambda: caplog.messages)
    assert prices(port) == pytest.approx(expected)
    first = port._prices.latest
    dear_region.add("third", "c6i.large")
    port.groups()
    eventually(lambda: port._prices.latest is not first)
    assert [f"{denied} is not allowed" in line for line in caplog.messages] == [True]


@given(st.floats(0.5, 3), st.floats(0.1, 0.9), st.sets(st.sampled_from(TYPES), min_size=1))
def test_gaps_in_live_prices_are_filled_at_the_region_s_level(factor, share, priced):
    true = {name: find_machine(name).listed_usd_per_hour * factor for name in TYPES}
    live = price_list({name: true[name] for name in priced}, {(name, ZONES[0]): true[name] * share for name in priced})
    for name in TYPES:
        assert live.usd_per_hour([find_machine(name)], "on-demand", ZONES) == pytest.approx(true[name])
        assert live.usd_per_hour([find_machine(name)], "spot", ZONES) == pytest.approx(true[name] * share)
