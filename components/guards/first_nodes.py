"""Holds a new cluster's add-ons back until its first nodes run, and says why if they do not.

The AWS provider's own wait will not do. It waits again whenever MinSize changes, for exactly the size that it last saw,
which the reconciler may have changed since. And it gives up at the first failed launch, which AWS would have retried.
"""

import time
from collections.abc import Sequence
from typing import Any

import pulumi
from pulumi import dynamic

from components.eks import EksCluster
from components.guards.access import Access, Account, Description, access_inputs
from reconciler.model.quantities import format_duration

WAIT_SECONDS = 600
POLL_SECONDS = 5


class Awaited(Access, frozen=True, kw_only=True):
    groups: tuple[str, ...]


class FirstNodesProvider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        awaited = Awaited.read(props)
        account, deadline = Account(awaited), time.monotonic() + WAIT_SECONDS
        while short := set(awaited.groups) - set(map(_name_if_filled, account.groups_named(awaited.groups))):
            if time.monotonic() >= deadline:
                raise TimeoutError(_complaint(account, min(short)))
            time.sleep(POLL_SECONDS)
        return dynamic.CreateResult(awaited.cluster_arn, props)

    def diff(self, _id: str, olds: dict[str, Any], news: dict[str, Any]) -> dynamic.DiffResult:
        is_another = olds["clusterArn"] != news["clusterArn"]
        return dynamic.DiffResult(changes=is_another, replaces=["clusterArn"] if is_another else [])


class FirstNodes(dynamic.Resource, module="tidepool", name="FirstNodes"):
    def __init__(
        self, name: str, cluster: EksCluster, groups: Sequence[pulumi.Input[str]], opts: pulumi.ResourceOptions
    ) -> None:
        inputs = access_inputs(cluster.arn, cluster.stack) | {"groups": groups}
        super().__init__(FirstNodesProvider(), name, inputs, opts)


def _name_if_filled(group: Description) -> str:
    running = sum(instance["LifecycleState"] == "InService" for instance in group["Instances"])
    return group["AutoScalingGroupName"] if running >= group["MinSize"] else ""


def _complaint(account: Account, group: str) -> str:
    activities = account.autoscaling.describe_scaling_activities(AutoScalingGroupName=group)["Activities"]
    reason = next((each["StatusMessage"] for each in activities if "StatusMessage" in each), "AWS gives no reason")
    return f"{group} is still short of nodes after {format_duration(WAIT_SECONDS)}: {reason}"
