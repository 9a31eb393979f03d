"""IAM roles."""

from __future__ import annotations

import json
from collections.abc import Iterable, Mapping
from typing import Any

import pulumi
import pulumi_aws as aws

from components.component import Component

POD_IDENTITY = "pods.eks.amazonaws.com"
_MAX_NAME_PREFIX = 38


def policy_document(*statements: Mapping[str, Any]) -> str:
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **each} for each in statements]})


def name_prefix(name: str) -> str:
    """Keeps the end of a long name, which says what the thing is for."""
    return f"{name}-"[-_MAX_NAME_PREFIX:]


class ServiceRole:
    """A role for an AWS service to assume, with some of AWS's managed policies."""

    def __init__(self, owner: Component, name: str, service: str, managed_policies: Iterable[str] = ()) -> None:
        actions = ["sts:AssumeRole", "sts:TagSession"] if service == POD_IDENTITY else ["sts:AssumeRole"]
        self.role = aws.iam.Role(
            name,
            name_prefix=name_prefix(name),
            assume_role_policy=policy_document({"Principal": {"Service": service}, "Action": actions}),
            opts=owner.child(),
        )
        partition = aws.get_partition_output(opts=owner.lookup).partition
        # Whatever uses the role depends on these, so that it never runs, or is deleted, without its permissions.
        self.attachments: list[pulumi.Resource] = [
            aws.iam.RolePolicyAttachment(
                f"{name}-{policy.rpartition('/')[2]}",
                role=self.role.name,
                policy_arn=pulumi.Output.concat("arn:", partition, ":iam::aws:policy/", policy),
                opts=owner.child(),
            )
            for policy in managed_policies
        ]
