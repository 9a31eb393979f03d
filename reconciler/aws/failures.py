"""Failed launches, which Auto Scaling reports as activities with a message and no error code."""

from datetime import UTC, datetime

from reconciler.aws.api import Api
from reconciler.model.groups import LaunchFailure

UNKNOWN_CODE = "LaunchFailed"

# Each code is also recognised by its own name. The first match wins.
_FRAGMENTS = {
    "MaxSpotInstanceCountExceeded": ("max spot instance count",),
    "VcpuLimitExceeded": ("vcpu limit",),
    "InstanceLimitExceeded": ("instance limit",),
    "InsufficientFreeAddressesInSubnet": ("free addresses",),
    "UnfulfillableCapacity": ("unable to fulfill capacity",),
    "SpotMaxPriceTooLow": ("lower than the minimum required spot",),
    "InsufficientInstanceCapacity": ("do not have sufficient", "no spot capacity available", "insufficient capacity"),
    "Unsupported": ("not supported in your requested availability zone",),
}
_CLOCK_SLACK_SECONDS = 60
_PAGE_SIZE = 20  # Newest come first, and the first launch among them is all that is read.


def classify(message: str) -> str:
    text = message.lower()
    matches = (code for code, known in _FRAGMENTS.items() if any(part in text for part in (code.lower(), *known)))
    return next(matches, UNKNOWN_CODE)


def latest_failure(api: Api, group: str, since: float) -> LaunchFailure | None:
    earliest = datetime.fromtimestamp(max(since - _CLOCK_SLACK_SECONDS, 0), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    activities = api.read_all(
        "autoscaling:DescribeScalingActivities",
        "Activities",
        AutoScalingGroupName=group,
        Filters=[{"Name": "StartTimeLowerBound", "Values": [earliest]}],
        MaxRecords=_PAGE_SIZE,
    )
    for activity in activities:
        began_at = activity["StartTime"].timestamp()
        if began_at <= since:
            break
        if activity.get("Description", "").startswith("Launching"):
            if activity["StatusCode"] not in ("Failed", "Cancelled"):
                break
            message = activity.get("StatusMessage") or activity["Description"]
            return LaunchFailure(key=group, at=began_at, code=classify(message), message=message)
    return None
