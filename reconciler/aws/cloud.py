"""The cloud port, on EC2 Auto Scaling."""

from collections.abc import Collection, Iterator, Sequence
from itertools import chain
from typing import Any

from msgspec import structs

from reconciler.aws.api import Api, batches
from reconciler.aws.descriptions import Description, decode_reply
from reconciler.aws.discovery import Discovery
from reconciler.aws.failures import UNKNOWN_CODE, latest_failure
from reconciler.aws.groups import GroupReader
from reconciler.aws.prices import Prices
from reconciler.aws.tagging import set_tags
from reconciler.control.ports import Denied, Launched
from reconciler.model.groups import Group, LaunchFailure
from reconciler.model.lifecycle import HOOK_NAME, REPORT_TAG, Report
from reconciler.model.machines import Machine

_GROUPS_PER_CALL = 100
_PROTECTIONS_PER_CALL = 50


class AwsCloud:
    """Raises Refused if there is no region. Nothing is asked of AWS until the first call."""

    def __init__(self, discovery: Discovery, region: str = "") -> None:
        self._discovery = discovery
        self._api = Api(region)
        self._api.before_parsing("DescribeAutoScalingGroups", decode_reply)
        self._reader = GroupReader(self._api)
        self._prices = Prices(self._api)
        self._price_list = self._prices.latest

    def close(self) -> None:
        self._prices.close()

    def groups(self, names: Collection[str] | None = None) -> list[Group]:
        found = self._describe_all() if names is None else self._describe_named(names)
        ours = {each.name: each for each in found if self._discovery.admits(each.name, each.tag_values)}
        groups = self._reader.read([ours[name] for name in sorted(ours)])
        if names is None:
            self._warn_of_missing(ours)
            self._update_prices([group for group, _ in groups])
        return [self._finish(group, machines) for group, machines in groups]

    def launch(self, group: str, count: int, token: str) -> Launched:
        reply = self._api.send(
            "autoscaling:LaunchInstances", AutoScalingGroupName=group, RequestedCapacity=count, ClientToken=token
        )
        instances = [
            (instance_id, batch.get("InstanceType", ""))
            for batch in reply.get("Instances", ())
            for instance_id in batch.get("InstanceIds", ())
        ]
        if len(instances) >= count:  # Any errors are of types that AWS tried before it found one.
            return Launched(instances=instances)
        error = (reply.get("Errors") or [{}])[0]
        if not instances and error.get("ErrorCode") == "UnauthorizedOperation":  # EC2 refused the fleet behind it.
            raise Denied(f"autoscaling:LaunchInstances needs more rights (AWS says: {error.get('ErrorMessage')})")
        return Launched(
            instances=instances,
            error_code=error.get("ErrorCode") or UNKNOWN_CODE,
            error_message=error.get("ErrorMessage") or f"AWS launched {len(instances)} of {count} instances",
        )

    def set_desired(self, group: str, desired: int) -> None:
        self._api.send(
            "autoscaling:SetDesiredCapacity", AutoScalingGroupName=group, DesiredCapacity=desired, HonorCooldown=False
        )

    def terminate(self, instance_id: str, *, decrement: bool) -> None:
        self._api.send(
            "autoscaling:TerminateInstanceInAutoScalingGroup",
            InstanceId=instance_id,
            ShouldDecrementDesiredCapacity=decrement,
        )

    def protect(self, group: str, instance_ids: Sequence[str], *, protected: bool) -> None:
        for batch in batches(instance_ids, _PROTECTIONS_PER_CALL):
            self._api.send(
                "autoscaling:SetInstanceProtection",
                AutoScalingGroupName=group,
                InstanceIds=batch,
                ProtectedFromScaleIn=protected,
            )

    def let_go(self, group: str, instance_id: str) -> None:
        self._api.send(
            "autoscaling:CompleteLifecycleAction",
            AutoScalingGroupName=group,
            InstanceId=instance_id,
            LifecycleHookName=HOOK_NAME,
            LifecycleActionResult="CONTINUE",
        )

    def report(self, group: str, report: Report) -> None:
        set_tags(self._api, group, {REPORT_TAG: str(report)})

    def launch_failure(self, group: str, since: float) -> LaunchFailure | None:
        return latest_failure(self._api, group, since)

    def _describe_all(self) -> Iterator[Description]:
        filters = [
            {"Name": f"tag:{key}", "Values": [value]} if value else {"Name": "tag-key", "Values": [key]}
            for key, value in self._discovery.tags.items()
        ]
        return chain(self._describe(Filters=filters) if filters else (), self._describe_named(self._discovery.named))

    def _describe_named(self, names: Collection[str]) -> Iterator[Description]:
        for batch in batches(sorted(names), _GROUPS_PER_CALL):
            yield from self._describe(AutoScalingGroupNames=batch)

    def _describe(self, **which: Any) -> Iterator[Description]:
        action = "autoscaling:DescribeAutoScalingGroups"
        return self._api.read_all(action, "AutoScalingGroups", MaxRecords=_GROUPS_PER_CALL, **which)

    def _warn_of_missing(self, found: Collection[str]) -> None:
        for name in self._discovery.named:
            if name not in found:
                self._reader.warn_once(f"--nodes names {name}, but {self._api.region} has no such group")
        if self._discovery.tags and not found:
            tags = ",".join(f"{key}={value}" if value else key for key, value in self._discovery.tags.items())
            self._reader.warn_once(f"No group in {self._api.region} has the tags {tags}")

    def _update_prices(self, groups: Sequence[Group]) -> None:
        """New prices are taken up only when every group is read, so that old and new are never compared."""
        self._price_list = self._prices.latest
        self._prices.follow(
            types={name for group in groups for name in group.instance_types},
            spot_types={name for group in groups if group.market == "spot" for name in group.instance_types},
        )

    def _finish(self, group: Group, machines: Sequence[Machine]) -> Group:
        least, most = self._discovery.bounds(group.name, group.min_size, group.max_size)
        usd_per_hour = self._price_list.usd_per_hour(machines, group.market, group.zones)
        return structs.replace(group, min_size=least, max_size=most, usd_per_hour=usd_per_hour)
