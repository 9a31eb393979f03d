"""`--dry-run`: the same watches and planner, in a loop that carries nothing out."""

import logging
import threading
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from reconciler.aws.cloud import AwsCloud
from reconciler.aws.discovery import Discovery
from reconciler.cli.decision_log import DryRunLog
from reconciler.cli.main import BadInput
from reconciler.cli.process import Workers
from reconciler.cli.run import Service
from reconciler.control.loop import Loop
from reconciler.control.observer import Pass
from reconciler.control.ports import PortError
from reconciler.core.memory import Memory
from reconciler.kube.cluster import KubeCluster
from reconciler.model.flags import Configuration

if TYPE_CHECKING:
    from reconciler.kube.api import Api

log = logging.getLogger(__name__)


class DryLoop(Loop):
    """Every write of the loop starts in one of these two."""

    def _report_initializing(self, now: float) -> None:
        pass

    def _carry_out(self, run: Pass, memory: Memory) -> None:
        pass


class DryRun(Service):
    """Leaves out all else that writes: the Lease, events, vertical scaling, and the queue, which reading empties."""

    def __init__(self, configuration: Configuration, stopping: threading.Event, shutdown: ExitStack) -> None:
        options = replace(configuration.options, leader_elect=False, interruption_queue="")
        super().__init__(replace(configuration, options=options), stopping, shutdown)

    def _build_loop(self, api: "Api", discovery: Discovery, workers: Workers) -> Loop:
        try:
            cloud = AwsCloud(discovery)
        except PortError as error:
            raise BadInput(str(error)) from None
        cluster = KubeCluster(api, self._options.namespace, self._options.status_config_map)
        observers = (DryRunLog(), self._serve_metrics())
        log.info("This is a dry run: nothing will be written to the cluster or to AWS")
        return DryLoop(cluster, cloud, self._settings, clock=time.time, submit=workers.submit, observers=observers)
