"""Stops a cluster from being destroyed under the pools of other stacks, and otherwise excuses its own from draining."""

from typing import Any

import pulumi
from pulumi import dynamic

from components.component import STACK_TAG
from components.guards.access import TEARDOWN_TAG, Access, Account, DeleteRefused, access_inputs, tags_of
from reconciler.model.tags import POOL_TAG, cluster_tag


class TeardownGuardProvider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        """The `up` after an interrupted destroy comes here, before it deletes anything."""
        access = Access.read(props)
        account = Account(access)
        if TEARDOWN_TAG in (account.cluster_tags() or {}):
            account.eks.untag_resource(resourceArn=access.cluster_arn, tagKeys=[TEARDOWN_TAG])
        return dynamic.CreateResult(access.cluster_arn, props)

    def diff(self, _id: str, olds: dict[str, Any], news: dict[str, Any]) -> dynamic.DiffResult:
        is_another = olds["clusterArn"] != news["clusterArn"]
        return dynamic.DiffResult(changes=olds != news, replaces=["clusterArn"] if is_another else [])

    def update(self, _id: str, _olds: dict[str, Any], news: dict[str, Any]) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(news)

    def delete(self, _id: str, props: dict[str, Any]) -> None:
        access = Access.read(props)
        account = Account(access)
        if pools := _other_stacks_pools(account, access.stack):
            listed = ", ".join(f"{pool} (stack {stack})" for pool, stack in pools)
            raise DeleteRefused(
                f"{account.cluster_name} still has pools of other stacks: {listed}. Destroy those stacks first."
            )
        if account.cluster_tags() is not None:
            account.eks.tag_resource(resourceArn=access.cluster_arn, tags={TEARDOWN_TAG: access.stack})


class TeardownGuard(dynamic.Resource, module="tidepool", name="TeardownGuard"):
    """Depends on everything in the cluster, so it is deleted first, and its refusal leaves the rest standing."""

    def __init__(self, name: str, cluster_arn: pulumi.Input[str], stack: str, opts: pulumi.ResourceOptions) -> None:
        super().__init__(TeardownGuardProvider(), name, access_inputs(cluster_arn, stack), opts)


def _other_stacks_pools(account: Account, stack: str) -> list[tuple[str, str]]:
    tagged = map(tags_of, account.groups(cluster_tag(account.cluster_name)))
    return sorted({(tags.get(POOL_TAG, ""), tags[STACK_TAG]) for tags in tagged if tags.get(STACK_TAG, stack) != stack})
