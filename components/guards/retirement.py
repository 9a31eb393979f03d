"""Empties groups before they are deleted: the guards' side of `reconciler.model.lifecycle`."""

import sys
import time
from collections.abc import Iterable, Sequence

from msgspec import Struct

from components.guards.access import Account, DeleteRefused, Description, tags_of
from components.guards.patience import Patience
from reconciler.model.lifecycle import REPORT_TAG, RETIRING_TAG, Report, Retirement, parse_report

FORCE_VARIABLE = "TIDEPOOL_FORCE_DELETE"  # Not a setting, since the pool may be gone from the stack file.
FORCE_SECONDS = 120  # What pods get to leave in good order.
POLL_SECONDS = 3

_DETACH_BATCH = 20
_GONE = ("Terminating", "Terminating:Proceed", "Terminated", "Detached")  # One at the hook may still have pods.


class GuardedGroup(Struct, frozen=True, kw_only=True, rename="camel"):
    arn: str  # A later group of the same name has another.
    min_size: int
    max_size: int

    @property
    def name(self) -> str:
        return self.arn.partition("autoScalingGroupName/")[2]


class Groups:
    """Groups of one pool that go, or stay, together."""

    def __init__(self, account: Account, pool: str, groups: Iterable[GuardedGroup]) -> None:
        self._account, self._client, self._pool = account, account.autoscaling, pool
        self._declared = {group.arn: group for group in groups}
        self._said = ""

    def retire(self, how: Retirement, blocked_seconds: float) -> None:
        """Leave every group empty and unable to launch, or put them all back in service and raise."""
        groups = [group for group in self._describe() if not _is_retired(group, how)]
        try:
            for group in groups:
                self._close(group, how)
            if groups:
                self._wait(how, blocked_seconds, {_name(group): _report(group) for group in groups})
        except Exception:
            self.reopen()
            raise

    def reopen(self) -> None:
        for group in self._describe():
            declared = self._declared[group["AutoScalingGroupARN"]]
            self._resize(group, MinSize=declared.min_size, MaxSize=declared.max_size)
            if keys := sorted({RETIRING_TAG, REPORT_TAG} & tags_of(group).keys()):
                self._client.delete_tags(Tags=[_tag(group, key) for key in keys])

    def _close(self, group: Description, how: Retirement) -> None:
        self._client.create_or_update_tags(
            Tags=[_tag(group, RETIRING_TAG) | {"Value": how, "PropagateAtLaunch": False}]
        )
        self._resize(group, MinSize=0)

    def _wait(self, how: Retirement, blocked_seconds: float, earlier: dict[str, Report | None]) -> None:
        """`earlier` are the reports that an earlier attempt left behind."""
        began = time.monotonic()
        patience = Patience(blocked_seconds, began)
        while groups := [group for group in self._describe() if not _is_retired(group, how)]:
            now, reports = time.monotonic(), []
            for group in groups:
                report = _report(group)
                if not _instances(group) or (how == "force" and now - began >= FORCE_SECONDS):
                    # So that a reconciler that has yet to see the tag cannot launch into it.
                    self._resize(group, MinSize=0, MaxSize=0, DesiredCapacity=0)
                elif report and report != earlier.get(_name(group)):
                    reports.append(report)
                    if how == "detach" and not report.nodes:
                        self._detach(group)
            nodes = sum(len(_instances(group)) for group in groups)
            if nodes and how != "force" and (reason := patience.why_give_up(nodes, reports, now)):
                raise DeleteRefused(self._refusal(reason, groups))
            self._say(nodes, reports)
            time.sleep(POLL_SECONDS)

    def _detach(self, group: Description) -> None:
        ids = [each["InstanceId"] for each in group["Instances"] if each["LifecycleState"] in ("InService", "Standby")]
        for start in range(0, len(ids), _DETACH_BATCH):
            self._client.detach_instances(
                AutoScalingGroupName=_name(group),
                InstanceIds=ids[start : start + _DETACH_BATCH],
                ShouldDecrementDesiredCapacity=True,
            )

    def _describe(self) -> list[Description]:
        """Those that still exist. By name, since one that has lost its tags may still have nodes."""
        groups = self._account.groups_named([group.name for group in self._declared.values()])
        return [group for group in groups if group["AutoScalingGroupARN"] in self._declared and "Status" not in group]

    def _resize(self, group: Description, **sizes: int) -> None:
        if any(group[key] != size for key, size in sizes.items()):
            self._client.update_auto_scaling_group(AutoScalingGroupName=_name(group), **sizes)

    def _refusal(self, reason: str, groups: Sequence[Description]) -> str:
        names = ", ".join(_name(group) for group in groups if _instances(group))
        return (
            f"cannot delete {names}: {reason}. The nodes that are left stay in service. Put that right and try again, "
            f"or set {FORCE_VARIABLE}={self._pool} to terminate them with their pods."
        )

    def _say(self, nodes: int, reports: Sequence[Report]) -> None:
        """The engine shows what a provider writes here."""
        obstacle = next((f" ({report.obstacle})" for report in reports if report.obstacle), "")
        if nodes and (line := f"Pool {self._pool}: {nodes} of its nodes yet to go{obstacle}") != self._said:
            self._said = line
            sys.stderr.write(f"{line}\n")


def _is_retired(group: Description, how: Retirement) -> bool:
    return not group["MaxSize"] and (how == "force" or not _instances(group))


def _instances(group: Description) -> list[Description]:
    return [instance for instance in group["Instances"] if instance["LifecycleState"] not in _GONE]


def _report(group: Description) -> Report | None:
    return parse_report(tags_of(group).get(REPORT_TAG, ""))


def _name(group: Description) -> str:
    return str(group["AutoScalingGroupName"])


def _tag(group: Description, key: str) -> dict[str, object]:
    return {"ResourceType": "auto-scaling-group", "ResourceId": _name(group), "Key": key}
