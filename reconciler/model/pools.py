"""Node pools as a stack file or a scenario declares them, and the single-zone groups that each becomes."""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta
from typing import Annotated, Literal

from msgspec import Struct, field, structs

from reconciler.model import names, pool_checks
from reconciler.model.config import ConfigError, Section, as_integer, as_mapping, read, within
from reconciler.model.groups import Allowance, Group, Market, NodeTemplate, Policy, RetryPolicy, TypeOrder
from reconciler.model.headroom import check_fits, parse_headroom
from reconciler.model.horizontal import Headroom
from reconciler.model.labels import is_dns_label
from reconciler.model.machines import Machine, allocatable, find_machine, least_of
from reconciler.model.nodes import Taint
from reconciler.model.prediction import EBS_ZONE, build_group
from reconciler.model.settings import Settings
from reconciler.model.tags import membership_tags, parse_share, write_tags

SYSTEM_POOL = "system"

_MIN_DISK_GIB, _MAX_DISK_GIB = 20, 16_384
_IOPS_BY_TYPE = {"gp3": (3000, 80_000), "io1": (100, 64_000), "io2": (100, 256_000)}
_GP3_MIB_A_SECOND = 125, 2000

Share = Annotated[float, parse_share]


def _gibibytes(raw: object) -> int:
    return as_integer(str(raw).removesuffix("B").removesuffix("i").removesuffix("G"))


class Disk(Section, frozen=True, kw_only=True):
    size_gib: Annotated[int, _gibibytes] = field(default=50, name="size")
    type: Literal["gp3", "gp2", "io1", "io2"] = "gp3"
    iops: int | None = None
    throughput: int | None = None  # In MiB a second.

    def check(self) -> None:
        if not _MIN_DISK_GIB <= self.size_gib <= _MAX_DISK_GIB:
            raise ConfigError("size", f"is {self.size_gib} GiB; give {_MIN_DISK_GIB} to {_MAX_DISK_GIB}")
        if self.iops is None and self.type in ("io1", "io2"):
            raise ConfigError("iops", f"is required for {self.type}; add it, or use gp3")
        if self.iops is not None and self.type == "gp2":
            raise ConfigError("iops", "cannot be set for gp2; use gp3")
        if self.throughput is not None and self.type != "gp3":
            raise ConfigError("throughput", f"cannot be set for {self.type}; use gp3")
        for key, amount, (least, most) in (
            ("iops", self.iops, _IOPS_BY_TYPE.get(self.type, (0, 0))),
            ("throughput", self.throughput, _GP3_MIB_A_SECOND),
        ):
            if amount is not None and not least <= amount <= most:
                raise ConfigError(key, f"is {amount}; {self.type} takes {least} to {most}")


class ScaleDown(Section, frozen=True, kw_only=True):
    """What is left out follows the reconciler's own settings."""

    utilization_threshold: Share | None = None
    gpu_utilization_threshold: Share | None = None
    unneeded_time: timedelta | None = None
    unready_time: timedelta | None = None
    ignore_daemon_sets_utilization: bool | None = None


class PoolSpec(Section, frozen=True, kw_only=True):
    name: str
    instance_types: tuple[str, ...]
    type_order: TypeOrder = "cheapest"
    zones: tuple[str, ...] = ()  # Names, or their last letters. None means all of the cluster's.
    market: Literal["on-demand", "spot", "spot-with-fallback"] = "on-demand"
    min_size: int = 0
    max_size: int | None = None  # May be left out of a fixed-size pool.
    autoscaling: bool = True
    labels: Mapping[str, str] = {}
    taints: tuple[Taint, ...] = ()
    retry: RetryPolicy = "incremental"
    scale_down: ScaleDown = ScaleDown()
    consolidate: bool | None = None
    disruption_budget: Allowance | None = None
    headroom: Annotated[Headroom, parse_headroom] | None = None
    on_delete: Literal["drain", "detach"] = "drain"
    drain_patience: timedelta = timedelta(minutes=10)
    disk: Disk = Disk()
    ami: str = ""
    key_pair: str = ""
    kms_key: str = ""
    security_groups: tuple[str, ...] = ()
    tags: Mapping[str, str] = {}
    user_data: str = ""

    @property
    def machines(self) -> tuple[Machine, ...]:
        return tuple(machine for name in self.instance_types if (machine := find_machine(name)))

    @property
    def max_nodes(self) -> int:
        return self.min_size if self.max_size is None else self.max_size

    def check(self) -> None:
        if not is_dns_label(self.name):
            raise ConfigError("", f"{self.name!r} cannot name a pool; use up to 63 lower-case letters, digits and '-'")
        pool_checks.check_types(self.instance_types)
        pool_checks.check_sizes(self.min_size, self.max_size, autoscaling=self.autoscaling)
        pool_checks.check_labels(self.labels)
        pool_checks.check_distinct("taints", [taint.key for taint in self.taints])
        pool_checks.check_launch_settings(self.ami, self.security_groups)
        if self.headroom:
            if not self.autoscaling:
                raise ConfigError("headroom", "a pool of fixed size cannot keep it; raise minSize instead")
            check_fits(self.headroom, self.machines, self.disk.size_gib)
        own_tags = [_own_tags(group, cluster="") for group in _groups_in(self, "", self.machines)]
        pool_checks.check_tags(self.tags, max(own_tags, key=len))


