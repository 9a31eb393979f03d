"""A new EKS cluster, with its add-ons, pools and reconciler, in the order that lets each of them start."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pulumi
import pulumi_aws as aws
from msgspec import structs

from components.autoscaler import Autoscaler
from components.component import STACK_TAG
from components.eks import AUTOSCALER_TAG, NODE_SUBNETS_TAG, POD_IDENTITY_AGENT, EksCluster
from components.guards.first_nodes import FirstNodes
from components.guards.teardown import TeardownGuard
from components.iam import POD_IDENTITY, ServiceRole
from components.network import ZONE_LETTERS
from components.node_pool import NodePool, foreign_groups
from components.reconciler_pod import REPLICAS
from components.specs import AutoscalerSpec, ClusterSpec
from components.subnets import Subnets
from components.workload_scaling import WorkloadScaling
from components.workload_specs import WorkloadSpec
from reconciler.model.config import ConfigError
from reconciler.model.names import POOL_LABEL
from reconciler.model.pools import SYSTEM_POOL, PoolSpec, check_system_pool
from reconciler.model.prediction import EBS_ZONE
from reconciler.model.tags import LABEL_PREFIX

DEFAULT_AUTOSCALER = AutoscalerSpec()
_MAX_NODE_SUBNETS = 10  # As many ids as one tag holds.
_ADD_ON_PODS, _ADD_ON_PODS_PER_NODE = 6, 4


class Cluster(EksCluster):
    """Its pools, reconciler and workloads are its children, so that one guard stands before them all in a destroy."""

    def __init__(
        self,
        name: str,
        spec: ClusterSpec,
        subnets: Subnets,
        pools: Iterable[PoolSpec],
        autoscaler: AutoscalerSpec | None = DEFAULT_AUTOSCALER,
        opts: pulumi.ResourceOptions | None = None,
        *,
        workloads: Iterable[WorkloadSpec] = (),
    ) -> None:
        pool_specs = {pool.name: pool for pool in pools}
        check_system_pool(pool_specs)
        _check_room_for_add_ons(pool_specs[SYSTEM_POOL])
        _check_subnets(subnets)
        super().__init__("Cluster", name, opts)
        self.name, self.version, self.stack, self._subnets = spec.name, spec.version, spec.stack, subnets
        self._check_no_zone_in_use_goes()

        self.control_plane = self._control_plane(spec, has_autoscaler=autoscaler is not None)
        self.arn, self.live_name = self.control_plane.arn, self.control_plane.name
        self.endpoint = self.control_plane.endpoint
        self.certificate_authority = self.control_plane.certificate_authority.data.apply(str)
        self.service_cidr = self.control_plane.kubernetes_network_config.service_ipv4_cidr.apply(str)
        self.security_group_id = self.control_plane.vpc_config.cluster_security_group_id.apply(str)
        admins = [self._admin(arn) for arn in sorted(set(spec.admins))]

        # DaemonSets count as active with no nodes. Deployments do not, and would wait for them for ever.
        self.before_nodes = [self._add_on(add_on) for add_on in ("vpc-cni", "kube-proxy", POD_IDENTITY_AGENT)]
        system = pool_specs.pop(SYSTEM_POOL)
        self.pools = {SYSTEM_POOL: self._pool(system)}
        # A first `up` that fails from here on leaves nodes, and no reconciler for a destroy to wait for.
        early = TeardownGuard(f"{name}-early", self.arn, self.stack, self.child(depends_on=[*self.pools.values()]))
        nodes = FirstNodes(name, self, [group.name for group in self.pools[SYSTEM_POOL].groups], self.child())
        self.before_pods = self._add_ons_with_pods([nodes])
        self.autoscaler = self._autoscaler(autoscaler, system) if autoscaler else None
        self.pools |= {key: self._pool(pool) for key, pool in pool_specs.items()}
        scaled = [self._workload(workload) for workload in workloads]

        everything = [*subnets.network, *admins, early, *self.before_pods, *self.pools.values(), *scaled]
        everything += [self.autoscaler] if self.autoscaler else []
        TeardownGuard(name, self.arn, self.stack, self.child(depends_on=everything))
        self.register_outputs({"name": self.live_name, "kubeconfig": self.kubeconfig})

    @property
    def subnets(self) -> Subnets:
        return self._subnets

    def _control_plane(self, spec: ClusterSpec, *, has_autoscaler: bool) -> aws.eks.Cluster:
        role = ServiceRole(self, f"{self.prefix}-control-plane", "eks.amazonaws.com", ["AmazonEKSClusterPolicy"])
        scheduler: aws.eks.ClusterKubeSchedulerConfigArgsDict | None = None
        if spec.scheduler:
            scheduler = {"node_resources_fit": {"scoring_strategy": {"type": spec.scheduler}}}
        return aws.eks.Cluster(
            self.prefix,
            name=spec.name,
            version=spec.version,
            role_arn=role.role.arn,
            access_config={"authentication_mode": "API", "bootstrap_cluster_creator_admin_permissions": True},
            bootstrap_self_managed_addons=False,
            kube_scheduler_config=scheduler,
            vpc_config={
                "subnet_ids": self.subnets.control_plane or self.subnets.ids,
                "endpoint_private_access": True,
                "endpoint_public_access": True,
                "public_access_cidrs": spec.public_access_cidrs or ["0.0.0.0/0"],
            },
            tags={
                STACK_TAG: self.stack,
                AUTOSCALER_TAG: str(has_autoscaler).lower(),
                NODE_SUBNETS_TAG: pulumi.Output.all(*self.subnets.ids).apply(" ".join),
            },
            # EKS refuses subnets in other zones than the first ones, and nodes need none of the control plane's.
            opts=self.child(depends_on=role.attachments, ignore_changes=["vpcConfig.subnetIds"]),
        )

    def _pool(self, spec: PoolSpec) -> NodePool:
        return NodePool(f"{self.prefix}-{spec.name}", self, spec, self.child())

    def _workload(self, spec: WorkloadSpec) -> WorkloadScaling:
        after = [self.autoscaler.deployment] if self.autoscaler else []
        return WorkloadScaling(f"{self.prefix}/{spec.namespace}/{spec.name}", self, spec, self.child(depends_on=after))

    def _check_no_zone_in_use_goes(self) -> None:
        """The zone's gateway would go from under nodes that this stack's guards do not drain."""
        zones = self.subnets.zones
        dropped = sorted({zones[0][:-1] + letter for letter in ZONE_LETTERS} - set(zones))
        if self.subnets.network and (
            groups := foreign_groups(self.name, self.stack, {LABEL_PREFIX + EBS_ZONE: dropped}, self.lookup)
        ):
            problem = f"leaves out the zone of {min(groups)}, another stack's; remove the zone from that pool first"
            raise ConfigError("cluster.zones", problem)

    def _admin(self, arn: str) -> pulumi.Resource:
        name = f"{self.prefix}-admin-{arn.split(':', 4)[4]}"
        entry = aws.eks.AccessEntry(name, cluster_name=self.live_name, principal_arn=arn, opts=self.child())
        return aws.eks.AccessPolicyAssociation(
            name,
            cluster_name=self.live_name,
            principal_arn=entry.principal_arn,
            policy_arn=f"arn:{arn.split(':')[1]}:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy",
            access_scope={"type": "cluster"},
            opts=self.child(),
        )

    def _add_ons_with_pods(self, nodes: Sequence[pulumi.Resource]) -> list[pulumi.Resource]:
        ebs = ServiceRole(self, f"{self.prefix}-ebs-csi", POD_IDENTITY, ["service-role/AmazonEBSCSIDriverPolicy"])
        identity = aws.eks.AddonPodIdentityAssociationArgs(
            role_arn=ebs.role.arn, service_account="ebs-csi-controller-sa"
        )
        return [
            self._add_on("coredns", after=nodes),
            self._add_on("metrics-server", after=nodes),
            self._add_on("aws-ebs-csi-driver", after=[*nodes, *ebs.attachments], identities=[identity]),
        ]

    def _add_on(
        self,
        add_on: str,
        after: Sequence[pulumi.Resource] = (),
        identities: Sequence[aws.eks.AddonPodIdentityAssociationArgs] | None = None,
    ) -> pulumi.Resource:
        default = aws.eks.get_addon_version_output(addon_name=add_on, kubernetes_version=self.version, opts=self.lookup)
        return aws.eks.Addon(
            f"{self.prefix}-{add_on}",
            cluster_name=self.live_name,
            addon_name=add_on,
            addon_version=default.version,
            pod_identity_associations=identities,
            resolve_conflicts_on_create="OVERWRITE",
            resolve_conflicts_on_update="PRESERVE",
            opts=self.child(depends_on=after),
        )

    def _autoscaler(self, spec: AutoscalerSpec, system: PoolSpec) -> Autoscaler:
        name = f"{self.prefix}-autoscaler"
        if spec.node_selector:
            return Autoscaler(name, self, spec, self.child())
        architecture = system.machines[0].architecture
        if spec.architecture not in (None, architecture):
            raise ConfigError("autoscaler.architecture", f"the system pool is {architecture}; remove this")
        spec = structs.replace(spec, node_selector={POOL_LABEL: SYSTEM_POOL}, architecture=architecture)
        return Autoscaler(name, self, spec, self.child(), sure_zones=len(self.pools[SYSTEM_POOL].zones_never_empty))


def _check_room_for_add_ons(system: PoolSpec) -> None:
    """Or the first `up` would wait for pods that can never start."""
    machine, needed = system.machines[0], _ADD_ON_PODS + REPLICAS
    if system.min_size * (machine.max_pods - _ADD_ON_PODS_PER_NODE) < needed:
        raise ConfigError(
            f"pools.{SYSTEM_POOL}",
            f"{machine.name} holds {machine.max_pods} pods, and the add-ons and the reconciler need {needed} besides "
            f"{_ADD_ON_PODS_PER_NODE} on each node; use a larger type, or raise minSize",
        )


def _check_subnets(subnets: Subnets) -> None:
    if len(subnets.zones) < 2 and not subnets.control_plane:
        raise ConfigError("network.subnetIds", "EKS needs two zones; add a subnet in another")
    if len(subnets.ids) > _MAX_NODE_SUBNETS:
        raise ConfigError("network.subnetIds", f"lists {len(subnets.ids)} subnets; keep {_MAX_NODE_SUBNETS} at most")
