"""No group is deleted with nodes in it.

A pool's guard retires all the groups that an update removes at once, so that no pod moves to a node that goes next:
Pulumi runs only four dynamic deletes at a time. Each group's own guard covers the ways to delete it that the pool's
does not see, such as a replacement, or the undoing of an update that failed.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import Any

import pulumi
import pulumi_aws as aws
from pulumi import dynamic

from components.eks import EksCluster
from components.guards.access import TEARDOWN_TAG, Access, Account, access_inputs
from components.guards.retirement import FORCE_VARIABLE, Groups, GuardedGroup
from reconciler.model.lifecycle import Retirement
from reconciler.model.pools import PoolSpec


class Guarded(Access, frozen=True, kw_only=True):
    pool: str
    groups: tuple[GuardedGroup, ...]
    patience_seconds: float
    on_delete: Retirement = "drain"
    reopen: tuple[str, ...] = ()  # Groups that an interrupted delete left closed, and that are wanted again.


class GroupGuardProvider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        return dynamic.CreateResult(Guarded.read(props).groups[0].name, props)

    def diff(self, _id: str, olds: dict[str, Any], news: dict[str, Any]) -> dynamic.DiffResult:
        """To learn what must go before a group that it replaces, the engine asks with `groups` unknown."""
        is_same = isinstance(news["groups"], list) and news["groups"][0]["arn"] == olds["groups"][0]["arn"]
        return dynamic.DiffResult(changes=olds != news, replaces=[] if is_same else ["groups"])

    def update(self, _id: str, _olds: dict[str, Any], news: dict[str, Any]) -> dynamic.UpdateResult:
        return dynamic.UpdateResult(news)

    def delete(self, _id: str, props: dict[str, Any]) -> None:
        _delete(Guarded.read(props))


class PoolGuardProvider(dynamic.ResourceProvider):
    serialize_as_secret_always = False

    def create(self, props: dict[str, Any]) -> dynamic.CreateResult:
        guarded = Guarded.read(props)
        _reopen(guarded)
        return dynamic.CreateResult(guarded.pool, props | {"reopen": []})

    def diff(self, _id: str, olds: dict[str, Any], news: dict[str, Any]) -> dynamic.DiffResult:
        return dynamic.DiffResult(changes=olds != news)

    def update(self, _id: str, olds: dict[str, Any], news: dict[str, Any]) -> dynamic.UpdateResult:
        """The new groups exist by now. If this fails nothing is deleted, and the next `up` comes here again."""
        guarded = Guarded.read(news)
        _reopen(guarded)
        staying = {group.arn for group in guarded.groups}
        if leaving := [group for group in Guarded.read(olds).groups if group.arn not in staying]:
            _retire(Account(guarded), guarded, leaving, "drain")
        return dynamic.UpdateResult(news | {"reopen": []})

    def delete(self, _id: str, props: dict[str, Any]) -> None:
        _delete(Guarded.read(props))


class GroupGuard(dynamic.Resource, module="tidepool", name="GroupGuard"):
    def __init__(
        self, name: str, cluster: EksCluster, pool: PoolSpec, group: aws.autoscaling.Group, opts: pulumi.ResourceOptions
    ) -> None:
        super().__init__(GroupGuardProvider(), name, _inputs(cluster, pool, [group]), opts)


class PoolGuard(dynamic.Resource, module="tidepool", name="PoolGuard"):
    def __init__(
        self,
        name: str,
        cluster: EksCluster,
        pool: PoolSpec,
        groups: Sequence[aws.autoscaling.Group],
        reopen: Iterable[str],
        opts: pulumi.ResourceOptions,
    ) -> None:
        inputs = _inputs(cluster, pool, groups) | {"onDelete": pool.on_delete, "reopen": sorted(reopen)}
        super().__init__(PoolGuardProvider(), name, inputs, opts)


def _inputs(cluster: EksCluster, pool: PoolSpec, groups: Sequence[aws.autoscaling.Group]) -> dict[str, Any]:
    return access_inputs(cluster.arn, cluster.stack) | {
        "pool": pool.name,
        "groups": [{"arn": group.arn, "minSize": group.min_size, "maxSize": group.max_size} for group in groups],
        "patienceSeconds": pool.drain_patience.total_seconds(),
    }


def _delete(guarded: Guarded) -> None:
    account = Account(guarded)
    tags = account.cluster_tags()
    if tags is not None and tags.get(TEARDOWN_TAG) != guarded.stack:
        _retire(account, guarded, guarded.groups, guarded.on_delete)


def _retire(account: Account, guarded: Guarded, groups: Iterable[GuardedGroup], how: Retirement) -> None:
    is_forced = guarded.pool in os.environ.get(FORCE_VARIABLE, "").replace(",", " ").split()
    Groups(account, guarded.pool, groups).retire("force" if is_forced else how, guarded.patience_seconds)


def _reopen(guarded: Guarded) -> None:
    if closed := [group for group in guarded.groups if group.name in guarded.reopen]:
        Groups(Account(guarded), guarded.pool, closed).reopen()
