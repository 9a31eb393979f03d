"""Maps a stack's config onto the components."""

import pulumi

from components import (
    Autoscaler,
    Cluster,
    EksCluster,
    ExistingCluster,
    Network,
    NodePool,
    WorkloadScaling,
    choose_zones,
    find_subnets,
)
from components.node_pool import plan_groups
from infra.config import NAMESPACE, StackConfig, read_stack_config
from reconciler.model.config import ConfigError
from reconciler.model.pools import SYSTEM_POOL


def main() -> None:
    try:
        config = read_stack_config(pulumi.runtime.get_config_env())
        cluster = _join_cluster(config) if config.cluster.existing else _make_cluster(config)
    except ConfigError as error:
        raise pulumi.RunError(f"{NAMESPACE}{error}") from None  # Shown without a traceback.
    pulumi.export("clusterName", cluster.name)
    pulumi.export("zones", cluster.subnets.zones if config.pools else [])
    pulumi.export("kubeconfig", cluster.kubeconfig)


def _make_cluster(config: StackConfig) -> EksCluster:
    own_subnets = find_subnets(config.network.subnet_ids) if config.network.subnet_ids else None
    zones = own_subnets.zones if own_subnets else choose_zones(config.cluster.zones)
    for pool in config.pools.values():
        # So that a bad pool stops even `up --skip-preview` in time.
        plan_groups(config.cluster.name, config.cluster.stack, pool, zones)
    subnets = own_subnets or Network(config.cluster.name, zones, config.network).subnets
    pools, workloads = config.pools.values(), config.workloads.values()
    return Cluster(config.cluster.name, config.cluster, subnets, pools, config.autoscaler_spec, workloads=workloads)


def _join_cluster(config: StackConfig) -> EksCluster:
    own_subnets = find_subnets(config.network.subnet_ids) if config.network.subnet_ids else None
    cluster = ExistingCluster(config.cluster.name, config.cluster, own_subnets)
    # Only a system pool has nodes without a reconciler. The others come after it, so that it is there to drain them.
    pools = dict(config.pools)
    system = (
        [NodePool(f"{cluster.name}-{SYSTEM_POOL}", cluster, pools.pop(SYSTEM_POOL))] if SYSTEM_POOL in pools else []
    )
    autoscaler = None
    if spec := config.autoscaler_spec:
        autoscaler = Autoscaler(f"{cluster.name}-autoscaler", cluster, spec, pulumi.ResourceOptions(depends_on=system))
    for pool in pools.values():
        NodePool(f"{cluster.name}-{pool.name}", cluster, pool)
    after = pulumi.ResourceOptions(depends_on=[autoscaler.deployment] if autoscaler else [])
    for key, workload in config.workloads.items():
        WorkloadScaling(f"{cluster.name}/{key}", cluster, workload, after)
    return cluster
