"""A cluster that another stack, or another tool, made."""

from __future__ import annotations

from functools import cached_property

import pulumi
import pulumi_aws as aws

from components.component import STACK_TAG
from components.eks import AUTOSCALER_TAG, NODE_SUBNETS_TAG, POD_IDENTITY_AGENT, EksCluster
from components.specs import ClusterSpec
from components.subnets import Subnets, by_zone, describe_subnets
from reconciler.model.config import ConfigError, suggest


class ExistingCluster(EksCluster):
    """Reads the cluster by name and never changes it, except to let this stack's nodes join."""

    def __init__(
        self, name: str, spec: ClusterSpec, subnets: Subnets | None = None, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__("ExistingCluster", name, opts)
        self._spec, self._given_subnets = spec, subnets
        self.stack, self.node_role_stays = spec.stack, bool(spec.node_role)
        self._found = found = self._find(spec.name)
        network = found.kubernetes_network_configs[0]
        self.name, self.version = spec.name, found.version
        self.arn = pulumi.Output.from_input(found.arn)
        self.live_name = pulumi.Output.from_input(spec.name)
        self.endpoint = pulumi.Output.from_input(found.endpoint)
        self.certificate_authority = pulumi.Output.from_input(found.certificate_authorities[0].data)
        self.service_cidr = pulumi.Output.from_input(network.service_ipv4_cidr or network.service_ipv6_cidr)
        self.security_group_id = pulumi.Output.from_input(found.vpc_config.cluster_security_group_id)
        self.register_outputs({"name": self.live_name, "kubeconfig": self.kubeconfig})

    @cached_property
    def subnets(self) -> Subnets:
        """Those given; or where its own stack puts nodes; or the private ones among its control plane's."""
        if self._given_subnets:
            return self._given_subnets
        ids = self._found.tags.get(NODE_SUBNETS_TAG, "").split() or self._found.vpc_config.subnet_ids
        private = [subnet for subnet in describe_subnets(ids, self.lookup) if not subnet.map_public_ip_on_launch]
        if not private:
            raise ConfigError("network.subnetIds", f"{self.name} has only public subnets; list private ones for nodes")
        return by_zone(private)

    def check_takes_autoscaler(self) -> None:
        if self._found.tags.get(AUTOSCALER_TAG) == "true":
            raise ConfigError("autoscaler", f"{self.name} has one already, which serves every stack; remove this")
        try:
            aws.eks.get_addon(cluster_name=self.name, addon_name=POD_IDENTITY_AGENT, opts=self.lookup)
        except Exception as error:  # The SDK raises nothing narrower.
            fix = f"aws eks create-addon --cluster-name {self.name} --addon-name {POD_IDENTITY_AGENT}"
            raise ConfigError("autoscaler", f"needs the Pod Identity agent; run `{fix}` ({error})") from None

    def _find(self, name: str) -> aws.eks.GetClusterResult:
        names = aws.eks.get_clusters(opts=self.lookup).names or []
        if name not in names:
            fix = suggest(name, names, "check the name, aws:region and your credentials")
            raise ConfigError("cluster.name", f"this account and region have no cluster {name}; {fix}")
        found = aws.eks.get_cluster(name=name, opts=self.lookup)
        if found.tags.get(STACK_TAG) == self.stack:
            raise ConfigError("cluster.existing", f"this stack made {name}, and would now delete it; remove this")
        return found

    def _node_role(self, name: str) -> tuple[pulumi.Input[str], list[pulumi.Resource]]:
        if self._spec.node_role:
            return self._spec.node_role.rpartition("/")[2], []  # A name, or the end of an ARN.
        if not any("API" in access.authentication_mode for access in self._found.access_configs):
            problem = f"{self.name} takes no access entries; name a role that its aws-auth ConfigMap lets join"
            raise ConfigError("cluster.nodeRole", problem)
        return super()._node_role(name)
