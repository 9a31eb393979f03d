"""A new EKS cluster, with its add-ons, pools and reconciler, in the order that lets each of them start."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import pulumi
import pulumi_aws as aws
from msgspec import structs

from components.autoscaler import Autoscaler
from components.component import STACK_TAG
from components.eks import AUTOSCALER_TAG, NODE_SUBNETS_TAG, POD_IDENTITY_AGENT, EksCluster
from components.guards.teardown import TeardownGuard
from components.iam import POD_IDENTITY, ServiceRole
from components.node_pool import NodePool
from components.specs import AutoscalerSpec, ClusterSpec
from components.subnets import Subnets
from reconciler.model.config import ConfigError
from reconciler.model.names import POOL_LABEL
from reconciler.model.pools import SYSTEM_POOL, PoolSpec, check_system_pool

DEFAULT_AUTOSCALER = AutoscalerSpec()
_MAX_NODE_SUBNETS = 10  # As many ids as one tag holds.


class Cluster(EksCluster):
    """The pools and the reconciler are its children, so that one guard can stand before all of them in a destroy."""

    def __init__(
        self,
        name: str,
        spec: ClusterSpec,
        subnets: Subnets,
        pools: Iterable[PoolSpec],
        autoscaler: AutoscalerSpec | None = DEFAULT_AUTOSCALER,
        opts: pulumi.ResourceOptions | None = None,
    ) -> None:
        pool_specs = {pool.name: pool for pool in pools}
        check_system_pool(pool_specs)
        _check_subnets(subnets)
        super().__init__("Cluster", name, opts)
        self.name, self.version, self.stack, self._subnets = spec.name, spec.version, spec.stack, subnets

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
        self.before_pods = self._add_ons_with_pods(self.pools[SYSTEM_POOL].groups)
        self.autoscaler = self._autoscaler(autoscaler, system) if autoscaler else None
        self.pools |= {key: self._pool(pool) for key, pool in pool_specs.items()}

        everything = [*subnets.network, *admins, *self.before_pods, *self.pools.values()]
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


def _check_subnets(subnets: Subnets) -> None:
    if len(subnets.zones) < 2 and not subnets.control_plane:
        raise ConfigError("network.subnetIds", "EKS needs two zones; add a subnet in another")
    if len(subnets.ids) > _MAX_NODE_SUBNETS:
        raise ConfigError("network.subnetIds", f"lists {len(subnets.ids)} subnets; keep {_MAX_NODE_SUBNETS} at most")
