"""Auto Scaling groups that behave as AWS's do where moto's don't: they launch later, page, and fail.

It follows AWS's documentation, not observation. It assumes that LaunchInstances raises desired capacity,
and that terminating a terminating instance decrements it again.
"""
# ruff: noqa: N803  Arguments are named as AWS names them.

import json
import math
import threading
import time
import uuid
from collections import Counter
from datetime import UTC, datetime

from botocore import xform_name

from tests.support.aws.groups import REGION, ZONES, Group, Instance
from tests.support.aws.machines import INSTANCE_TYPES, SPOT_SHARE_OF_PRICE, USD_PER_HOUR
from tests.support.aws.wire import AwsError

__all__ = ["REGION", "ZONES", "Cloud", "Group", "Instance"]


def page(items, key, size, token):
    start = int(token or 0)
    more = {"NextToken": str(start + size)} if start + size < len(items) else {}
    return {key: items[start : start + size]} | more


def require(holds, otherwise):
    if not holds:
        raise AwsError("ValidationError", otherwise)


def passes(group, name, values):
    found = {"tag-key": list(group.tags), "tag-value": list(group.tags.values())}
    return any(value in values for value in found.get(name, [group.tags.get(name.removeprefix("tag:"))]))


def no_capacity(group):
    return (
        f"We currently do not have sufficient {group.instance_type} capacity in the Availability Zone "
        f"you requested ({group.zone}). Launching EC2 instance failed."
    )


