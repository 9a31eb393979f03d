"""Requests to the API server, as bytes. The `kubernetes` client supplies only credentials and connections."""

import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import msgspec
import urllib3
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import load_incluster_config, load_kube_config
from urllib3 import BaseHTTPResponse
from urllib3.exceptions import ConnectTimeoutError, HTTPError

from reconciler.control.ports import PortError, Refused
from reconciler.kube.replies import Reply

Json = dict[str, Any]

FIELD_MANAGER = "tidepool"
CONNECT_SECONDS = 5
REPLY_SECONDS = 20
CONFLICT_ATTEMPTS = 8
RELOAD_SECONDS = 10
CONNECTIONS = 64


class Api:
    """Safe to share between threads. Nothing is sent twice, but for `update` after a conflict."""

    def __init__(self, load: Callable[[], Configuration]) -> None:
        self._load = load
        self._lock = threading.Lock()
        self._reload_at = 0.0
        self._configure()
        self.host: str = self._configuration.host

    def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        content_type: str = "application/json",
        timeout_seconds: float = REPLY_SECONDS,
    ) -> Reply:
        """The server's answer, whatever its status. PortError if there is none."""
        data = None if body is None else msgspec.json.encode(body)
        with self._open(method, path, data, content_type, timeout_seconds) as response:
            return Reply.of(response)

    @contextmanager
    def stream(self, path: str, query: Mapping[str, object], silence_seconds: float) -> Iterator[BaseHTTPResponse]:
        """A successful GET, still to be read. PortError if it is cut off, or silent for too long."""
        asked = urlencode({name: value for name, value in query.items() if value != ""})
        with self._open("GET", f"{path}?{asked}", None, "application/json", silence_seconds) as response:
            if response.status != HTTPStatus.OK:
                raise Reply.of(response).error()
            yield response

    def update(self, path: str, change: Callable[[Json], None], subresource: str = "") -> Reply:
        """Read, change in place and write back, afresh if somebody else wrote first. Unknown fields survive."""
        for _ in range(CONFLICT_ATTEMPTS):
            reply = self.call("GET", path)
            if not reply.ok:
                break
            manifest = reply.json()
            change(manifest)
            if manifest == reply.json():
                break
            reply = self.call("PUT", f"{path}{subresource}?fieldManager={FIELD_MANAGER}", manifest)
            if reply.status != HTTPStatus.CONFLICT:
                break
        return reply

    @contextmanager
    def _open(
        self, method: str, path: str, body: bytes | None, content_type: str, timeout_seconds: float
    ) -> Iterator[BaseHTTPResponse]:
        # No Accept-Encoding: a large list waits on the server's CPU, and gzip would add to that.
        headers = {"User-Agent": FIELD_MANAGER, "Accept": "application/json", "Content-Type": content_type}
        try:
            response = self._pool.urlopen(
                method,
                self.host + path,
                body=body,
                headers=headers | self._authorization(),
                timeout=urllib3.Timeout(connect=min(CONNECT_SECONDS, timeout_seconds), read=timeout_seconds),
                retries=False,
                redirect=False,
                preload_content=False,
            )
            try:
                if response.status == HTTPStatus.UNAUTHORIZED:
                    self._reload_credentials()
                yield response
            finally:
                response.close()  # A body that was read to its end has already given back its connection.
                response.release_conn()
        except ConnectTimeoutError as error:  # Any failure to connect.
            raise Refused(f"cannot reach the API server at {self.host}: {error.__cause__}") from error
        except (HTTPError, OSError) as error:
            self._pool.clear()  # Its idle connections are likely to be as dead, and would each cost a timeout.
            raise PortError(f"no answer from the API server at {self.host}: {_first_cause(error)}") from error

    def _authorization(self) -> dict[str, str]:
        # This rereads a token file or reruns an exec plugin when it is due, which one thread should do for all.
        with self._lock, _explained("cannot refresh the Kubernetes credentials"):
            token = self._configuration.get_api_key_with_prefix("BearerToken")
        return {"Authorization": token.strip()} if token else {}

    def _reload_credentials(self) -> None:
        """The client never refreshes a certificate, or a token that came with no expiry time."""
        with self._lock:
            if time.monotonic() >= self._reload_at:
                self._reload_at = time.monotonic() + RELOAD_SECONDS
                self._configure()

    def _configure(self) -> None:
        self._configuration = self._load()
        self._configuration.keep_alive = True
        self._configuration.connection_pool_maxsize = CONNECTIONS
        self._pool = RESTClientObject(self._configuration).pool_manager


def connect(kubeconfig: str | None = None, context: str | None = None) -> Api:
    """Use the file given, else $KUBECONFIG, else the pod's service account, else ~/.kube/config.

    Raises Refused, in one line, if that gives no credentials. The server is not contacted.
    """
    path = kubeconfig or os.environ.get("KUBECONFIG")
    if not path and not context and os.environ.get("KUBERNETES_SERVICE_HOST"):
        return Api(_in_cluster)
    return Api(partial(_from_file, path or "~/.kube/config", context or None))


def _in_cluster() -> Configuration:
    configuration = Configuration()
    with _explained("cannot use the pod's service account"):
        load_incluster_config(configuration)  # type: ignore[no-untyped-call]
    return configuration


def _from_file(path: str, context: str | None) -> Configuration:
    if not any(Path(one).expanduser().is_file() for one in path.split(os.pathsep)):
        raise Refused(f"there is no kubeconfig at {path}; name one with --kubeconfig")
    configuration = Configuration(host="")
    with _explained(f"cannot use the kubeconfig {path}"):
        load_kube_config(path, context, configuration)  # type: ignore[no-untyped-call]
        if not configuration.host.startswith(("https://", "http://")):
            raise ValueError("its cluster's `server` must be a URL")
        # The client logs a failed exec plugin, and would then carry on anonymously.
        if configuration.host.startswith("https") and not (configuration.api_key or configuration.cert_file):
            raise ValueError("its user has no token or certificate, or its exec plugin failed")
    return configuration


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # The client's loaders let through whatever a malformed file causes.
        raise Refused(f"{what}: {' '.join(str(error).split())}") from error


def _first_cause(error: BaseException) -> BaseException:
    """urllib3's own wrappers only add noise."""
    cause = error.__cause__ or error.__context__
    return _first_cause(cause) if cause and isinstance(error, HTTPError) else error
