"""Stops a cluster from being destroyed under the pools of other stacks.

Stacks store this module's name and its provider's, to load them again for `pulumi destroy`: neither may move.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import boto3
import pulumi
from pulumi import dynamic

from components.component import STACK_TAG, this_stack
from reconciler.model.tags import POOL_TAG, cluster_tag


class TeardownRefused(Exception):
    pass


class TeardownGuardProvider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        return dynamic.CreateResult(props["clusterArn"], props)

    def update(self, _id: str, _olds: dict[str, Any], news: dict[str, Any]) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(news)

    def delete(self, _id: str, props: dict[str, Any]) -> None:
        _, _, _, region, account, resource = props["clusterArn"].split(":")
        cluster = resource.removeprefix("cluster/")
        session = _session(region, props)
        # Another account would show no pools, and so let anything through.
        if (caller := session.client("sts").get_caller_identity()["Account"]) != account:
            raise TeardownRefused(
                f"cannot look for other stacks' pools: {cluster} is in account {account}, "
                f"but these credentials are for {caller}. Set AWS_PROFILE, and try again."
            )
        pools = sorted({pool for pool in _pools(session, cluster) if pool[1] != props["stack"]})
        if pools:
            listed = ", ".join(f"{pool} (stack {stack})" for pool, stack in pools)
            raise TeardownRefused(f"{cluster} still has pools of other stacks: {listed}. Destroy those stacks first.")


class TeardownGuard(dynamic.Resource, module="tidepool", name="TeardownGuard"):
    """Depends on everything in the cluster, so it is deleted first, and its refusal leaves the rest standing."""

    def __init__(self, name: str, cluster_arn: pulumi.Input[str], opts: pulumi.ResourceOptions) -> None:
        aws_config = pulumi.Config("aws")
        inputs = {
            "clusterArn": cluster_arn,
            "stack": this_stack(),
            "profile": aws_config.get("profile"),
            "assumeRoles": aws_config.get_object("assumeRoles"),
        }
        super().__init__(TeardownGuardProvider(), name, inputs, opts)


def _session(region: str, props: Mapping[str, Any]) -> boto3.Session:
    """With the credentials that the stack gives the AWS provider."""
    session = boto3.Session(region_name=region, profile_name=props.get("profile"))
    for role in props.get("assumeRoles") or []:
        external = {"ExternalId": role["externalId"]} if "externalId" in role else {}
        assumed = session.client("sts").assume_role(RoleArn=role["roleArn"], RoleSessionName="tidepool", **external)
        keys = assumed["Credentials"]
        session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], region)
    return session


def _pools(session: boto3.Session, cluster: str) -> Iterator[tuple[str, str]]:
    """The pool and stack of each group that a stack declares."""
    paginator = session.client("autoscaling").get_paginator("describe_auto_scaling_groups")
    pages = paginator.paginate(Filters=[{"Name": "tag-key", "Values": [cluster_tag(cluster)]}])
    for group in pages.search("AutoScalingGroups"):
        tags = {tag["Key"]: tag["Value"] for tag in group["Tags"]}
        if STACK_TAG in tags:
            yield tags.get(POOL_TAG, group["AutoScalingGroupName"]), tags[STACK_TAG]
