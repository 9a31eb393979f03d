"""A pool of nodes: one Auto Scaling group and launch template for each zone, instance type and market."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from typing import get_args

import pulumi
import pulumi_aws as aws

from components import user_data
from components.component import STACK_TAG, Component
from components.device_plugin import nvidia_device_plugin
from components.eks import EksCluster
from components.guards.drain import GroupGuard, PoolGuard
from components.node_images import flavour_of, image_id
from reconciler.model.config import ConfigError
from reconciler.model.lifecycle import HOOK_NAME, HOOK_SECONDS, RETIRING_TAG, Retirement
from reconciler.model.pools import GroupSpec, PoolSpec, groups_of
from reconciler.model.tags import POOL_TAG, cluster_tag

_ROOT_DEVICE = "/dev/xvda"
_MAX_TEMPLATE_PREFIX = 99
_AUTO_SCALING_ROLE = "role/aws-service-role/autoscaling.amazonaws.com/AWSServiceRoleForAutoScaling"
_DISK_KEY_OPERATIONS = (
    "CreateGrant",
    "Decrypt",
    "DescribeKey",
    "Encrypt",
    "GenerateDataKey",
    "GenerateDataKeyWithoutPlaintext",
    "ReEncryptFrom",
    "ReEncryptTo",
)


class NodePool(Component):
    def __init__(
        self, name: str, cluster: EksCluster, spec: PoolSpec, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        _check_can_detach(cluster, spec)
        super().__init__("NodePool", name, opts)
        self._cluster, self._spec = cluster, spec
        planned = plan_groups(cluster.name, cluster.stack, spec, cluster.subnets.zones, self.lookup)
        self.zones_never_empty = {group.zone for group in planned if group.min_size}
        flavours = sorted({flavour_of(group.machine) for group in planned})
        self._image_ids = {flavour: image_id(self, cluster, spec, flavour) for flavour in flavours}
        self._disk_key_arn = self._granted_disk_key() if spec.kms_key else None

        self.groups = [self._group(group, self._launch_template(group)) for group in planned]
        outlasting = [self._guard(group, made) for group, made in zip(planned, self.groups, strict=True)]
        if any(group.machine.gpus for group in planned):
            in_cluster = self.child(provider=cluster.kubernetes, retain_on_delete=spec.on_delete == "detach")
            outlasting.append(nvidia_device_plugin(name, spec.name, in_cluster))
        retiring = _groups_tagged(cluster.name, {RETIRING_TAG: get_args(Retirement)}, self.lookup)
        wanted_again = retiring & {self._aws_name_of(group) for group in planned}
        PoolGuard(
            name, cluster, spec, self.groups, wanted_again, self.child(depends_on=[*outlasting, *cluster.before_drains])
        )
        self.register_outputs({"groupNames": [group.name for group in self.groups]})

    def _group(self, group: GroupSpec, template: aws.ec2.LaunchTemplate) -> aws.autoscaling.Group:
        version = template.latest_version.apply(str)
        is_spot = group.market == "spot"
        tags = group.tags(self._cluster.name) | {STACK_TAG: self._cluster.stack}
        # No desired capacity, which is the reconciler's. And no instance refresh, capacity rebalance
        # or maximum lifetime, each of which ends nodes without draining them.
        return aws.autoscaling.Group(
            self._name_of(group),
            name=self._aws_name_of(group),
            vpc_zone_identifiers=self._cluster.subnets.by_zone[group.zone],
            min_size=group.min_size,
            max_size=group.max_size,
            launch_template=None if is_spot else {"id": template.id, "version": version},
            mixed_instances_policy=_spot_policy(group, template.id, version) if is_spot else None,
            protect_from_scale_in=True,
            suspended_processes=["AZRebalance"],
            force_delete=True,  # Or protected instances would hold up a destroy.
            wait_for_capacity_timeout="0",  # See FirstNodes.
            tags=[
                {"key": key, "value": value, "propagate_at_launch": key in self._spec.tags}
                for key, value in sorted(tags.items())
            ],
            opts=self.child(depends_on=self._cluster.before_nodes, delete_before_replace=True),
        )

    def _guard(self, group: GroupSpec, made: aws.autoscaling.Group) -> pulumi.Resource:
        # A resource apart, so that it is deleted before its group, whose instances would otherwise wait at it.
        hook = aws.autoscaling.LifecycleHook(
            self._name_of(group),
            name=made.arn.apply(lambda _: HOOK_NAME),  # So that a group made anew under its old name gets a new hook.
            autoscaling_group_name=made.name,
            lifecycle_transition="autoscaling:EC2_INSTANCE_TERMINATING",
            heartbeat_timeout=HOOK_SECONDS,
            default_result="CONTINUE",
            opts=self.child(),
        )
        return GroupGuard(self._name_of(group), self._cluster, self._spec, made, self.child(depends_on=[hook]))

    def _launch_template(self, group: GroupSpec) -> aws.ec2.LaunchTemplate:
        cluster, pool = self._cluster, self._spec
        tags = {
            "Name": f"{cluster.name}-{pool.name}",
            POOL_TAG: pool.name,
            f"kubernetes.io/cluster/{cluster.name}": "owned",
        }
        return aws.ec2.LaunchTemplate(
            self._name_of(group),
            name_prefix=f"{cluster.name}.{group.name}-"[-_MAX_TEMPLATE_PREFIX:],
            image_id=self._image_ids[flavour_of(group.machine)],
            instance_type=None if group.market == "spot" else group.machine.name,
            iam_instance_profile={"arn": cluster.node_profile.arn},
            key_name=pool.key_pair or None,
            user_data=self._user_data(group),
            block_device_mappings=[{"device_name": _ROOT_DEVICE, "ebs": self._disk()}],
            # One hop keeps pods from the node's credentials.
            metadata_options={"http_endpoint": "enabled", "http_tokens": "required", "http_put_response_hop_limit": 1},
            network_interfaces=[
                {
                    "device_index": 0,
                    "associate_public_ip_address": "false",
                    "delete_on_termination": "true",
                    "security_groups": [cluster.security_group_id, *sorted(pool.security_groups)],
                }
            ],
            tag_specifications=[
                {"resource_type": "instance", "tags": tags},  # The pool's own come from the group.
                {"resource_type": "volume", "tags": {**tags, **pool.tags}},
            ],
            update_default_version=True,
            tags={cluster_tag(cluster.name): "owned"},  # The reconciler may launch only from templates with this.
            opts=self.child(ignore_changes=["tagSpecifications"]),  # A new version would replace every node.
        )

    def _name_of(self, group: GroupSpec) -> str:
        return f"{self.prefix}-{group.zone}-{group.variant}"

    def _aws_name_of(self, group: GroupSpec) -> str:
        return f"{self._cluster.name}.{group.name}"

    def _disk(self) -> aws.ec2.LaunchTemplateBlockDeviceMappingEbsArgsDict:
        disk = self._spec.disk
        return {
            "volume_size": disk.size_gib,
            "volume_type": disk.type,
            "iops": disk.iops,
            "throughput": disk.throughput,
            "encrypted": "true",
            "kms_key_id": self._disk_key_arn,
            "delete_on_termination": "true",
        }

    def _user_data(self, group: GroupSpec) -> pulumi.Output[str]:
        cluster = self._cluster
        text = pulumi.Output.all(
            name=cluster.live_name,
            endpoint=cluster.endpoint,
            certificate_authority=cluster.certificate_authority,
            cidr=cluster.service_cidr,
        ).apply(lambda values: user_data.render_user_data(group, **values))
        encoded = text.apply(lambda text: base64.b64encode(text.encode()).decode())
        return pulumi.Output.secret(encoded) if self._spec.user_data else encoded  # Scripts often hold secrets.

    def _granted_disk_key(self) -> pulumi.Output[str]:
        """The key's ARN, once Auto Scaling may use it. Without that, every instance is terminated as it starts."""
        arn = aws.kms.get_key_output(key_id=self._spec.kms_key, opts=self.lookup).arn
        if self._spec.kms_key.endswith("alias/aws/ebs"):  # AWS's own key takes no grant, and needs none.
            return arn
        partition = aws.get_partition_output(opts=self.lookup).partition
        account = aws.get_caller_identity_output(opts=self.lookup).account_id
        return aws.kms.Grant(
            self.prefix,
            key_id=arn,
            grantee_principal=pulumi.Output.concat("arn:", partition, ":iam::", account, ":", _AUTO_SCALING_ROLE),
            operations=_DISK_KEY_OPERATIONS,
            opts=self.child(),
        ).key_id


