"""The reconciler, running in the cluster with the least rights that it needs."""

from __future__ import annotations

from collections.abc import Sequence

import pulumi
import pulumi_aws as aws
import pulumi_kubernetes as k8s

from components import reconciler_pod
from components.component import Component
from components.eks import EksCluster
from components.iam import POD_IDENTITY, ServiceRole, policy_document
from components.interruptions import interruption_queue
from components.reconciler_image import build_image, find_source
from components.reconciler_pod import LABELS, NAME, NAMESPACE, REPLICAS
from components.specs import AutoscalerSpec
from components.vertical import declare_webhook, with_webhook
from reconciler.model import rbac
from reconciler.model.flags import parse_command_line
from reconciler.model.lifecycle import QUEUE_FLAG, REPORT_TAG
from reconciler.model.options import Options
from reconciler.model.permissions import FLEET_ACTIONS, GROUP_ACTIONS, QUEUE_ACTIONS, READ_ACTIONS, REPORT_ACTIONS
from reconciler.model.tags import ENABLED_TAG, cluster_tag

_RBAC_GROUP = "rbac.authorization.k8s.io"
# No fleet can be made without a launch template too, so these need no limit.
_FLEET_PARTS = ("fleet", "image", "instance", "network-interface", "security-group", "subnet", "volume")


class Autoscaler(Component):
    """Manages every group that has Cluster Autoscaler's two discovery tags for this cluster, whoever made it."""

    def __init__(
        self,
        name: str,
        cluster: EksCluster,
        spec: AutoscalerSpec | None = None,
        opts: pulumi.ResourceOptions | None = None,
        *,
        sure_zones: int = 1,
    ) -> None:
        """`sure_zones` is how many zones are certain to have a node for it."""
        spec = spec or AutoscalerSpec()
        source = "" if spec.image else find_source(spec.source)
        cluster.check_takes_autoscaler()
        super().__init__("Autoscaler", name, opts)
        self._cluster = cluster

        arguments = _arguments(cluster.name, spec)
        configuration = parse_command_line(arguments)
        if configuration.ignored:
            pulumi.log.warn(f"These settings have no effect: {', '.join(configuration.ignored)}", self)
        architecture = spec.architecture or (None if spec.image else "amd64")
        self.image = spec.image or build_image(self, cluster.name, source, str(architecture))

        queue_arguments, queue_arn = self._queue(spec, configuration.options)

        # A pod gets AWS credentials only if its identity exists when it is created.
        rights = [*self._kubernetes_rights(configuration.options), *self._aws_identity(queue_arn)]
        command_line = [*arguments, *queue_arguments]
        pod = reconciler_pod.pod_spec(spec, self.image, architecture, command_line, cluster.region, sure_zones)
        if configuration.settings.vertical:
            pod = with_webhook(pod, configuration.options)
            rights += declare_webhook(self.prefix, NAMESPACE, self._in_cluster)
        self.deployment = self._deployment(pod, after=[*rights, *cluster.before_pods])
        cluster.before_drains.append(self)
        self.register_outputs({"image": self.image})

    def _queue(self, spec: AutoscalerSpec, options: Options) -> tuple[list[pulumi.Input[str]], pulumi.Input[str]]:
        """The flag for a new queue, and its ARN. The settings may name a queue of the user's own instead, or none."""
        if any(argument.replace("_", "-").startswith(f"{QUEUE_FLAG}=") for argument in spec.arguments):
            name = options.interruption_queue.rpartition("/")[2]
            return [], name and f"arn:*:sqs:*:*:{name}"
        queue = interruption_queue(self, self._cluster.name)
        return [pulumi.Output.concat(QUEUE_FLAG, "=", queue.name)], queue.arn

    def _deployment(self, pod: k8s.core.v1.PodSpecArgsDict, after: Sequence[pulumi.Resource]) -> k8s.apps.v1.Deployment:
        k8s.policy.v1.PodDisruptionBudget(
            self.prefix,
            metadata=_metadata(),
            spec={
                "max_unavailable": 1,
                "selector": {"match_labels": LABELS},
                "unhealthy_pod_eviction_policy": "AlwaysAllow",
            },
            opts=self._in_cluster(),
        )
        return k8s.apps.v1.Deployment(
            self.prefix,
            metadata=_metadata(),
            spec={
                "replicas": REPLICAS,
                "selector": {"match_labels": LABELS},
                # No surge, which on full nodes would wait for a reconciler to buy room.
                "strategy": {"rolling_update": {"max_surge": 0, "max_unavailable": 1}},
                "template": {"metadata": {"labels": LABELS}, "spec": pod},
            },
            opts=self._in_cluster(after),
        )

    def _kubernetes_rights(self, options: Options) -> list[pulumi.Resource]:
        name, rbac_v1 = self.prefix, k8s.rbac.v1
        local_rules = rbac.namespace_rules(options.lease_name, options.status_config_map)
        account = k8s.core.v1.ServiceAccount(name, metadata=_metadata(), opts=self._in_cluster())
        role = rbac_v1.Role(name, metadata=_metadata(), rules=_rules(local_rules), opts=self._in_cluster())
        cluster_role = rbac_v1.ClusterRole(
            name, metadata=_metadata(namespace=None), rules=_rules(rbac.CLUSTER_RULES), opts=self._in_cluster()
        )
        subjects = [rbac_v1.SubjectArgs(kind="ServiceAccount", name=NAME, namespace=NAMESPACE)]
        return [
            rbac_v1.RoleBinding(
                name,
                metadata=_metadata(),
                role_ref={"api_group": _RBAC_GROUP, "kind": "Role", "name": NAME},
                subjects=subjects,
                opts=self._in_cluster([account, role]),
            ),
            rbac_v1.ClusterRoleBinding(
                name,
                metadata=_metadata(namespace=None),
                role_ref={"api_group": _RBAC_GROUP, "kind": "ClusterRole", "name": NAME},
                subjects=subjects,
                opts=self._in_cluster([account, cluster_role]),
            ),
        ]

    def _aws_identity(self, queue_arn: pulumi.Input[str]) -> list[pulumi.Resource]:
        """The association takes some seconds to have effect, so it does not wait for the policy and its queue."""
        self.role = ServiceRole(self, self.prefix, POD_IDENTITY).role
        document = pulumi.Output.from_input(queue_arn).apply(lambda arn: _policy(self._cluster.name, arn))
        policy = aws.iam.RolePolicy(self.prefix, name=NAME, role=self.role.name, policy=document, opts=self.child())
        association = aws.eks.PodIdentityAssociation(
            self.prefix,
            cluster_name=self._cluster.live_name,
            namespace=NAMESPACE,
            service_account=NAME,
            role_arn=self.role.arn,
            opts=self.child(),
        )
        return [policy, association]

    def _in_cluster(self, after: Sequence[pulumi.Resource] = ()) -> pulumi.ResourceOptions:
        return self.child(provider=self._cluster.kubernetes, depends_on=after)


