"""The Cluster port, on a real API server. Cluster Autoscaler's stock roles are enough for all of it."""

import time
from datetime import UTC, datetime
from http import HTTPStatus

from reconciler.control.ports import Denied, Event, Eviction, Refused, Throttled
from reconciler.kube.api import Api, Json
from reconciler.kube.lists import collection_path, list_all
from reconciler.kube.marks import mark_node
from reconciler.kube.replies import Failure
from reconciler.model.manifests import PODS
from reconciler.model.nodes import Node, Removal
from reconciler.model.pods import Pod

LAST_UPDATED_ANNOTATION = "cluster-autoscaler.kubernetes.io/last-updated"
MEMORY_KEY = "memory"


class KubeCluster:
    def __init__(self, api: Api, namespace: str, status_config_map: str) -> None:
        self._api = api
        self._status = {"namespace": namespace, "name": status_config_map}
        self._config_maps = f"/api/v1/namespaces/{namespace}/configmaps"
        self._status_path = f"{self._config_maps}/{status_config_map}"
        self._status_uid = ""
        self._may_patch = True

    def mark(self, node: Node, removal: Removal | None, *, cordon: bool) -> Node:
        return mark_node(self._api, node, removal, cordon=cordon)

    def pods_on(self, node_name: str) -> list[Pod]:
        return list_all(self._api, PODS, collection_path(PODS), f"spec.nodeName={node_name},{PODS.field_selector}")[0]

    def evict(self, pod: Pod, grace_seconds: int) -> Eviction:
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"namespace": pod.shape.namespace, "name": pod.name},
            "deleteOptions": {"gracePeriodSeconds": grace_seconds, "preconditions": {"uid": pod.uid}},
        }
        reply = self._api.call("POST", f"{_path(pod)}/eviction", eviction)
        if reply.ok:
            return Eviction.STARTED
        match reply.status:
            case HTTPStatus.NOT_FOUND | HTTPStatus.CONFLICT if self._is_gone(pod):
                return Eviction.GONE
            case HTTPStatus.CONFLICT:  # The pod or its budget was being written at that moment.
                raise Throttled(reply.failure.message)
            case HTTPStatus.TOO_MANY_REQUESTS | HTTPStatus.FORBIDDEN if _blames_a_budget(reply.failure):
                return Eviction.BLOCKED
            case HTTPStatus.INTERNAL_SERVER_ERROR if "more than one PodDisruptionBudget" in reply.failure.message:
                raise Refused(f"pod {pod.key} cannot be evicted while more than one PodDisruptionBudget selects it")
        raise reply.error()

    def _is_gone(self, pod: Pod) -> bool:
        reply = self._api.call("GET", _path(pod))
        return reply.status == HTTPStatus.NOT_FOUND or reply.json()["metadata"]["uid"] != pod.uid

    def nominate(self, pod: Pod, node_name: str) -> None:
        if not self._may_patch:
            self._nominate_by_update(pod, node_name)
            return
        try:
            self._nominate_by_patch(pod, node_name)
        except Denied:
            self._nominate_by_update(pod, node_name)
            self._may_patch = False  # Only now, since a server that is starting up denies everything.

    def _nominate_by_patch(self, pod: Pod, node_name: str) -> None:
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": pod.uid},
            {"op": "test", "path": "/spec/nodeName", "value": None},
            {"op": "test", "path": "/status/nominatedNodeName", "value": pod.nominated_node or None},
            {"op": "add", "path": "/status/nominatedNodeName", "value": node_name},
        ]
        reply = self._api.call("PATCH", f"{_path(pod)}/status", patch, content_type="application/json-patch+json")
        if reply.status == HTTPStatus.UNPROCESSABLE_ENTITY:
            raise _moved_on(pod)
        reply.check()

    def _nominate_by_update(self, pod: Pod, node_name: str) -> None:
        def change(manifest: Json) -> None:
            if (
                manifest["metadata"]["uid"] != pod.uid
                or manifest["spec"].get("nodeName")
                or manifest["status"].get("nominatedNodeName", "") != pod.nominated_node
            ):
                raise _moved_on(pod)
            manifest["status"]["nominatedNodeName"] = node_name

        self._api.update(_path(pod), change, "/status").check()

    def record(self, event: Event) -> None:
        subject = self._reference(event.subject)
        now = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        manifest = {
            "metadata": {"name": f"{subject['name'][:200].rstrip('.-')}.{time.time_ns():x}"},
            "involvedObject": {"apiVersion": "v1"} | subject,
            "reason": event.reason,
            "message": event.message,
            "type": event.type,
            "source": {"component": "tidepool"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        self._api.call("POST", f"/api/v1/namespaces/{subject.get('namespace', 'default')}/events", manifest).check()

    def _reference(self, subject: Pod | Node | None) -> dict[str, str]:
        """`kubectl describe` finds events by UID, and for a node also takes its name as one."""
        if isinstance(subject, Pod):
            return {"kind": "Pod", "namespace": subject.shape.namespace, "name": subject.name, "uid": subject.uid}
        if isinstance(subject, Node):
            return {"kind": "Node", "name": subject.name, "uid": subject.name}
        return {"kind": "ConfigMap", "uid": self._status_uid} | self._status

    def publish(self, status: str | None, memory: str) -> None:
        def change(manifest: Json) -> None:
            annotations = manifest["metadata"].setdefault("annotations", {})
            annotations[LAST_UPDATED_ANNOTATION] = f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S.%f +0000 UTC}"
            data = manifest.get("data", {}) | {"status": status, MEMORY_KEY: memory}
            manifest["data"] = {key: text for key, text in data.items() if text is not None}

        reply = self._api.update(self._status_path, change)
        if reply.status == HTTPStatus.NOT_FOUND:
            manifest: Json = {"metadata": dict(self._status)}
            change(manifest)
            reply = self._api.call("POST", self._config_maps, manifest)
        self._status_uid = reply.json()["metadata"]["uid"]

    def recall(self) -> str:
        reply = self._api.call("GET", self._status_path)
        if reply.status == HTTPStatus.NOT_FOUND:
            return ""
        manifest = reply.json()
        self._status_uid = manifest["metadata"]["uid"]
        return str(manifest.get("data", {}).get(MEMORY_KEY, ""))


def _path(pod: Pod) -> str:
    return f"{collection_path(PODS, pod.shape.namespace)}/{pod.name}"


def _blames_a_budget(failure: Failure) -> bool:
    details = failure.details
    return details.kind == "poddisruptionbudget" or any(cause.reason == "DisruptionBudget" for cause in details.causes)


def _moved_on(pod: Pod) -> Refused:
    return Refused(f"pod {pod.key} has been bound, replaced or nominated elsewhere")
