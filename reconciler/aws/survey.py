"""What the read-only commands ask of AWS besides the groups, with the credentials of whoever runs them."""

from collections.abc import Collection, Mapping
from itertools import islice

from reconciler.aws.cloud import AwsCloud
from reconciler.model.audit import Activity, Rival
from reconciler.model.permissions import GROUP_ACTIONS, READ_ACTIONS
from reconciler.model.tags import cluster_tag

_PRICE_WAIT_SECONDS = 15
_MOST_ACTIVITIES_READ = 300  # They come for the whole account, newest first.


class AwsSurvey(AwsCloud):
    def await_prices(self) -> bool:
        """Whether the next read of the groups will have live prices."""
        return self._prices.asked.wait(_PRICE_WAIT_SECONDS) and bool(self._prices.latest.on_demand)

    def activities(self, groups: Collection[str], most: int) -> list[Activity]:
        rows = self._api.read_all("autoscaling:DescribeScalingActivities", "Activities", MaxRecords=100)
        ours = (row for row in islice(rows, _MOST_ACTIVITIES_READ) if row["AutoScalingGroupName"] in groups)
        return [
            Activity(
                group=row["AutoScalingGroupName"],
                at=row["StartTime"].timestamp(),
                status=row["StatusCode"],
                description=row.get("Description", ""),
                message=row.get("StatusMessage", ""),
            )
            for row in islice(ours, most)
        ]

    def policies(self, groups: Collection[str]) -> list[Rival]:
        return [
            Rival(group=row["AutoScalingGroupName"], kind="scaling policy", name=row["PolicyName"])
            for row in self._api.read_all("autoscaling:DescribePolicies", "ScalingPolicies")
            if row["AutoScalingGroupName"] in groups and row.get("Enabled", True)
            if row.get("PredictiveScalingConfiguration", {}).get("Mode") != "ForecastOnly"
        ]

    def schedules(self, groups: Collection[str]) -> list[Rival]:
        """One that only moves the minimum is a way to warm a group up, and removes no node."""
        return [
            Rival(group=row["AutoScalingGroupName"], kind="scheduled action", name=row["ScheduledActionName"])
            for row in self._api.read_all("autoscaling:DescribeScheduledActions", "ScheduledUpdateGroupActions")
            if row["AutoScalingGroupName"] in groups and ("DesiredCapacity" in row or "MaxSize" in row)
        ]

    def pod_identity_role(self, group: str, namespace: str, account: str) -> str:
        """The role that EKS gives a ServiceAccount in the group's cluster, or an empty string."""
        for cluster in _clusters(self._tags_of(group)):
            where = {"clusterName": cluster, "namespace": namespace, "serviceAccount": account}
            for found in self._api.read("eks:ListPodIdentityAssociations", **where)["associations"]:
                which = {"clusterName": cluster, "associationId": found["associationId"]}
                return str(self._api.read("eks:DescribePodIdentityAssociation", **which)["association"]["roleArn"])
        return ""

    def denied_actions(self, role_arn: str, group: str) -> list[str]:
        """By IAM's simulator, for a group with this one's tags. It has no verdict where it lacks a condition's key."""
        context = [
            {"ContextKeyName": f"{service}:ResourceTag/{key}", "ContextKeyValues": [value], "ContextKeyType": "string"}
            for key, value in self._tags_of(group).items()
            for service in ("aws", "autoscaling")
            if "cluster" in key
        ]
        reply = self._api.read(
            "iam:SimulatePrincipalPolicy",
            PolicySourceArn=role_arn,
            ActionNames=[*READ_ACTIONS, *GROUP_ACTIONS],
            ContextEntries=context,
        )
        return [
            result["EvalActionName"]
            for result in reply["EvaluationResults"]
            if result["EvalDecision"] != "allowed" and not result.get("MissingContextValues")
        ]

    def _tags_of(self, group: str) -> dict[str, str]:
        return next((each.tag_values for each in self._describe_named([group])), {})


def _clusters(tags: Mapping[str, str]) -> list[str]:
    prefixes = (cluster_tag(""), "kubernetes.io/cluster/")
    owners = (key for key, value in tags.items() if key.startswith(prefixes) and value == "owned")
    return sorted({key.rpartition("/")[2] for key in owners})
