"""Electing one leader with a Lease, by the same rules as Cluster Autoscaler, so that the two never both act."""

import logging
import math
import secrets
import socket
import threading
import time
from collections.abc import Callable
from datetime import UTC, datetime
from http import HTTPStatus

from reconciler.control.ports import PortError
from reconciler.kube.api import Api, Json
from reconciler.kube.replies import Reply

log = logging.getLogger(__name__)

IDENTITY_PREFIX = "tidepool_"  # Cluster Autoscaler goes by its host name, which cannot have an underscore.
STANDBY_POLL_SECONDS = 1  # The stock role cannot watch a Lease, and a released one should not lie idle.
RELEASE_SECONDS = 5


def new_identity() -> str:
    """Unlike any other process's, even an earlier one in the same pod."""
    return f"{socket.gethostname()}_{secrets.token_hex(4)}"


class Elector:
    """`on_change` is called with whether we now lead. It may lag, so ask `is_leader` before each action."""

    def __init__(
        self,
        api: Api,
        namespace: str,
        name: str = "cluster-autoscaler",
        identity: str = "",
        *,
        lease_seconds: float = 15,
        renew_deadline_seconds: float = 10,
        retry_seconds: float = 2,
        on_change: Callable[[bool], None] = lambda _: None,
    ) -> None:
        if not 0 < retry_seconds < renew_deadline_seconds < lease_seconds:
            raise ValueError(
                "the leader election's retry period must be below its renew deadline, and that below its lease "
                f"duration; got {retry_seconds:g}s, {renew_deadline_seconds:g}s and {lease_seconds:g}s"
            )
        self.identity = IDENTITY_PREFIX + (identity or new_identity())
        self._api, self._name, self._on_change = api, name, on_change
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._lease_seconds = math.ceil(lease_seconds)
        self._renew_deadline_seconds, self._retry_seconds = renew_deadline_seconds, retry_seconds
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="election", daemon=True)
        self._leads_until = -math.inf
        self._announced = False
        self._seen: Json = {}  # The Lease's spec, and when by our clock it last changed: others' clocks may be wrong.
        self._seen_at = -math.inf
        self._last_said = ""

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """Stop leading at once, and hand the Lease back so that a standby need not wait for it to expire."""
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join(RELEASE_SECONDS)

    def is_leader(self) -> bool:
        return not self._stopping.is_set() and time.monotonic() < self._leads_until

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._contend()
            except Exception as error:  # Whatever it was, a dead thread would leave us a standby for good.
                self._say(logging.WARNING, f"Cannot use the Lease {self._name}, and will keep trying: {error}")
            self._announce()
            pause_seconds = self._retry_seconds if self._announced else min(self._retry_seconds, STANDBY_POLL_SECONDS)
            self._stopping.wait(pause_seconds)
        self._announce()
        try:
            self._release()
        except PortError as error:
            log.warning("Cannot release the Lease %s, so a standby will wait for it to expire: %s", self._name, error)

    def _contend(self) -> None:
        lease = self._read()
        holder = self._seen.get("holderIdentity")
        if holder and holder != self.identity:
            self._leads_until = -math.inf
            if time.monotonic() < self._seen_at + self._seen.get("leaseDurationSeconds", self._lease_seconds):
                self._announce()
                self._stand_by(holder)
                return
        sent_at = time.monotonic()  # Nobody can have started counting the lease down before this.
        if self._write(lease, self._claim()):
            self._announce()  # If the last term ran out meanwhile, this one is a new term.
            self._leads_until = sent_at + self._renew_deadline_seconds

    def _claim(self) -> Json:
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"
        claim = {"holderIdentity": self.identity, "leaseDurationSeconds": self._lease_seconds, "renewTime": now}
        if self._seen.get("holderIdentity") != self.identity:
            claim |= {"acquireTime": now, "leaseTransitions": self._seen.get("leaseTransitions", -1) + 1}
        return claim

    def _release(self) -> None:
        if self._leads_until == -math.inf:
            return
        lease = self._read()
        if lease and self._seen.get("holderIdentity") == self.identity:
            self._write(lease, {"holderIdentity": "", "leaseDurationSeconds": 1})

    def _read(self) -> Json | None:
        """A Lease that has been deleted still counts as last seen, since its holder may not know yet."""
        reply = self._call("GET", f"{self._leases}/{self._name}")
        if reply.status == HTTPStatus.NOT_FOUND:
            return None
        lease = reply.json()
        if lease["spec"] != self._seen:
            self._seen, self._seen_at = lease["spec"], time.monotonic()
        return lease

    def _write(self, lease: Json | None, changes: Json) -> bool:
        """False if somebody else wrote first."""
        if lease:
            reply = self._call("PUT", f"{self._leases}/{self._name}", lease | {"spec": lease["spec"] | changes})
        else:
            reply = self._call("POST", self._leases, {"metadata": {"name": self._name}, "spec": changes})
        return reply.status != HTTPStatus.CONFLICT and reply.check().ok

    def _call(self, method: str, path: str, body: Json | None = None) -> Reply:
        # One lost request must leave time for another before the deadline.
        return self._api.call(method, path, body, timeout_seconds=self._renew_deadline_seconds / 3)

    def _announce(self) -> None:
        if (leading := self.is_leader()) != self._announced:
            self._announced = leading
            self._say(logging.INFO, f"Leading, as {self.identity}" if leading else "No longer leading")
            self._on_change(leading)

    def _stand_by(self, holder: str) -> None:
        if holder.startswith(IDENTITY_PREFIX):
            self._say(logging.INFO, f"Standing by while {holder} leads")
        else:
            self._say(
                logging.WARNING,
                f"A Cluster Autoscaler ({holder}) holds the Lease {self._name}; Tidepool will not act until it stops",
            )

    def _say(self, level: int, message: str) -> None:
        if message != self._last_said:
            self._last_said = message
            log.log(level, "%s", message)