def plan_groups(
    cluster_name: str, stack: str, pool: PoolSpec, zones: Sequence[str], opts: pulumi.InvokeOptions | None = None
) -> list[GroupSpec]:
    """The pool's groups, or ConfigError for whatever AWS would refuse later. It declares nothing."""
    _check_name_is_free(cluster_name, stack, pool.name, opts)
    offerings = aws.ec2.get_instance_type_offerings(
        location_type="availability-zone", filters=[{"name": "instance-type", "values": pool.instance_types}], opts=opts
    )
    pairs = list(zip(offerings.locations or [], offerings.instance_types or [], strict=True))
    groups = groups_of(pool, zones, {zone: {name for place, name in pairs if place == zone} for zone in zones})
    if not user_data.fits(groups[0]):
        problem = f"with the node's own settings it passes EC2's {user_data.MAX_BYTES} bytes; have it fetch the rest"
        raise ConfigError(f"pools.{pool.name}.userData", problem)
    return groups


def _check_name_is_free(cluster_name: str, stack: str, pool_name: str, opts: pulumi.InvokeOptions | None) -> None:
    """The reconciler would take two stacks' pools of one name for one pool."""
    if foreign := foreign_groups(cluster_name, stack, {POOL_TAG: [pool_name]}, opts):
        raise ConfigError(
            f"pools.{pool_name}",
            f"another stack has a pool of this name (see the {STACK_TAG} tag of {min(foreign)}); choose another, "
            "or if this stack was renamed, give that tag's value as cluster.formerStack",
        )


