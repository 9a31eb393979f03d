"""How the components and the reconciler agree on deleting a group, and on AWS's notices.

To delete a group, its guard sets RETIRING_TAG and lowers the group's MinSize to 0. While the tag is there the leader
keeps a Report in REPORT_TAG. The guard waits for the group to be empty, and gives up when the report stops changing
(the reconciler is down) or has named an obstacle for too long. It then removes both tags, and the nodes serve again.
"""

import re
from typing import Literal

from msgspec import Struct

RETIRING_TAG = "tidepool.io/retiring"
Retirement = Literal["drain", "force", "detach"]
"""`drain` makes room first and waits for what blocks. `force` evicts at once whatever disruption budgets allow.
`detach` returns the nodes to service and leaves them alone, for the guard to take out of the group."""

REPORT_TAG = "tidepool.io/retirement-report"
REPORT_SECONDS = 30  # The longest between two reports. One whose substance has changed comes sooner.
SILENCE_SECONDS = 120  # Long enough for a standby to take over, and for reads of tags to catch up.

HOOK_NAME = "tidepool-drain"  # On autoscaling:EC2_INSTANCE_TERMINATING, with the default result CONTINUE.
HOOK_SECONDS = 900  # Its heartbeat timeout. The reconciler sends no heartbeats.

QUEUE_FLAG = "--interruption-queue"  # Takes the queue's name or URL.
# A message stays on the queue for a few deliveries. By then the planner's memory of it has been saved.
DELIVERIES = 4
REDELIVERY_SECONDS = 10
EVENT_TYPES = {
    "aws.ec2": (
        "EC2 Spot Instance Interruption Warning",
        "EC2 Instance Rebalance Recommendation",
        "EC2 Instance State-change Notification",
    ),
    "aws.health": ("AWS Health Event",),
    "aws.autoscaling": ("EC2 Instance-terminate Lifecycle Action",),
}
"""What EventBridge is to send to the queue: each source's detail types."""

_MOST_IN_A_TAG = 256
_NOT_PORTABLE = re.compile(r"[^A-Za-z0-9 _.:/=+@-]")


class Report(Struct, frozen=True, kw_only=True):
    at: int  # By the reconciler's clock: compare it with the last report's, never with another clock.
    nodes: int  # Yet to go. Under `detach`, yet to be returned to service.
    pods: int  # Yet to leave those nodes. The drain is moving while this falls.
    obstacle: str = ""  # Empty while the reconciler waits only for what passes by itself, such as a node's boot.

    def __str__(self) -> str:
        return _NOT_PORTABLE.sub("", f"{self.at} {self.nodes} {self.pods} {self.obstacle}")[:_MOST_IN_A_TAG].rstrip()


def parse_report(text: str) -> Report | None:
    match = re.fullmatch(r"([0-9]+) ([0-9]+) ([0-9]+) ?(.*)", text)
    return match and Report(at=int(match[1]), nodes=int(match[2]), pods=int(match[3]), obstacle=match[4])


class Notice(Struct, frozen=True, kw_only=True):
    """What AWS has said about an instance, which may be anybody's."""

    key: str  # Tells it from other notices.
    instance_id: str
    kind: Literal["warning", "advice", "maintenance", "ending"]  # The first two are of spot capacity.
    due_at: float = 0.0  # When maintenance begins. Zero if AWS did not say.
