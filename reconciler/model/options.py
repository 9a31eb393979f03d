"""What the command line says about the process itself, as opposed to its decisions."""

from typing import Literal

from msgspec import Struct


class Options(Struct, frozen=True, kw_only=True):
    cloud_provider: Literal["aws"] = "aws"
    auto_discovery: tuple[str, ...] = ()
    named_groups: tuple[str, ...] = ()
    interruption_queue: str = ""
    kubeconfig: str = ""
    context: str = ""
    namespace: str = "kube-system"
    dry_run: bool = False

    leader_elect: bool = True
    lease_name: str = "cluster-autoscaler"
    lease_namespace: str = ""  # Empty means `namespace`.
    lease_seconds: float = 15
    renew_deadline_seconds: float = 10
    lease_retry_seconds: float = 2

    status_config_map: str = "cluster-autoscaler-status"
    address: tuple[str, int] = ("", 8085)
    max_inactivity_seconds: float = 600
    verbosity: int = 1
    logging_format: Literal["text", "json"] = "text"
