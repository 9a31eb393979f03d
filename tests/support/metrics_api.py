"""Stands in for metrics-server and for a custom metrics adapter, behind a real API server's aggregator."""

import json
import ssl
import sys
import threading
import time
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, unquote, urlsplit

RESOURCE, CUSTOM, EXTERNAL = (
    "metrics.k8s.io/v1beta1",
    "custom.metrics.k8s.io/v1beta2",
    "external.metrics.k8s.io/v1beta1",
)
API_SERVICES = "/apis/apiregistration.k8s.io/v1/apiservices"
START_SECONDS = 60

_LISTS = {RESOURCE: "PodMetricsList", CUSTOM: "MetricValueList", EXTERNAL: "ExternalMetricValueList"}


class Query(NamedTuple):
    api: str
    namespace: str  # Empty for all of them.
    path: list[str]  # What follows the namespace, such as ["pods", "*", "requests"].
    selector: str


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def pod_metrics(name, usage_by_container, *, namespace="default", at=None, window="15s"):
    """`usage_by_container` is such as {"main": {"cpu": "250m", "memory": "64Mi"}}."""
    return {
        "metadata": {"name": name, "namespace": namespace},
        "timestamp": timestamp(at or time.time()),
        "window": window,
        "containers": [{"name": container, "usage": usage} for container, usage in usage_by_container.items()],
    }


def custom_metric(kind, name, metric, value):
    described = {"kind": kind, "name": name}
    return {
        "describedObject": described,
        "metric": {"name": metric},
        "timestamp": timestamp(time.time()),
        "value": value,
    }


def external_metric(metric, value):
    return {"metricName": metric, "metricLabels": {}, "timestamp": timestamp(time.time()), "value": value}


class MetricsApi:
    """A context manager. `answer(query)` gives a list's items, or `None` for a 404; it may block."""

    def __init__(self, control_plane, answer, apis=(RESOURCE,)):
        self._plane, self._apis = control_plane, apis
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.answer = answer
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(control_plane.certificate, control_plane.key)
        self._server.socket = context.wrap_socket(self._server.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        service = {"metadata": {"name": "metrics"}, "spec": {"type": "ExternalName", "externalName": "localhost"}}
        self._plane.post("/api/v1/namespaces/kube-system/services", service)
        for api in self._apis:
            self._register(*api.split("/"))
        deadline = time.monotonic() + START_SECONDS
        while not all(map(_is_available, self._plane.items(API_SERVICES))):
            assert time.monotonic() < deadline, "the API server did not reach the metrics API"
            time.sleep(0.1)
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    def _register(self, group, version):
        spec = {
            "group": group,
            "version": version,
            "service": {"namespace": "kube-system", "name": "metrics", "port": self._server.server_port},
            "insecureSkipTLSVerify": True,
            "groupPriorityMinimum": 100,
            "versionPriority": 100,
        }
        self._plane.post(API_SERVICES, {"metadata": {"name": f"{version}.{group}"}, "spec": spec})


def _is_available(api_service):
    return any(condition["status"] == "True" for condition in api_service["status"].get("conditions", ()))


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):  # The API server hangs up when it stops.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self._body()
        data = json.dumps(body or {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": 404}).encode()
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass

    def _body(self):
        url = urlsplit(self.path)
        parts = [unquote(part) for part in url.path.split("/")[2:]]
        api, path = "/".join(parts[:2]), parts[2:]
        if api not in _LISTS:
            return None
        if not path:
            resource = {"name": "pods", "singularName": "", "namespaced": True, "kind": _LISTS[api], "verbs": ["list"]}
            return {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api, "resources": [resource]}
        namespace, path = (path[1], path[2:]) if path[0] == "namespaces" else ("", path)
        items = self.server.answer(Query(api, namespace, path, parse_qs(url.query).get("labelSelector", [""])[0]))
        return None if items is None else {"kind": _LISTS[api], "apiVersion": api, "metadata": {}, "items": items}
