"""How a guard reaches AWS. It runs in a process of its own, outside the AWS provider."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import boto3
import msgspec
import pulumi
from botocore.config import Config
from msgspec import Struct

from reconciler.model.tags import OWN_PREFIX

TEARDOWN_TAG = OWN_PREFIX + "teardown"  # On a cluster that is being destroyed: the stack that is doing it.

Description = dict[str, Any]

_CONFIG = Config(retries={"mode": "standard", "total_max_attempts": 8})
_GROUPS_PER_CALL = 100


class DeleteRefused(Exception):
    pass


class Role(Struct, frozen=True, rename="camel"):
    role_arn: str
    external_id: str = ""


class Access(Struct, frozen=True, kw_only=True, rename="camel"):
    """The inputs that every guard has."""

    cluster_arn: str
    stack: str
    profile: str | None = None
    assume_roles: tuple[Role, ...] | None = None

    @classmethod
    def read(cls, props: Mapping[str, Any]) -> Self:
        return msgspec.convert(props, cls, strict=False)  # The engine has only floats.


def access_inputs(cluster_arn: pulumi.Input[str], stack: str) -> dict[str, Any]:
    aws_config = pulumi.Config("aws")
    return {
        "clusterArn": cluster_arn,
        "stack": stack,
        "profile": aws_config.get("profile"),
        "assumeRoles": aws_config.get_object("assumeRoles"),
    }


class Account:
    """The cluster's account, with the credentials that the stack gives the AWS provider."""

    def __init__(self, access: Access) -> None:
        _, _, _, region, account, resource = access.cluster_arn.split(":")
        self.cluster_name = resource.removeprefix("cluster/")
        self._session = _session(region, access)
        # Another account would show no groups, and so let anything through.
        if (caller := self._session.client("sts", config=_CONFIG).get_caller_identity()["Account"]) != account:
            raise DeleteRefused(
                f"cannot look at the cluster's nodes: {self.cluster_name} is in account {account}, "
                f"but these credentials are for {caller}. Set AWS_PROFILE, and try again."
            )

    @cached_property
    def autoscaling(self) -> Any:
        return self._session.client("autoscaling", config=_CONFIG)

    @cached_property
    def eks(self) -> Any:
        return self._session.client("eks", config=_CONFIG)

    def groups(self, tag_key: str) -> Iterator[Description]:
        return self._describe(Filters=[{"Name": "tag-key", "Values": [tag_key]}])

    def groups_named(self, names: Sequence[str]) -> Iterator[Description]:
        for start in range(0, len(names), _GROUPS_PER_CALL):
            yield from self._describe(AutoScalingGroupNames=names[start : start + _GROUPS_PER_CALL])

    def _describe(self, **which: object) -> Iterator[Description]:
        paginator = self.autoscaling.get_paginator("describe_auto_scaling_groups")
        yield from paginator.paginate(MaxRecords=_GROUPS_PER_CALL, **which).search("AutoScalingGroups")

    def cluster_tags(self) -> dict[str, str] | None:
        """None if the cluster is gone."""
        try:
            return dict(self.eks.describe_cluster(name=self.cluster_name)["cluster"].get("tags", {}))
        except self.eks.exceptions.ResourceNotFoundException:
            return None


def tags_of(group: Description) -> dict[str, str]:
    return {tag["Key"]: tag.get("Value", "") for tag in group["Tags"]}


def _session(region: str, access: Access) -> boto3.Session:
    session = boto3.Session(region_name=region, profile_name=access.profile)
    for role in access.assume_roles or ():
        external = {"ExternalId": role.external_id} if role.external_id else {}
        assumed = session.client("sts").assume_role(RoleArn=role.role_arn, RoleSessionName="tidepool", **external)
        keys = assumed["Credentials"]
        session = boto3.Session(keys["AccessKeyId"], keys["SecretAccessKey"], keys["SessionToken"], region)
    return session
