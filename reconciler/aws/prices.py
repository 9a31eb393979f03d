"""Prices from the Pricing API and spot history, fetched in the background. Until then, the bundled ones."""

import json
import logging
import threading
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from statistics import fmean, median

from msgspec import Struct

from reconciler.aws.api import Api, batches
from reconciler.control.ports import Denied, PortError
from reconciler.model.groups import Market
from reconciler.model.machines import SPOT_SHARE_OF_PRICE, Machine, find_machine

log = logging.getLogger(__name__)

_REFRESH_SECONDS = 3600
_RETRY_SECONDS = 300
_CLOSE_SECONDS = 1
_TYPES_PER_CALL = 40
_PLAIN_LINUX = {
    "operatingSystem": "Linux",
    "preInstalledSw": "NA",
    "capacitystatus": "Used",
    "marketoption": "OnDemand",
    "tenancy": "Shared",
}


class PriceList(Struct, frozen=True, kw_only=True):
    """Where it has a gap, the bundled price is scaled to match the live ones, so that all can be compared."""

    on_demand: Mapping[str, float] = {}
    spot: Mapping[tuple[str, str], float] = {}  # By type and zone.
    region_factor: float = 1.0  # Live on-demand prices over bundled ones.
    spot_share: float = SPOT_SHARE_OF_PRICE  # Live spot prices over on-demand ones.

    def usd_per_hour(self, machines: Sequence[Machine], market: Market, zones: Sequence[str]) -> float:
        """The mean over whatever AWS may choose."""
        return fmean(self._price(machine, market, zone) for machine in machines for zone in zones)

    def _price(self, machine: Machine, market: Market, zone: str) -> float:
        on_demand = self.on_demand.get(machine.name) or machine.usd_per_hour() * self.region_factor
        if market == "on-demand":
            return on_demand
        return self.spot.get((machine.name, zone)) or on_demand * self.spot_share


class Prices:
    def __init__(self, api: Api) -> None:
        self.latest = PriceList()
        self._api = api
        self._types: frozenset[str] = frozenset()
        self._spot_types: frozenset[str] = frozenset()
        self._failing = self._closed = False
        self.asked = threading.Event()  # Set once AWS has answered or refused.
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._run, name="prices", daemon=True)
        self._thread.start()

    def follow(self, types: Collection[str], spot_types: Collection[str]) -> None:
        """Keep these types' prices current from now on."""
        is_news = not (self._types.issuperset(types) and self._spot_types.issuperset(spot_types))
        self._types, self._spot_types = frozenset(types), frozenset(spot_types)
        if is_news:
            self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()
        self._thread.join(_CLOSE_SECONDS)

    def _run(self) -> None:
        wait_seconds: float | None = None
        while True:
            self._wake.wait(wait_seconds)
            self._wake.clear()
            if self._closed:
                return
            wait_seconds = self._refresh()
            self.asked.set()

    def _refresh(self) -> float:
        """Returns the seconds until the next. Spot prices are read only once there are live ones to set beside them."""
        on_demand, spot, problem = self.latest.on_demand, self.latest.spot, None
        try:
            on_demand = dict(self._read_on_demand())
            spot = dict(self._read_spot()) if on_demand else {}
        except (PortError, LookupError, ValueError) as error:
            problem = error
        self.latest = price_list(on_demand, spot)
        if problem and not (self._failing or self._closed):
            log.warning("Where live prices are missing, the bundled ones are used: %s", problem)
        self._failing = problem is not None
        return _RETRY_SECONDS if problem and not isinstance(problem, Denied) else _REFRESH_SECONDS

    def _read_on_demand(self) -> Iterator[tuple[str, float]]:
        terms = _PLAIN_LINUX | {"regionCode": self._api.region}
        filters = [{"Type": "TERM_MATCH", "Field": field, "Value": value} for field, value in terms.items()]
        for names in batches(sorted(self._types), _TYPES_PER_CALL):
            wanted = [*filters, {"Type": "ANY_OF", "Field": "instanceType", "Value": ",".join(names)}]
            for text in self._api.read_all("pricing:GetProducts", "PriceList", ServiceCode="AmazonEC2", Filters=wanted):
                yield from _hourly_prices(text)

    def _read_spot(self) -> Iterator[tuple[tuple[str, str], float]]:
        for names in batches(sorted(self._spot_types), _TYPES_PER_CALL):
            rows = self._api.read_all(
                "ec2:DescribeSpotPriceHistory",
                "SpotPriceHistory",
                InstanceTypes=names,
                ProductDescriptions=["Linux/UNIX"],
                StartTime=datetime.now(UTC),
            )
            for row in sorted(rows, key=lambda row: row["Timestamp"]):
                yield (row["InstanceType"], row["AvailabilityZone"]), float(row["SpotPrice"])


def price_list(on_demand: Mapping[str, float], spot: Mapping[tuple[str, str], float]) -> PriceList:
    factors = [
        price / machine.listed_usd_per_hour
        for name, price in on_demand.items()
        if (machine := find_machine(name)) and machine.listed_usd_per_hour
    ]
    shares = [price / on_demand[name] for (name, _), price in spot.items() if name in on_demand]
    return PriceList(
        on_demand=on_demand,
        spot=spot,
        region_factor=median(factors or [1.0]),
        spot_share=median(shares or [SPOT_SHARE_OF_PRICE]),
    )


def _hourly_prices(product_json: str) -> Iterator[tuple[str, float]]:
    product = json.loads(product_json)
    for term in product["terms"].get("OnDemand", {}).values():
        for dimension in term["priceDimensions"].values():
            if usd := float(dimension["pricePerUnit"].get("USD", 0)):
                yield product["product"]["attributes"]["instanceType"], usd