class Cloud:
    """Methods named after an AWS operation are served as that operation."""

    def __init__(self):
        self.groups = {}
        self.node_groups = {}  # EKS's descriptions of managed node groups, by name.
        self.instance_types = dict(INSTANCE_TYPES)
        self.usd_per_hour = dict(USD_PER_HOUR)
        self.lock = threading.RLock()
        self.calls = Counter()
        self.grown_at = []
        self.throttled_until = 0.0
        self.denied = set()
        self.replies_to_lose = Counter()
        self._launches_by_token = {}

    def perform(self, action, arguments):
        with self.lock:
            self.calls[action] += 1
            if time.time() < self.throttled_until:
                raise AwsError("Throttling", "Rate exceeded")
            if action in self.denied:
                raise AwsError("AccessDenied", "User is not authorized to perform this operation", 403)
            if not hasattr(self, xform_name(action)):
                raise AwsError("InvalidAction", f"the stand-in does not serve {action}")
            result = getattr(self, xform_name(action))(**arguments)
            if self.replies_to_lose[action]:
                self.replies_to_lose[action] -= 1
                raise AwsError("InternalFailure", "the call took effect, but its reply was lost", 500)
            return result

    def converge(self):
        """Move every group toward its desired capacity. A surplus goes oldest first, with no drain."""
        with self.lock:
            for group in self.groups.values():
                group.instances = [
                    i for i in group.instances if i.held or time.time() - (i.terminating_since or math.inf) < 10
                ]
                missing = group.desired - len(group.live)
                if missing > 0 and not group.sold_out:
                    self._launch(group, missing)
                elif missing > 0 and time.time() - group.failed_at > 5:
                    group.failed_at = time.time()
                    self._record(group, "Launching a new EC2 instance.", "Failed", no_capacity(group))
                for instance in [i for i in group.live if not i.protected][: max(-missing, 0)]:
                    instance.terminating_since = time.time()

    # Auto Scaling

    def describe_auto_scaling_groups(self, AutoScalingGroupNames=(), Filters=(), MaxRecords=50, NextToken=None, **_):
        require(len(AutoScalingGroupNames) <= MaxRecords <= 100, "at most MaxRecords names, and 100 groups, a call")
        chosen = [
            group.describe()
            for group in self.groups.values()
            if (not AutoScalingGroupNames or group.name in AutoScalingGroupNames)
            and all(passes(group, rule["Name"], rule.get("Values", [""])) for rule in Filters)
        ]
        return page(chosen, "AutoScalingGroups", MaxRecords, NextToken)

    def describe_auto_scaling_instances(self, InstanceIds=(), MaxRecords=50, NextToken=None):
        rows = [
            row | {"AutoScalingGroupName": group.name}
            for group in self.groups.values()
            for row in group.describe()["Instances"]
            if not InstanceIds or row["InstanceId"] in InstanceIds
        ]
        return page(rows, "AutoScalingInstances", MaxRecords, NextToken)

    def describe_scaling_activities(self, AutoScalingGroupName=None, MaxRecords=100, NextToken=None, **_):
        groups = [self._group(AutoScalingGroupName)] if AutoScalingGroupName else self.groups.values()
        rows = sorted((a for group in groups for a in group.activities), key=lambda a: a["StartTime"], reverse=True)
        return page(rows, "Activities", MaxRecords, NextToken)

    def describe_launch_configurations(self, LaunchConfigurationNames, **_):
        groups = [self._group(name.rpartition("@")[0]) for name in LaunchConfigurationNames]
        rows = [
            group.source(group.template_version)
            | {"InstanceType": group.instance_type}
            | ({"SpotPrice": "1"} if group.spot else {})
            | group.template_data
            for group in groups
            if group.template_data is not None
        ]
        return {"LaunchConfigurations": rows}

    def describe_policies(self, **_):
        rows = [row | {"AutoScalingGroupName": name} for name, group in self.groups.items() for row in group.policies]
        return {"ScalingPolicies": rows}

    def describe_scheduled_actions(self, **_):
        rows = [row | {"AutoScalingGroupName": name} for name, group in self.groups.items() for row in group.schedules]
        return {"ScheduledUpdateGroupActions": rows}

    def describe_instance_refreshes(self, **_):
        return {"InstanceRefreshes": []}

    def describe_lifecycle_hooks(self, **_):
        return {"LifecycleHooks": []}

    def set_desired_capacity(self, AutoScalingGroupName, DesiredCapacity, **_):
        group = self._group(AutoScalingGroupName)
        if group.restocks_on_withdrawal and DesiredCapacity < group.desired:
            self._launch(group, group.desired - len(group.live))
        self._resize(group, DesiredCapacity)
        return {}

    def launch_instances(self, AutoScalingGroupName, RequestedCapacity, ClientToken, **_):
        if ClientToken not in self._launches_by_token:
            group = self._group(AutoScalingGroupName)
            require(RequestedCapacity <= 100, "at most 100 instances a launch")
            require(len(ClientToken) <= 64, "a token has at most 64 characters")
            require(len(group.describe()["AvailabilityZones"]) == 1, "a group of several zones needs one named")
            where = {"InstanceType": group.instance_type, "AvailabilityZone": group.zone}
            if group.sold_out:
                error = {"ErrorCode": "InsufficientInstanceCapacity", "ErrorMessage": no_capacity(group)}
                result = {"Instances": [], "Errors": [where | error]}
            else:
                self._resize(group, group.desired + RequestedCapacity)
                result = {"Instances": [where | {"InstanceIds": self._launch(group, RequestedCapacity)}], "Errors": []}
            echo = {"AutoScalingGroupName": group.name, "ClientToken": ClientToken}
            self._launches_by_token[ClientToken] = result | echo
        return self._launches_by_token[ClientToken]

    def terminate_instance_in_auto_scaling_group(
        self, ShouldDecrementDesiredCapacity, InstanceId=None, InstanceIds=(), **_
    ):
        activities = []
        for group, instance in [self._instance(one) for one in InstanceIds or [InstanceId]]:
            if ShouldDecrementDesiredCapacity:
                self._resize(group, group.desired - 1)
            instance.held |= bool(group.hook) and not instance.terminating_since
            instance.terminating_since = instance.terminating_since or time.time()
            activities.append(self._record(group, f"Terminating EC2 instance: {instance.id}", "InProgress"))
        return {"Activities": activities} if InstanceIds else {"Activity": activities[0]}

    def set_instance_protection(self, InstanceIds, ProtectedFromScaleIn, **_):
        require(len(InstanceIds) <= 50, "at most 50 instances a call")
        for one in InstanceIds:
            self._instance(one)[1].protected = ProtectedFromScaleIn
        return {}

    def complete_lifecycle_action(self, InstanceId, LifecycleHookName, **_):
        group, instance = self._instance(InstanceId)
        require(instance.held and LifecycleHookName == group.hook, f"No active Lifecycle Action found for {InstanceId}")
        instance.held, instance.terminating_since = False, time.time()
        return {}

    def create_or_update_tags(self, Tags):
        for tag in Tags:
            self._group(tag["ResourceId"]).tags[tag["Key"]] = tag.get("Value", "")
        return {}

    def delete_tags(self, Tags):
        for tag in Tags:
            self._group(tag["ResourceId"]).tags.pop(tag["Key"], None)
        return {}

    # EC2, EKS and prices

    def describe_launch_template_versions(self, LaunchTemplateName=None, LaunchTemplateId="", **_):
        group = self._group(LaunchTemplateName or LaunchTemplateId.removeprefix("lt-"))
        if group.template_data is None:
            raise AwsError("InvalidLaunchTemplateId.NotFound", "The specified launch template does not exist.")
        data = {"InstanceType": group.instance_type, "ImageId": "ami-0123456789abcdef0"}
        data |= {"InstanceMarketOptions": {"MarketType": "spot"}} if group.spot and not group.overrides else {}
        version = {"VersionNumber": group.template_version, "LaunchTemplateData": data | group.template_data}
        return {"LaunchTemplateVersions": [group.source(group.template_version)["LaunchTemplate"] | version]}

    def describe_instance_types(self, InstanceTypes=(), MaxResults=100, NextToken=None, **_):
        if unknown := set(InstanceTypes) - self.instance_types.keys():
            raise AwsError("InvalidInstanceType", f"The following supplied instance types do not exist: {unknown}")
        rows = [self.instance_types[name] for name in InstanceTypes or self.instance_types]
        return page(rows, "InstanceTypes", MaxResults, NextToken)

    def describe_instances(self, InstanceIds=(), Filters=(), **_):
        wanted = set(InstanceIds).union(*(rule["Values"] for rule in Filters if rule["Name"] == "instance-id"))
        rows = [
            {
                "InstanceId": instance.id,
                "InstanceType": instance.instance_type,
                "LaunchTime": datetime.fromtimestamp(instance.launched_at, UTC),
                "Placement": {"AvailabilityZone": group.zone},
                "State": {"Code": 16, "Name": "running"},
                "Tags": [{"Key": "aws:autoscaling:groupName", "Value": group.name}],
            }
            | ({"InstanceLifecycle": "spot"} if group.spot else {})
            for group in self.groups.values()
            for instance in group.live
            if not wanted or instance.id in wanted
        ]
        return {"Reservations": [{"Instances": [row]} for row in rows]}

    def describe_nodegroup(self, clusterName, nodegroupName):
        if nodegroupName not in self.node_groups:
            raise AwsError("ResourceNotFoundException", f"No node group found for name: {nodegroupName}.", 404)
        return {"nodegroup": {"clusterName": clusterName} | self.node_groups[nodegroupName]}

    def describe_spot_price_history(self, InstanceTypes=(), **_):
        rows = [
            {
                "InstanceType": name,
                "AvailabilityZone": zone,
                "ProductDescription": "Linux/UNIX",
                "SpotPrice": f"{self.usd_per_hour[name] * SPOT_SHARE_OF_PRICE:.6f}",
                "Timestamp": datetime.now(UTC),
            }
            for name in InstanceTypes or {group.instance_type for group in self.groups.values()}
            for zone in ZONES
            if name in self.usd_per_hour
        ]
        return {"SpotPriceHistory": rows}

    def get_products(self, Filters=(), MaxResults=100, NextToken=None, **_):
        named = [name for rule in Filters if rule["Field"] == "instanceType" for name in rule["Value"].split(",")]

        def product(name):
            price = {"unit": "Hrs", "pricePerUnit": {"USD": f"{self.usd_per_hour[name]:.10f}"}}
            terms = {"OnDemand": {f"{name}.term": {"priceDimensions": {f"{name}.rate": price}}}}
            return json.dumps({"product": {"sku": name, "attributes": {"instanceType": name}}, "terms": terms})

        rows = [product(name) for name in named or self.usd_per_hour if name in self.usd_per_hour]
        return page(rows, "PriceList", MaxResults, NextToken)

    def _group(self, name):
        require(name in self.groups, f"AutoScalingGroup name not found - {name}")
        return self.groups[name]

    def _instance(self, instance_id):
        found = [(group, one) for group in self.groups.values() for one in group.instances if one.id == instance_id]
        require(found, f"Instance Id not found - No managed instance found for instance ID: {instance_id}")
        return found[0]

    def _resize(self, group, desired):
        low, high = group.min_size, group.max_size
        require(low <= desired <= high, f"{desired} is outside the group's {low}..{high}")
        if desired > group.desired:
            self.grown_at.append(time.time())
        group.desired = desired

    def _launch(self, group, count):
        ids = [f"i-{uuid.uuid4().hex[:17]}" for _ in range(count)]
        for one in ids:
            group.instances.append(
                Instance(one, time.time(), group.instance_type, group.template_version, group.protects_new_instances)
            )
            self._record(group, f"Launching a new EC2 instance: {one}", "Successful")
        return ids

    def _record(self, group, description, status, message=""):
        activity = {
            "ActivityId": str(uuid.uuid4()),
            "AutoScalingGroupName": group.name,
            "Description": description,
            "Cause": "A change of desired capacity.",
            "StartTime": datetime.now(UTC),
            "StatusCode": status,
        } | ({"StatusMessage": message} if message else {})
        group.activities.append(activity)
        return activity
