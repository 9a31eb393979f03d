"""Auto Scaling groups, and what their tags say about the pool that they belong to."""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from reconciler.model.horizontal import Headroom
from reconciler.model.lifecycle import Retirement
from reconciler.model.nodes import Taint

MANAGED_LABEL = "eks.amazonaws.com/nodegroup"  # Also the key of the taint with which EKS closes a node.

Market = Literal["on-demand", "spot"]
TypeOrder = Literal["cheapest", "listed"]
RetryPolicy = Literal["immediate", "incremental"]


class Allowance(Struct, frozen=True):
    """A number of nodes, or a percentage of them."""

    amount: int
    percent: bool = False

    def of(self, nodes: int) -> int:
        return -(-self.amount * nodes // 100) if self.percent else self.amount

    def __str__(self) -> str:
        return f"{self.amount}%" if self.percent else str(self.amount)


class Policy(Struct, frozen=True, kw_only=True):
    """A group's own settings. `None` defers to the command line."""

    pool: str  # A group that was adopted is a pool by itself.
    declared: bool = False  # Made by Tidepool's components, not adopted.
    pool_min_nodes: int = 0
    pool_max_nodes: int | None = None
    autoscaling: bool = True
    pool_size: int | None = None  # Set by hand. It counts only while autoscaling is off.
    rollout: bool | None = None  # Whether outdated nodes are replaced. By default, only if it is declared.
    retiring: Retirement | None = None
    type_order: TypeOrder = "cheapest"
    type_rank: int = 0  # Where its first instance type stands in the pool's list.
    retry: RetryPolicy = "incremental"
    utilization_threshold: float | None = None
    gpu_utilization_threshold: float | None = None
    unneeded_seconds: float | None = None
    unready_seconds: float | None = None
    ignore_daemon_utilization: bool | None = None
    consolidate: bool | None = None
    disruption_budget: Allowance | None = None
    headroom: Headroom | None = None


class NodeTemplate(Struct, frozen=True, kw_only=True):
    """The node that a launch is expected to give, before DaemonSets."""

    labels: Mapping[str, str]
    taints: tuple[Taint, ...] = ()
    allocatable: Mapping[str, int]
    attach_limits: Mapping[str, int] = {}  # Volumes, by CSI driver.


class Instance(Struct, frozen=True, kw_only=True):
    id: str
    instance_type: str
    state: Literal["live", "leaving", "aside"] = "live"  # Aside: in standby, quarantined or warm.
    protected: bool = False  # From scale-in.
    outdated: bool = False  # Launched from another template version, or of a type no longer listed.
    held: bool = False  # It is leaving, and waits at a termination hook.


class Group(Struct, frozen=True, kw_only=True):
    name: str
    zones: tuple[str, ...]
    instance_types: tuple[str, ...]
    market: Market = "on-demand"
    min_size: int = 0
    max_size: int
    desired: int = 0
    instances: tuple[Instance, ...] = ()
    policy: Policy
    template: NodeTemplate  # With several types, what the least of them offers. With several zones, the first's.
    template_version: str = ""  # Changes whenever a launch would give a different node.
    cores: int  # Of one instance, as advertised; so is its memory.
    memory_bytes: int
    usd_per_hour: float
    launches_synchronously: bool = True  # Whether its settings allow LaunchInstances.
    unusable: str = ""  # Why it must be left alone, such as a template that cannot be read.

    @property
    def key(self) -> str:
        return self.name

    @property
    def rolls(self) -> bool:
        """Whether we replace its outdated nodes. EKS does that itself for a managed node group."""
        wanted = self.policy.declared if self.policy.rollout is None else self.policy.rollout
        return wanted and not self.policy.retiring and MANAGED_LABEL not in self.template.labels

    @property
    def live(self) -> list[Instance]:
        return [instance for instance in self.instances if instance.state == "live"]


class LaunchFailure(Struct, frozen=True, kw_only=True):
    """The latest launch that a group could not fill."""

    key: str  # The group's name.
    at: float
    code: str  # EC2's, such as InsufficientInstanceCapacity.
    message: str