def _arguments(cluster_name: str, spec: AutoscalerSpec) -> list[str]:
    """The stack's own settings come last, where they win."""
    discovery = f"--node-group-auto-discovery=asg:tag={ENABLED_TAG},{cluster_tag(cluster_name)}"
    return [discovery, "--consolidate", *spec.arguments]


def _policy(cluster_name: str, queue_arn: str) -> str:
    # The tag may have any value, as in discovery.
    only_ours = {"Null": {f"aws:ResourceTag/{cluster_tag(cluster_name)}": "false"}}
    only_its_report = only_ours | {"ForAllValues:StringEquals": {"aws:TagKeys": REPORT_TAG}}
    return policy_document(
        {"Action": READ_ACTIONS, "Resource": "*"},
        {"Action": GROUP_ACTIONS, "Resource": "*", "Condition": only_ours},
        {"Action": FLEET_ACTIONS, "Resource": "arn:*:ec2:*:*:launch-template/*", "Condition": only_ours},
        {"Action": FLEET_ACTIONS, "Resource": [f"arn:*:ec2:*:*:{kind}/*" for kind in _FLEET_PARTS]},
        {"Action": REPORT_ACTIONS, "Resource": "*", "Condition": only_its_report},
        *([{"Action": QUEUE_ACTIONS, "Resource": queue_arn}] if queue_arn else []),
    )


def _metadata(namespace: str | None = NAMESPACE) -> k8s.meta.v1.ObjectMetaArgs:
    return k8s.meta.v1.ObjectMetaArgs(name=NAME, namespace=namespace, labels=LABELS)


def _rules(rules: Sequence[rbac.Rule]) -> list[k8s.rbac.v1.PolicyRuleArgs]:
    return [
        k8s.rbac.v1.PolicyRuleArgs(
            api_groups=rule["apiGroups"],
            resources=rule["resources"],
            verbs=rule["verbs"],
            resource_names=rule.get("resourceNames"),
        )
        for rule in rules
    ]
