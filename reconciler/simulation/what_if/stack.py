"""The part of a Pulumi stack file that decides which nodes there can be."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.config import as_boolean, as_mapping, convert
from reconciler.model.flags import settings_from
from reconciler.model.groups import Group
from reconciler.model.pools import PoolSpec, groups_of, parse_pools
from reconciler.model.settings import Settings
from reconciler.simulation.documents import BadFile, Entry, read_documents
from reconciler.simulation.scenario import MAX_ZONES
from reconciler.simulation.what_if.zones import REGION, region_of

DEFAULT_REGION = "us-east-1"
DEFAULT_ZONE_COUNT = 3


class Stack(Struct, frozen=True, kw_only=True):
    region: str
    zones: Sequence[str]
    groups: Sequence[Group]
    settings: Settings


class StackFile:
    """Secrets, and keys that have no bearing on a replay, are passed over."""

    def __init__(self, file: Path) -> None:
        documents = read_documents(file)
        if len(documents) != 1 or not isinstance(documents[0]["config"].value, dict):
            raise BadFile(f"{file}: is not a stack file, which is one document with `config`; give Pulumi.STACK.yaml")
        self._config = documents[0]["config"]
        self._pools = self._read_pools()
        self._settings = self._read_settings()

    def stack(self, saved_zones: Collection[str]) -> Stack:
        """What the file leaves to AWS, such as which zones there are, is taken from the saved cluster."""
        given = self._key("aws:region")
        region = str(given.value or min(map(region_of, saved_zones), default=DEFAULT_REGION))
        if not re.fullmatch(REGION, region):
            raise given.error(f"{region!r} is not a region; write one like {DEFAULT_REGION}")
        zones = self._zones(region, sorted(zone for zone in saved_zones if region_of(zone) == region))
        with self._key("tidepool:pools").blamed():
            specs = [spec for pool in self._pools.values() for spec in groups_of(pool, zones, path="")]
        groups = [spec.empty_group("simulated") for spec in specs]
        return Stack(region=region, zones=zones, groups=groups, settings=self._settings)

    def _key(self, key: str) -> Entry:
        """Pulumi also takes a key without its project's name, and a structured value as JSON text."""
        entry = self._config[key if key in self._config.value else key.removeprefix("tidepool:")]
        if isinstance(entry.value, str):
            with suppress(ValueError, RecursionError):
                return replace(entry, value=json.loads(entry.value))
        return replace(entry, value=None) if _is_secret(entry.value) else entry

    def _read_pools(self) -> dict[str, PoolSpec]:
        entry = self._key("tidepool:pools")
        if not entry.value:
            raise self._config.error("has no tidepool:pools to replay on; add them, and not as a secret")
        with entry.blamed():
            return parse_pools(_without_secrets(entry.value), "")

    def _read_settings(self) -> Settings:
        """As the Autoscaler component starts the reconciler."""
        entry = self._key("tidepool:autoscaler")["settings"]
        with entry.blamed():
            return settings_from({"consolidate": True} | as_mapping(_without_secrets(entry.value or {})))

    def _zones(self, region: str, saved: Sequence[str]) -> list[str]:
        cluster = self._key("tidepool:cluster")
        entry = cluster["zones"]
        with cluster["existing"].blamed():
            by_subnets = (
                as_boolean(cluster["existing"].value or False) or self._key("tidepool:network")["subnetIds"].value
            )
        with entry.blamed():
            wanted = convert(int | tuple[str, ...] | None, entry.value, "")
            if isinstance(wanted, tuple) and wanted:
                return _in_full(region, wanted)
            if isinstance(wanted, int) and not 1 <= wanted <= MAX_ZONES:
                raise ValueError(f"is {wanted}; give 1 to {MAX_ZONES}")
        with self._key("tidepool:pools").blamed():
            named = _in_full(region, [zone for pool in self._pools.values() for zone in pool.zones])
        if by_subnets and saved:
            return sorted({*named, *saved})
        likely = dict.fromkeys([*named, *saved, *(region + letter for letter in ascii_lowercase)])
        return sorted(list(likely)[: wanted or DEFAULT_ZONE_COUNT])


def _in_full(region: str, zones: Sequence[str]) -> list[str]:
    names = sorted({region + zone if len(zone) == 1 else zone for zone in zones})
    for name in names:
        if name == region or region_of(name) != region:
            raise ValueError(f"{name!r} is not a zone of {region}; write one like a, or set aws:region")
    return names


def _is_secret(value: object) -> bool:
    return isinstance(value, Mapping) and value.keys() == {"secure"} and isinstance(value["secure"], str)


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(part) for key, part in value.items() if not _is_secret(part)}
    return [_without_secrets(part) for part in value if not _is_secret(part)] if isinstance(value, list) else value
