"""Keeps the webhook supplied with its CRDs, rules, certificate and Lease."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime

from reconciler.cli.main import BadInput
from reconciler.cli.webhook_server import WebhookServer
from reconciler.control.ports import PortError
from reconciler.control.vertical_feed import Feed
from reconciler.control.vertical_reviews import review_pod, review_vpa
from reconciler.core.vertical.rulebook import OPERATED
from reconciler.kube.api import Api
from reconciler.kube.lists import warn_once
from reconciler.kube.vertical import KubeVertical
from reconciler.kube.vertical_certificates import refresh_certificate
from reconciler.kube.watches import Watches
from reconciler.model.manifests import KINDS
from reconciler.model.manifests.vertical import RULES
from reconciler.model.workloads import Quota

log = logging.getLogger(__name__)

UPKEEP_SECONDS = 10
RETRY_SECONDS = 1


class Webhook:
    def __init__(self, api: Api, namespace: str, address: tuple[str, int]) -> None:
        self._api, self._namespace, self._address = api, namespace, address
        self._port, self._feed = KubeVertical(api, namespace), Feed()
        self._server: WebhookServer | None = None
        self._stands_aside = False

    def run(self, stopping: threading.Event) -> None:
        while not _attempt(self._port.install_definitions, "install the VPA's CRDs"):
            if stopping.wait(RETRY_SECONDS):
                return
        kinds = [kind for kind in KINDS if kind.value in (*OPERATED, Quota)]
        Watches(self._api, self._feed.tell, self._namespace, kinds=(*RULES, *kinds)).start()
        while not stopping.is_set():
            serving = _attempt(self._keep_up, "keep its certificate and Lease")
            stopping.wait(UPKEEP_SECONDS if serving else RETRY_SECONDS)

    def _keep_up(self) -> bool:
        """Return whether it is sizing pods, which is also what its Lease tells the updater."""
        pem = refresh_certificate(self._api, self._namespace, datetime.now(UTC))
        if (upstream := self._port.upstream_is_up()) != self._stands_aside:
            log.info("Standing aside while the upstream VPA runs" if upstream else "The upstream VPA has stopped")
            self._stands_aside = upstream
        if self._server:
            self._server.use_certificate(pem)
        if current := self._feed.is_current:
            self._server = self._server or self._listen(pem)  # Only now is it Ready, and sent pods.
            self._port.renew_webhook_lease()
        return current

    def _listen(self, pem: bytes) -> WebhookServer:
        idle = Feed()
        reviewers = {"/pods": lambda body: review_pod(body, idle if self._stands_aside else self._feed)}
        try:
            server = WebhookServer(self._address, reviewers | {"/vpas": review_vpa}, pem)
        except OSError as error:
            raise BadInput(f"cannot serve on port {self._address[1]}: {error}") from None
        threading.Thread(target=server.serve_forever, name="webhook", daemon=True).start()
        log.info("Serving on port %d", self._address[1])
        return server


def _attempt(step: Callable[[], bool], what: str) -> bool:
    try:
        return step()
    except PortError as error:
        warn_once(f"The webhook cannot {what}, and will keep trying: {error}")
        return False
