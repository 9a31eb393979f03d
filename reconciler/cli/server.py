"""Serves `/metrics` and `/health-check`."""

import socket
import socketserver
import threading
from collections.abc import Callable
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, CollectorRegistry, disable_created_metrics, generate_latest


class Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True

    def __init__(self, address: tuple[str, int], handler: type[BaseHTTPRequestHandler]) -> None:
        host = address[0]
        if ":" in host or (not host and socket.has_dualstack_ipv6()):
            self.address_family = socket.AF_INET6
        super().__init__(address, handler)

    def server_bind(self) -> None:
        # With no host, probes must arrive whether the cluster's pods have IPv4 or IPv6 addresses.
        if self.address_family == socket.AF_INET6:
            self.socket.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
        super().server_bind()


class MonitoringServer(Server):
    """`complaint` says why the process is unhealthy, or returns an empty string."""

    def __init__(self, address: tuple[str, int], registry: CollectorRegistry, complaint: Callable[[], str]) -> None:
        self.registry = registry
        self.complaint = complaint
        super().__init__(address, _Handler)

    def start(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        threading.Thread(target=self.serve_forever, name="monitoring", daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    server: MonitoringServer
    timeout = 10

    def do_GET(self) -> None:
        match self.path.partition("?")[0]:
            case "/metrics":
                self._answer(HTTPStatus.OK, generate_latest(self.server.registry), CONTENT_TYPE_PLAIN_0_0_4)
            case "/health-check":
                complaint = self.server.complaint()
                status = HTTPStatus.INTERNAL_SERVER_ERROR if complaint else HTTPStatus.OK
                self._answer(status, (complaint or "OK").encode())
            case _:
                self._answer(HTTPStatus.NOT_FOUND, b"Try /metrics or /health-check")

    def _answer(self, status: HTTPStatus, body: bytes, content_type: str = "text/plain; charset=utf-8") -> None:
        self.send_response(status)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Probes and scrapes are not news."""
