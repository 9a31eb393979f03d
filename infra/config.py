"""The stack's `tidepool:` keys."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated

from components import AutoscalerSpec, ClusterSpec, NetworkSpec, PoolSpec, WorkloadSpec
from components.workload_specs import parse_workloads
from reconciler.model.config import ConfigError, Section, read
from reconciler.model.pools import check_system_pool, parse_pools

NAMESPACE = "tidepool:"


def _pools(raw: object) -> object:
    already_read = isinstance(raw, Mapping) and all(isinstance(pool, PoolSpec) for pool in raw.values())
    return raw if already_read else parse_pools(raw, "")


class StackConfig(Section, frozen=True, kw_only=True):
    cluster: ClusterSpec
    network: NetworkSpec = NetworkSpec()
    pools: Annotated[Mapping[str, PoolSpec], _pools] = {}
    workloads: Annotated[Mapping[str, WorkloadSpec], parse_workloads] = {}
    autoscaler: bool | AutoscalerSpec | None = None

    @property
    def autoscaler_spec(self) -> AutoscalerSpec | None:
        """Unless the stack says otherwise, only the stack that makes a cluster gives it a reconciler."""
        if isinstance(self.autoscaler, AutoscalerSpec):
            return self.autoscaler
        wanted = not self.cluster.existing if self.autoscaler is None else self.autoscaler
        return AutoscalerSpec() if wanted else None

    def check(self) -> None:
        if self.network.subnet_ids and self.cluster.zones is not None:
            raise ConfigError("cluster.zones", "the zones are those of network.subnetIds; remove this")
        if not self.cluster.existing:
            check_system_pool(self.pools)
            for key, workload in self.workloads.items():
                if workload.vertical and not self.autoscaler_spec:
                    raise ConfigError(f"workloads.{key}.vertical", "nothing would act on it; set autoscaler: true")
        elif self.network != NetworkSpec(subnet_ids=self.network.subnet_ids):
            raise ConfigError("network", "an existing cluster has its network already; keep only subnetIds")
        elif not (self.pools or self.workloads or self.autoscaler_spec):
            raise ConfigError("pools", "the stack would be empty; add a pool, or set autoscaler: true")


def read_stack_config(config: Mapping[str, str]) -> StackConfig:
    """`config` is as the engine passes it: every key with its namespace, and structured values as JSON."""
    ours = {key.removeprefix(NAMESPACE): _decoded(text) for key, text in config.items() if key.startswith(NAMESPACE)}
    return read(StackConfig, ours)


def _decoded(text: str) -> object:
    with suppress(json.JSONDecodeError):
        return json.loads(text)
    return text or None