class GroupSpec(Struct, frozen=True, kw_only=True):
    """One Auto Scaling group of a pool. Its name depends on nothing else in the pool, so edits never rename it."""

    pool: PoolSpec
    zone: str
    market: Market
    machines: tuple[Machine, ...]  # Several only for spot, where they have one shape.
    min_size: int = 0

    @property
    def variant(self) -> str:
        """Such as `m6i.large` or `spot-8c-32g`. A variant's groups can share a launch template."""
        return _variant(self.market, self.machines[0])

    @property
    def name(self) -> str:
        return f"{self.pool.name}-{self.zone}-{self.variant}"

    @property
    def instance_types(self) -> tuple[str, ...]:
        return tuple(machine.name for machine in self.machines)

    @property
    def machine(self) -> Machine:
        """What the kubelet is configured for, whichever type AWS launches."""
        return least_of(self.machines)

    @property
    def max_size(self) -> int:
        """Any one group may hold the whole pool, and the replacements that start before old nodes go."""
        budget = self.pool.disruption_budget or Settings().disruption_budget
        return self.pool.max_nodes + max(budget.of(self.pool.max_nodes), 1)

    @property
    def labels(self) -> dict[str, str]:
        """Those that the kubelet sets."""
        return {**self.pool.labels, names.POOL_LABEL: self.pool.name, names.MARKET_LABEL: self.market}

    @property
    def policy(self) -> Policy:
        pool, scale_down = self.pool, self.pool.scale_down
        is_fallback = pool.market == "spot-with-fallback" and self.market == "on-demand"
        return Policy(
            pool=pool.name,
            declared=True,
            pool_min_nodes=pool.min_size,
            pool_max_nodes=pool.max_nodes,
            autoscaling=pool.autoscaling,
            type_order=pool.type_order,
            # Every spot type comes before the first fall-back.
            type_rank=pool.instance_types.index(self.machines[0].name) + is_fallback * len(pool.instance_types),
            retry=pool.retry,
            utilization_threshold=scale_down.utilization_threshold,
            gpu_utilization_threshold=scale_down.gpu_utilization_threshold,
            unneeded_seconds=_seconds(scale_down.unneeded_time),
            unready_seconds=_seconds(scale_down.unready_time),
            ignore_daemon_utilization=scale_down.ignore_daemon_sets_utilization,
            consolidate=pool.consolidate,
            disruption_budget=pool.disruption_budget,
            headroom=pool.headroom,
        )

    def tags(self, cluster: str) -> dict[str, str]:
        return {**self.pool.tags, **_own_tags(self, cluster)}

    def empty_group(self, cluster: str) -> Group:
        """What the reconciler reads back before the group has any instances."""
        group, _ = build_group(
            name=self.name,
            zones=[self.zone],
            machines=self.machines,
            tags=self.tags(cluster),
            market=self.market,
            min_size=self.min_size,
            max_size=self.max_size,
            disk_gib=self.pool.disk.size_gib,
        )
        return group


def parse_pools(raw: object, path: str = "pools") -> dict[str, PoolSpec]:
    """Read a mapping of pool names to their settings."""
    pools = {}
    with within(path):
        for name, settings in as_mapping({} if raw is None else raw).items():
            with within(name):
                given = as_mapping({} if settings is None else settings)
                if given.get("name", name) != name:
                    raise ConfigError("name", "a pool is named by its key; remove this")
                pools[name] = read(PoolSpec, given | {"name": name})
    return pools