def _check_can_detach(cluster: EksCluster, pool: PoolSpec) -> None:
    if pool.on_delete == "detach" and not cluster.node_role_stays:
        problem = "detached nodes would lose their role, which goes with this stack's last pool; set cluster.nodeRole"
        raise ConfigError(f"pools.{pool.name}.onDelete", problem)


def foreign_groups(
    cluster_name: str, stack: str, values: Mapping[str, Sequence[str]], opts: pulumi.InvokeOptions | None
) -> set[str]:
    """Those of `_groups_tagged` that this stack did not declare."""
    groups = _groups_tagged(cluster_name, values, opts)
    return groups and groups - _groups_tagged(cluster_name, {**values, STACK_TAG: [stack]}, opts)


def _groups_tagged(
    cluster_name: str, values: Mapping[str, Sequence[str]], opts: pulumi.InvokeOptions | None
) -> set[str]:
    """The names of a cluster's groups that have one of the values for each key."""
    values = {cluster_tag(cluster_name): ["owned"], **values}
    filters = [aws.autoscaling.GetAmiIdsFilterArgs(name=f"tag:{key}", values=list(values[key])) for key in values]
    return set(aws.autoscaling.get_ami_ids(filters=filters, opts=opts).names or [])  # Despite its name.


def _spot_policy(
    group: GroupSpec, template_id: pulumi.Output[str], version: pulumi.Output[str]
) -> aws.autoscaling.GroupMixedInstancesPolicyArgsDict:
    listed = group.pool.type_order == "listed"
    return {
        "instances_distribution": {
            "on_demand_base_capacity": 0,
            "on_demand_percentage_above_base_capacity": 0,
            "spot_allocation_strategy": "capacity-optimized-prioritized" if listed else "price-capacity-optimized",
        },
        "launch_template": {
            "launch_template_specification": {"launch_template_id": template_id, "version": version},
            "overrides": [{"instance_type": name} for name in group.instance_types],
        },
    }
