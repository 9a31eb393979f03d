"""The autoscalers under measurement: how each is started, and what it is paying for."""

from collections.abc import Sequence
from pathlib import Path

from benchmarks.stage import Stage
from reconciler.model import rbac
from tests.support.autoscaler import RECONCILER, Autoscaler
from tests.support.aws.cloud import REGION
from tests.support.world import CONFIG_MAPS

TUNED_CLUSTER_AUTOSCALER = (
    "--scan-interval=1s",
    "--bypassed-scheduler-names=default-scheduler",
    "--kube-client-qps=200",
    "--kube-client-burst=300",
    "--salvo-scale-up",
    "--parallel-scale-up",
    "--balance-similar-node-groups",
    "--enable-proactive-scaleup",
    "--scale-down-delay-after-failure=0s",
    "--unremovable-node-recheck-timeout=1s",
    "--max-scale-down-parallelism=100",
    "--max-drain-parallelism=100",
    "--scale-down-utilization-threshold=0.99",
)


class Contender:
    """A program that takes Cluster Autoscaler's flags and resizes Auto Scaling groups, unless a subclass says not."""

    rest_seconds = 3  # Between one probe and the next.

    def __init__(self, name: str, command: Sequence[str]) -> None:
        self.name, self.command = name, command

    def start(self, world: Stage, *flags: str, boot_seconds: int = 2) -> None:
        world.kubelets.boot_seconds = boot_seconds
        log_path = world.folder / f"{self.name}.log"
        world.autoscalers.append(Autoscaler(self.command, flags, self.kubeconfig(world), world.aws.url, log_path))

    def kubeconfig(self, world: Stage) -> Path:
        return world.api.kubeconfig

    def await_start(self, world: Stage) -> None:
        world.until(lambda: world.cloud.calls["DescribeAutoScalingGroups"], "the autoscaler to start", 60)
        world.hold(5)

    def stop(self, world: Stage) -> None:
        """End it, and leave nothing of its own for the next contender to read."""
        world.kill_autoscaler()
        world.api.delete(f"{CONFIG_MAPS}?fieldSelector=metadata.name=cluster-autoscaler-status")

    def nodes_paid_for(self, world: Stage) -> int:
        return world.nodes_paid_for()

    def usd_per_hour(self, world: Stage) -> float:
        with world.cloud.lock:
            return sum(group.size * group.usd_per_hour for group in world.cloud.groups.values())


class Tidepool(Contender):
    def __init__(self) -> None:
        super().__init__("tidepool", (*RECONCILER, "--consolidate"))

    def kubeconfig(self, world: Stage) -> Path:
        return world.api.kubeconfig_for(self.name, rbac.CLUSTER_RULES, rbac.namespace_rules())


class ClusterAutoscaler(Contender):
    rest_seconds = 65  # It takes a minute to notice that a node has joined, and until then counts it as still to come.

    def start(self, world: Stage, *flags: str, boot_seconds: int = 2) -> None:
        """It ignores AWS_ENDPOINT_URL, so its own config file aims it at the stand-in."""
        config = world.folder / "cloud.conf"
        where = f"Region = {REGION}\nSigningRegion = {REGION}\nURL = {world.aws.url}\n"
        services = ("autoscaling", "ec2", "eks")
        config.write_text("".join(f'[ServiceOverride "{name}"]\nService = {name}\n{where}' for name in services))
        own = (f"--cloud-config={config}", "--aws-use-static-instance-list", "--v=1")
        super().start(world, *own, *flags, boot_seconds=boot_seconds)


def cluster_autoscalers(binary: Path) -> list[Contender]:
    return [
        ClusterAutoscaler("cluster-autoscaler", [str(binary)]),
        ClusterAutoscaler("cluster-autoscaler-tuned", [str(binary), *TUNED_CLUSTER_AUTOSCALER]),
    ]
