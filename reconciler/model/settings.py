"""What the command line can set. The defaults are Cluster Autoscaler's, but for the expander."""

from typing import Literal

from msgspec import Struct

from reconciler.model.groups import Allowance

Expander = Literal["price", "priority", "least-waste", "most-pods", "least-nodes", "random"]


class Usual(int):
    """A default that can be told from the same number given by the user."""


class Settings(Struct, frozen=True, kw_only=True):
    scan_interval_seconds: float = 10
    status_format: Literal["yaml", "text"] = "yaml"
    write_status: bool = True

    expanders: tuple[Expander, ...] = ("price",)
    new_pod_delay_seconds: float = 0
    expendable_below_priority: int = -10
    schedulers: tuple[str, ...] = ("default-scheduler",)
    provision_seconds: float = 900
    enforce_group_min_size: bool = False
    steer: bool = True
    look_ahead: bool = True
    max_look_ahead_nodes: int = 50
    startup_taints: tuple[str, ...] = ()
    startup_taint_prefixes: tuple[str, ...] = ()
    status_taints: tuple[str, ...] = ()

    max_nodes_total: int = 0  # Zero means no limit.
    max_nodes_per_scale_up: int = 1000
    max_unjoined_nodes: int = 1000
    cores_total: tuple[int, int] = (0, 320_000)
    memory_total_gib: tuple[int, int] = (0, 6_400_000)
    gpu_totals: tuple[tuple[str, int, int], ...] = ()  # A type, and the fewest and most of it.

    scale_down: bool = True
    utilization_threshold: float = 0.5
    gpu_utilization_threshold: float = 0.5
    ignore_daemon_utilization: bool = False
    unneeded_seconds: float = 600
    remove_unready: bool = True
    unready_seconds: float = 1200
    delay_after_add_seconds: float = 600
    delay_after_delete_seconds: float = 0
    delay_after_failure_seconds: float = 180
    consolidate: bool = False
    disruption_budget: Allowance = Allowance(20, percent=True)

    keep_local_storage: bool = True
    keep_system_pods: bool = True
    keep_custom_controller_pods: bool = True

    max_grace_seconds: int = 600
    eviction_seconds: float = 120
    max_removals: int = Usual(10)
    max_drains: int = Usual(1)
    delay_after_taint_seconds: float = 5
    cordon: bool = True
    evict_daemons_from_empty: bool = False
    evict_daemons_from_occupied: bool = True

    vertical: bool = True
    vertical_interval_seconds: float = 60
    vertical_evictions_per_minute: int = 10

    ok_unready_count: int = 3
    max_unready_percent: float = 45
    first_backoff_seconds: float = 300
    max_backoff_seconds: float = 1800
    backoff_reset_seconds: float = 10_800
