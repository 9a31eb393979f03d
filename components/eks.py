"""What pools and the reconciler need from a cluster, whoever made it."""

from __future__ import annotations

import json
from functools import cached_property

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s

from components.component import Component
from components.iam import ServiceRole, name_prefix
from components.subnets import Subnets
from reconciler.model.tags import OWN_PREFIX

# What a cluster's tags tell other stacks.
NODE_SUBNETS_TAG = OWN_PREFIX + "node-subnets"
AUTOSCALER_TAG = OWN_PREFIX + "autoscaler"

POD_IDENTITY_AGENT = "eks-pod-identity-agent"
NODE_POLICIES = ("AmazonEKSWorkerNodePolicy", "AmazonEKS_CNI_Policy", "AmazonEC2ContainerRegistryPullOnly")


class EksCluster(Component):
    """The base of `Cluster` and `ExistingCluster`. What is a cached property is declared only if something uses it."""

    name: str
    version: str
    stack: str  # This stack, which need not be the one that made it.
    arn: pulumi.Output[str]
    live_name: pulumi.Output[str]  # The name, once the cluster exists.
    endpoint: pulumi.Output[str]
    certificate_authority: pulumi.Output[str]
    service_cidr: pulumi.Output[str]
    security_group_id: pulumi.Output[str]

    def __init__(self, kind: str, name: str, opts: pulumi.ResourceOptions | None) -> None:
        super().__init__(kind, name, opts)
        self.region = aws.get_region_output(opts=self.lookup).region
        self.before_nodes: list[pulumi.Resource] = []  # What a node needs in order to become Ready.
        self.before_pods: list[pulumi.Resource] = []  # What the reconciler needs in order to run.
        self.before_drains: list[pulumi.Resource] = []  # The reconciler, once this stack has declared it.
        self.node_role_stays = True  # It lasts as long as the cluster, whatever pools come and go.

    @property
    def subnets(self) -> Subnets:
        raise NotImplementedError

    def check_takes_autoscaler(self) -> None:
        """Raise ConfigError if this stack cannot install the reconciler."""

    @cached_property
    def kubeconfig(self) -> pulumi.Output[str]:
        """Holds no secret: it asks the AWS CLI for a token each time."""
        parts = pulumi.Output.all(self.live_name, self.region, self.endpoint, self.certificate_authority)
        return parts.apply(lambda values: _kubeconfig(*values))

    @cached_property
    def kubernetes(self) -> k8s.Provider:
        return k8s.Provider(self.prefix, kubeconfig=self.kubeconfig, opts=self.child())

    @cached_property
    def node_profile(self) -> aws.iam.InstanceProfile:
        """For a role that may join the cluster."""
        name = f"{self.prefix}-nodes"
        role_name, grants = self._node_role(name)
        return aws.iam.InstanceProfile(
            name, name_prefix=name_prefix(name), role=role_name, opts=self.child(depends_on=grants)
        )

    def _node_role(self, name: str) -> tuple[pulumi.Input[str], list[pulumi.Resource]]:
        """The role's name, and what grants it its rights."""
        nodes = ServiceRole(self, name, "ec2.amazonaws.com", NODE_POLICIES)
        entry = aws.eks.AccessEntry(
            name, cluster_name=self.live_name, principal_arn=nodes.role.arn, type="EC2_LINUX", opts=self.child()
        )
        return nodes.role.name, [entry, *nodes.attachments]


def _kubeconfig(name: str, region: str, endpoint: str, certificate_authority: str) -> str:
    arguments = ["eks", "get-token", "--cluster-name", name, "--region", region, "--output", "json"]
    if profile := pulumi.Config("aws").get("profile"):
        arguments += ["--profile", profile]
    if roles := pulumi.Config("aws").get_object("assumeRoles"):
        arguments += ["--role-arn", roles[-1]["roleArn"]]
    login = {"apiVersion": "client.authentication.k8s.io/v1beta1", "command": "aws", "args": arguments}
    server = {"server": endpoint, "certificate-authority-data": certificate_authority}
    return json.dumps(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": server}],
            "users": [{"name": name, "user": {"exec": login}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }
    )
