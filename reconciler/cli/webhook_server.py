"""Serves AdmissionReviews over TLS."""

import logging
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from socket import socket
from tempfile import NamedTemporaryFile
from typing import Any

from reconciler.cli.server import Server

log = logging.getLogger(__name__)

LARGEST_BODY_BYTES = 8 * 2**20  # The API server takes objects of up to 3 MiB, and an update's review holds two.
IDLE_SECONDS = 120  # Longer than the API server keeps an idle connection, so that it is the one to hang up.

Reviewer = Callable[[bytes], bytes]


class WebhookServer(Server):
    request_queue_size = 256

    def __init__(self, address: tuple[str, int], reviewers: Mapping[str, Reviewer], pem: bytes) -> None:
        self.reviewers = reviewers
        self._pem = b""
        self.use_certificate(pem)
        super().__init__(address, _Handler)

    def use_certificate(self, pem: bytes) -> None:
        """For connections from now on."""
        if pem != self._pem:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            with NamedTemporaryFile(buffering=0) as file:  # `ssl` reads keys only from files.
                file.write(pem)
                context.load_cert_chain(file.name)
            self._context, self._pem = context, pem

    def finish_request(self, request: Any, client_address: Any) -> None:
        """The handshake happens here, on the connection's own thread, where a slow one delays nobody."""
        plain: socket = request
        plain.settimeout(IDLE_SECONDS)
        with suppress(OSError), self._context.wrap_socket(plain, server_side=True) as secure:  # Probes just hang up.
            super().finish_request(secure, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: WebhookServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        reviewer, length = self.server.reviewers.get(self.path.partition("?")[0]), self.headers["Content-Length"] or ""
        if reviewer is None:
            self.send_error(HTTPStatus.NOT_FOUND)
        elif not length.isdecimal() or int(length) > LARGEST_BODY_BYTES:
            self.send_error(HTTPStatus.BAD_REQUEST, explain="Give a Content-Length of at most 8 MiB")
        else:
            try:
                self._answer(reviewer(self.rfile.read(int(length))))
            except ValueError as error:  # The API server then goes on without us.
                log.warning("A review cannot be read: %s", error)
                self.send_error(HTTPStatus.BAD_REQUEST, explain=str(error))

    def _answer(self, body: bytes) -> None:
        self.send_response_only(HTTPStatus.OK)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """Every new pod in the cluster would be a line."""
