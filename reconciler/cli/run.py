"""Runs the loop against a real cluster and AWS.

Imports are put off until they are needed, so that the API server is already listing pods while boto3 and NumPy load.
"""

import gc
import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, NoReturn

from reconciler.aws.discovery import Discovery, parse_discovery
from reconciler.cli.log import start_logging
from reconciler.cli.main import BadInput
from reconciler.cli.process import Process, Workers
from reconciler.control.ports import PortError
from reconciler.model.changes import News
from reconciler.model.flags import Configuration
from reconciler.model.quantities import format_duration

if TYPE_CHECKING:
    from reconciler.control.loop import Loop
    from reconciler.control.observer import Observer
    from reconciler.kube.api import Api

log = logging.getLogger(__name__)

WORKERS = 16
FINISH_SECONDS = 3
ALLOCATIONS_PER_COLLECTION = 50_000  # At Python's own threshold, a large list sets off hundreds of collections.


def run(configuration: Configuration) -> NoReturn:
    options = configuration.options
    with _as_bad_input(ValueError):
        discovery = parse_discovery(options.auto_discovery, options.named_groups)
    start_logging(options.logging_format, options.verbosity)
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    process, service = Process(), Service
    if options.dry_run:
        from reconciler.cli.dry_run import DryRun

        service = DryRun
    with ExitStack() as shutdown, process.until_stopped():
        service(configuration, process.stopping, shutdown).start(discovery)
    process.exit()


class Relay:
    """Holds the watches' news until there is a loop to tell."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._held: list[News] = []
        self._tell: Callable[[News], None] = self._held.append

    def tell(self, news: News) -> None:
        with self._lock:
            self._tell(news)

    def hand_over(self, tell: Callable[[News], None]) -> None:
        with self._lock:
            for news in self._held:
                tell(news)
            self._held.clear()
            self._tell = tell


class Service:
    """The loop and everything around it. `shutdown` undoes the start, last part first."""

    def __init__(self, configuration: Configuration, stopping: threading.Event, shutdown: ExitStack) -> None:
        self._settings, self._options = configuration.settings, configuration.options
        self._ignored = configuration.ignored
        self._stopping, self._shutdown = stopping, shutdown
        self._started_at = time.time()
        self._holds_lease: Callable[[], bool] = lambda: not self._options.leader_elect
        self._loop: Loop | None = None

    def start(self, discovery: Discovery) -> None:
        relay = Relay()
        api = self._follow_cluster(relay)
        workers = Workers("worker", WORKERS, self._stopping)
        loop = self._loop = self._build_loop(api, discovery, workers)
        relay.hand_over(loop.tell)
        if self._options.interruption_queue:
            from reconciler.aws.queue import NoticeFeed

            NoticeFeed(self._options.interruption_queue, loop.tell, self.is_leader).start(self._stopping)
        log.info("Started on %s", api.host)
        if self._ignored:
            log.info("Flags accepted but not acted on: %s", ", ".join(f"--{name}" for name in self._ignored))
        if self._options.leader_elect:
            self._contend(api, loop)
        # Before the Lease is released, so that the next leader sees the effect of every call.
        self._shutdown.callback(lambda: loop.hand_over() if self._holds_lease() else None)
        self._shutdown.callback(workers.finish, FINISH_SECONDS)
        gc.freeze()
        threading.Thread(target=loop.run, args=[self._stopping], name="loop", daemon=True).start()

    def is_leader(self) -> bool:
        return not self._stopping.is_set() and self._holds_lease()

    def complaint(self) -> str:
        still_seconds = time.time() - max(self._started_at, self._loop.working_at if self._loop else 0)
        if still_seconds <= self._options.max_inactivity_seconds:
            return ""
        return f"The loop has been stuck, or unable to plan, for {format_duration(round(still_seconds))}"

    def _follow_cluster(self, relay: Relay) -> "Api":
        from reconciler.kube.api import connect
        from reconciler.kube.watches import Watches

        with _as_bad_input(PortError):
            api = connect(self._options.kubeconfig, self._options.context)
        Watches(api, relay.tell, self._options.namespace).start()
        return api

    def _build_loop(self, api: "Api", discovery: Discovery, workers: Workers) -> "Loop":
        from reconciler.aws.cloud import AwsCloud
        from reconciler.cli.decision_log import DecisionLog
        from reconciler.cli.vertical import VerticalOnDemand
        from reconciler.control.events import EventRecorder
        from reconciler.control.loop import Loop
        from reconciler.kube.cluster import KubeCluster

        with _as_bad_input(PortError):
            cloud = AwsCloud(discovery)
        cluster = KubeCluster(api, self._options.namespace, self._options.status_config_map)
        events = EventRecorder(cluster, Workers("events", 1, self._stopping).submit)
        vertical = VerticalOnDemand(api, cluster, self._settings, self._options.namespace)
        observers = (DecisionLog(), events, self._serve_metrics(), vertical)
        loop = Loop(
            cluster,
            cloud,
            self._settings,
            clock=time.time,
            submit=workers.submit,
            observers=observers,
            is_leader=self.is_leader,
        )
        vertical.start(loop.tell, self.is_leader, self._stopping)
        return loop

    def _serve_metrics(self) -> "Observer":
        from reconciler.cli.metrics import Metrics
        from reconciler.cli.server import MonitoringServer

        metrics = Metrics(self._settings.max_nodes_total, self.is_leader)
        host, port = self._options.address
        try:
            MonitoringServer((host, port), metrics.registry, self.complaint).start()
        except OSError as error:
            raise BadInput(f"cannot listen on {host}:{port} ({error.strerror}); choose another --address") from None
        return metrics

    def _contend(self, api: "Api", loop: "Loop") -> None:
        from reconciler.kube.election import Elector

        options = self._options
        elector = Elector(
            api,
            options.lease_namespace or options.namespace,
            options.lease_name,
            lease_seconds=options.lease_seconds,
            renew_deadline_seconds=options.renew_deadline_seconds,
            retry_seconds=options.lease_retry_seconds,
            on_change=lambda _: loop.wake(),
        )
        self._holds_lease = elector.is_leader
        self._shutdown.callback(elector.stop)
        elector.start()


@contextmanager
def _as_bad_input(kind: type[Exception]) -> Iterator[None]:
    try:
        yield
    except kind as error:
        raise BadInput(str(error)) from None
