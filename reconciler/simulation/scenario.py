"""A scenario file, read and checked in full before anything runs."""

import re
from collections.abc import Mapping, Sequence
from datetime import timedelta
from functools import partial
from pathlib import Path
from string import ascii_lowercase
from typing import Any

from msgspec import Struct, structs

from reconciler.model.config import ConfigError, Section, as_mapping, read
from reconciler.model.flags import settings_from
from reconciler.model.groups import Group
from reconciler.model.pools import PoolSpec, groups_of, parse_pools
from reconciler.model.quantities import format_duration
from reconciler.model.settings import Settings
from reconciler.simulation import changes
from reconciler.simulation.changes import Change, Victims
from reconciler.simulation.documents import BadFile, Entry, read_documents
from reconciler.simulation.loads import read_loads
from reconciler.simulation.manifests import MAX_REPLICAS, Manifests
from reconciler.simulation.names import Where, find
from reconciler.simulation.resources import Resource
from reconciler.simulation.usage import Loads

DEFAULT = Path(__file__).with_name("default.yaml")
MAX_ZONES = 6
MAX_STARTING_NODES = 5000
MAX_DURATION = timedelta(days=31)
AFTERMATH = timedelta(hours=1)  # How long a run goes on past its last change, by default.


class _Header(Section, frozen=True, kw_only=True):
    region: str = "us-east-1"
    zones: int | tuple[str, ...] = 3
    pools: Any
    nodes: Mapping[str, int] = {}
    settings: Any = None
    boot_time: timedelta = timedelta(seconds=60)
    duration: timedelta | None = None
    seed: int = 0
    manifests: Any = None
    loads: Any = None
    changes: Any = None

    def check(self) -> None:
        if not 1 <= (self.zones if isinstance(self.zones, int) else len(self.zones)) <= MAX_ZONES:
            raise ConfigError("zones", f"give 1 to {MAX_ZONES} zones, as a number or a list")
        for zone in self.zone_names:
            if not re.fullmatch(re.escape(self.region) + "[a-z]", zone):
                raise ConfigError("zones", f"{zone!r} is not a zone of {self.region}; write one like a, or set region")
        if self.duration is not None and not timedelta(0) < self.duration <= MAX_DURATION:
            raise ConfigError("duration", f"give more than 0s, and at most {MAX_DURATION.days * 24}h")

    @property
    def zone_names(self) -> list[str]:
        written = ascii_lowercase[: self.zones] if isinstance(self.zones, int) else self.zones
        return sorted({self.region + zone if len(zone) == 1 else zone for zone in written})


class _Step(Section, frozen=True, kw_only=True):
    """One item of `changes`. Its parts happen in this order."""

    at: timedelta
    sold_out: Where | None = None
    restock: Where | None = None
    break_boot: Where | None = None
    mend_boot: Where | None = None
    fail_nodes: Victims | None = None
    reclaim_nodes: Victims | None = None
    kill_reconciler: timedelta | None = None
    delete: tuple[str, ...] = ()
    apply: Any = None
    scale: Mapping[str, int] = {}


class Scenario(Struct, frozen=True, kw_only=True):
    groups: Sequence[Group]
    nodes: Mapping[str, int]  # By pool, at the start.
    settings: Settings
    boot_seconds: float
    seconds: float
    seed: int
    changes: Sequence[tuple[float, Change]]  # In order of time.
    loads: Loads
    passed_over: Mapping[str, int]  # Manifests that play no part, by kind.


def read_scenario(file: Path) -> Scenario:
    documents = read_documents(file)
    top = _scenario_among(documents, file)
    with top.blamed():
        header = read(_Header, top.value)
        pools = parse_pools(header.pools)
        if not pools:
            raise ConfigError("pools", "is empty; add one like `web: {instanceTypes: [m6i.large], maxSize: 10}`")
        groups = [spec.empty_group("simulated") for one in pools.values() for spec in groups_of(one, header.zone_names)]
    script = _Script(groups)
    script.apply(0, [*top["manifests"].items(), *(document for document in documents if document is not top)])
    seconds = _read_steps(top["changes"], header.duration, script)
    loads = read_loads(top["loads"], script.applied)
    if header.duration is None:
        ends = (curve.seconds[-1] + AFTERMATH.total_seconds() for one in loads.values() for curve in one.values())
        seconds = min(max(seconds, *ends, 0), MAX_DURATION.total_seconds())
    return Scenario(
        groups=groups,
        nodes=_starting_nodes(top["nodes"], header.nodes, pools, groups),
        settings=_read_settings(top["settings"]),
        boot_seconds=header.boot_time.total_seconds(),
        seconds=seconds,
        seed=header.seed,
        changes=script.changes,
        loads=loads,
        passed_over=script.manifests.passed_over,
    )