def check_system_pool(pools: Mapping[str, PoolSpec], path: str = "pools") -> None:
    """A new cluster needs nodes for its add-ons and for the reconciler, before there is a reconciler to buy them."""
    if (pool := pools.get(SYSTEM_POOL)) is None:
        example = f"{SYSTEM_POOL}: {{instanceTypes: [m6i.large], minSize: 2, maxSize: 4}}"
        raise ConfigError(path, f"a new cluster needs a pool named {SYSTEM_POOL}; add `{example}`")
    with within(f"{path}.{SYSTEM_POOL}"):
        if pool.min_size < 1:
            raise ConfigError("minSize", "the reconciler runs on this pool; give 1 or more, or 2 to survive a zone")
        if pool.market != "on-demand":
            raise ConfigError("market", "the reconciler runs on this pool; use on-demand")
        if any(taint.key != "CriticalAddonsOnly" and taint.effect != "PreferNoSchedule" for taint in pool.taints):
            raise ConfigError("taints", "the add-ons run on this pool, and tolerate only CriticalAddonsOnly")


def groups_of(
    pool: PoolSpec,
    cluster_zones: Sequence[str],
    offered: Mapping[str, Collection[str]] | None = None,
    path: str = "pools",
) -> list[GroupSpec]:
    """One group for each zone, type and market. `offered` gives each zone's instance types; by default, all."""
    with within(f"{path}.{pool.name}"):
        zones = zones_of(pool, cluster_zones)
        groups = [
            group
            for zone in zones
            for group in _groups_in(
                pool, zone, [m for m in pool.machines if offered is None or m.name in offered[zone]]
            )
        ]
        for name in pool.instance_types:
            if not any(name in group.instance_types for group in groups):
                problem = f"{name} is not offered in {', '.join(zones)}; choose another type or other zones"
                raise ConfigError("instanceTypes", problem)
    return _with_minimums(groups) if pool.name == SYSTEM_POOL else groups


def zones_of(pool: PoolSpec, cluster_zones: Sequence[str]) -> list[str]:
    """Sorted, so that the order in which they were written changes nothing."""
    known = {zone[-1]: zone for zone in cluster_zones} | {zone: zone for zone in cluster_zones}
    for zone in pool.zones:
        if zone not in known:
            raise ConfigError("zones", f"the cluster has no zone {zone}; choose from {', '.join(cluster_zones)}")
    return sorted({known[zone] for zone in pool.zones or cluster_zones})


def _groups_in(pool: PoolSpec, zone: str, machines: Sequence[Machine]) -> list[GroupSpec]:
    markets: tuple[Market, ...] = ("spot", "on-demand") if pool.market == "spot-with-fallback" else (pool.market,)
    variants: dict[tuple[Market, str], list[Machine]] = {}
    for market in markets:
        for machine in machines:
            variants.setdefault((market, _variant(market, machine)), []).append(machine)
    return [
        GroupSpec(pool=pool, zone=zone, market=market, machines=tuple(alike)) for (market, _), alike in variants.items()
    ]


def _with_minimums(groups: list[GroupSpec]) -> list[GroupSpec]:
    """Deal the pool's minimum out to the first group of each zone."""
    firsts = sorted({group.zone: group for group in reversed(groups)}.values(), key=lambda group: group.zone)
    each, extra = divmod(groups[0].pool.min_size, len(firsts))
    minimums = {group.name: each + (index < extra) for index, group in enumerate(firsts)}
    return [structs.replace(group, min_size=minimums.get(group.name, 0)) for group in groups]


def _variant(market: Market, machine: Machine) -> str:
    if market == "on-demand":
        return machine.name
    return f"spot-{machine.cores}c-{machine.memory_mib / 1024:g}g" + (f"-{machine.gpus}gpu" if machine.gpus else "")


def _own_tags(group: GroupSpec, cluster: str) -> dict[str, str]:
    template = NodeTemplate(
        labels=group.labels | {EBS_ZONE: group.zone},  # For Cluster Autoscaler, should the cluster go back to it.
        taints=group.pool.taints,
        allocatable=allocatable(group.machine, group.pool.disk.size_gib),
    )
    return membership_tags(cluster) | write_tags(group.policy, template)


def _seconds(duration: timedelta | None) -> float | None:
    return None if duration is None else duration.total_seconds()
