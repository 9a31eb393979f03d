"""Starts vertical scaling once the cluster has the VPA's API. Until then none of it is even imported."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from reconciler.cli.process import Workers
from reconciler.control.observer import Observer, Outcome, Pass
from reconciler.control.ports import Cluster, PortError
from reconciler.kube.api import Api
from reconciler.model.changes import News
from reconciler.model.settings import Settings
from reconciler.model.vertical import API_VERSION

log = logging.getLogger(__name__)

WORKERS = 3  # A pass, evictions and resizes, apart from the workers that launch nodes.


class VerticalOnDemand:
    def __init__(self, api: Api, cluster: Cluster, settings: Settings, namespace: str) -> None:
        self._api, self._cluster, self._settings, self._namespace = api, cluster, settings, namespace
        self._vertical: Observer | None = None

    def planned(self, run: Pass) -> None:
        if self._vertical:
            self._vertical.planned(run)

    def acted(self, outcome: Outcome) -> None:
        pass

    def start(
        self, tell_loop: Callable[[News], None], is_leader: Callable[[], bool], stopping: threading.Event
    ) -> None:
        def wait_for_api() -> None:
            while not stopping.is_set():
                with suppress(PortError):  # The watches report an API server that is down.
                    if self._api.call("GET", f"/apis/{API_VERSION}").ok:
                        self._begin(tell_loop, is_leader, stopping)
                        return
                stopping.wait(self._settings.vertical_interval_seconds)

        if self._settings.vertical:
            threading.Thread(target=wait_for_api, name="vertical", daemon=True).start()

    def _begin(
        self, tell_loop: Callable[[News], None], is_leader: Callable[[], bool], stopping: threading.Event
    ) -> None:
        from reconciler.control.vertical import Vertical
        from reconciler.kube.vertical import KubeVertical
        from reconciler.kube.watches import Watches
        from reconciler.model.manifests.vertical import RULES

        log.info("The cluster has the VerticalPodAutoscaler API: following it")
        vertical = self._vertical = Vertical(
            self._cluster,
            KubeVertical(self._api, self._namespace),
            self._settings,
            clock=time.time,
            submit=Workers("vertical", WORKERS, stopping).submit,
            tell_loop=tell_loop,
            say=log.info,
            is_leader=is_leader,
        )
        Watches(self._api, vertical.tell, self._namespace, kinds=RULES).start()