def _scenario_among(documents: list[Entry], file: Path) -> Entry:
    found = [one for one in documents if not (isinstance(one.value, dict) and "kind" in one.value)]
    if not found:
        raise BadFile(f"{file}: holds no scenario; add a document with `pools`, and no `kind`, or give --stack")
    if len(found) > 1:
        raise found[1].error("a file holds one scenario; if this is a manifest, give it a `kind`")
    if not isinstance(found[0].value, dict):
        raise found[0].error("a scenario is a mapping; begin it with `pools:`")
    if "config" in found[0].value and "pools" not in found[0].value:
        raise BadFile(f"{file}: is a stack file; give it in --stack, with what `kubectl get` saved")
    return found[0]


def _read_settings(entry: Entry) -> Settings:
    with entry.blamed():
        return settings_from({name.lstrip("-"): value for name, value in as_mapping(entry.value or {}).items()})


def _starting_nodes(
    entry: Entry, given: Mapping[str, int], pools: Mapping[str, PoolSpec], groups: Sequence[Group]
) -> dict[str, int]:
    for name, count in given.items():
        with entry[name].blamed():
            Where(pool=name).select(groups)
            if not pools[name].min_size <= count <= pools[name].max_nodes:
                raise ValueError(
                    f"is {count}; give {pools[name].min_size} to {pools[name].max_nodes}, the pool's sizes"
                )
    nodes = {name: given.get(name, pool.min_size) for name, pool in pools.items()}
    if sum(nodes.values()) > MAX_STARTING_NODES:
        raise entry.error(f"a scenario starts with at most {MAX_STARTING_NODES:,} nodes; lower this or a minSize")
    return nodes


def _read_steps(entry: Entry, duration: timedelta | None, script: "_Script") -> float:
    """Add them to the script, and return how long the run is."""
    steps = []
    for item in entry.items():
        with item.blamed():
            steps.append((read(_Step, item.value), item))
    steps.sort(key=lambda pair: pair[0].at)
    end = duration or min((steps[-1][0].at if steps else timedelta(0)) + AFTERMATH, MAX_DURATION)
    for step, item in steps:
        if step.at > end:
            raise item["at"].error(f"is after the end, {format_duration(end.total_seconds())}; change it or duration")
        script.add(step, item)
    return end.total_seconds()


class _Script:
    """Turns steps into changes, and follows what exists so that a wrong name is found before the run."""

    def __init__(self, groups: Sequence[Group]) -> None:
        self.changes: list[tuple[float, Change]] = []
        self.manifests = Manifests()
        self.applied: list[Resource] = []
        self._groups = groups
        self._existing: dict[str, Resource] = {}

    def add(self, step: _Step, entry: Entry) -> None:
        at, before = step.at.total_seconds(), len(self.changes)
        for key, where, change in (
            ("soldOut", step.sold_out, changes.sell_out),
            ("restock", step.restock, changes.restock),
            ("breakBoot", step.break_boot, changes.break_boot),
            ("mendBoot", step.mend_boot, changes.mend_boot),
            ("failNodes", step.fail_nodes, changes.fail_nodes),
            ("reclaimNodes", step.reclaim_nodes, changes.reclaim_nodes),
        ):
            if where is not None:
                with entry[key].blamed():
                    where.select(self._groups)
                self.changes.append((at, partial(change, where)))  # type: ignore[arg-type]
        if step.kill_reconciler is not None:
            self.changes.append((at, partial(changes.kill_reconciler, step.kill_reconciler.total_seconds())))
        self._delete(at, step.delete, entry["delete"])
        self.apply(at, entry["apply"].items())
        self._scale(at, step.scale, entry["scale"])
        if len(self.changes) == before:
            keys = ", ".join(field.encode_name for field in structs.fields(_Step)[1:])
            raise entry.error(f"changes nothing; add one of {keys}")

    def apply(self, at: float, entries: Sequence[Entry]) -> None:
        if entries:
            resources = self.manifests.read_entries([one for entry in entries for one in _manifests_in(entry)])
            self.applied += resources
            self._existing |= {resource.key: resource for resource in resources}
            self.changes.append((at, partial(changes.apply, resources)))

    def _delete(self, at: float, names: Sequence[str], entry: Entry) -> None:
        with entry.blamed():
            if keys := [self._existing.pop(find(name, self._existing)).key for name in names]:
                self.changes.append((at, partial(changes.delete, keys)))

    def _scale(self, at: float, counts: Mapping[str, int], entry: Entry) -> None:
        replicas = {}
        for name, count in counts.items():
            with entry[name].blamed():
                if not 0 <= count <= MAX_REPLICAS:
                    raise ValueError(f"is {count}; give 0 to {MAX_REPLICAS:,} replicas")
                replicas[find(name, [key for key, resource in self._existing.items() if resource.scalable])] = count
        if replicas:
            self.changes.append((at, partial(changes.scale, replicas)))


def _manifests_in(entry: Entry) -> list[Entry]:
    """Itself, or the documents of the file that it names."""
    return read_documents(entry.file_named()) if isinstance(entry.value, str) else [entry]
