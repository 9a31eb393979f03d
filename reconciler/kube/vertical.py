"""Vertical scaling's port, on a real API server."""

import time
from datetime import UTC, datetime
from http import HTTPStatus

from reconciler.control.ports import Denied, Refused
from reconciler.control.vertical_ports import Unresizable
from reconciler.kube.api import FIELD_MANAGER, Api
from reconciler.kube.lists import collection_path, list_all
from reconciler.kube.replies import Reply
from reconciler.model.manifests import PODS, Kind
from reconciler.model.manifests.vertical import VPAS, status_manifest
from reconciler.model.manifests.vertical_definitions import DEFINITIONS
from reconciler.model.manifests.vertical_history import CHECKPOINTS, USAGE, checkpoint_manifest
from reconciler.model.pods import Pod
from reconciler.model.vertical import UPSTREAM_LEASE, WEBHOOK, Checkpoint, Usage, Vpa
from reconciler.model.vertical_sizing import Sizing, quantities_of

LEASE_SECONDS = 60
_REFUSALS = (HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND, HTTPStatus.UNPROCESSABLE_ENTITY)


class KubeVertical:
    def __init__(self, api: Api, namespace: str) -> None:
        self._api, self._namespace = api, namespace

    def usage(self) -> list[Usage]:
        return list_all(self._api, USAGE, collection_path(USAGE), "")[0]

    def checkpoints(self) -> list[Checkpoint]:
        return list_all(self._api, CHECKPOINTS, collection_path(CHECKPOINTS), "")[0]

    def save(self, checkpoint: Checkpoint) -> None:
        manifest, path = checkpoint_manifest(checkpoint), _path(CHECKPOINTS, checkpoint.key)
        reply = self._replace(path, spec=manifest["spec"], status=manifest["status"])
        if reply.status == HTTPStatus.NOT_FOUND:
            reply = self._api.call("POST", path.rpartition("/")[0], manifest)
        reply.check()

    def discard(self, checkpoint_key: str) -> None:
        _unless_gone(self._api.call("DELETE", _path(CHECKPOINTS, checkpoint_key)))

    def write_status(self, vpa: Vpa) -> None:
        reply = self._replace(f"{_path(VPAS, vpa.key)}/status", status=status_manifest(vpa.status))
        if reply.status == HTTPStatus.NOT_FOUND:  # An old CRD answers just as if the VPA were gone.
            served = self._api.call("GET", f"/apis/{VPAS.api_version}").json()["resources"]
            if not any(one["name"] == f"{VPAS.resource}/status" for one in served):
                raise Refused("the VerticalPodAutoscaler CRD has no status subresource; apply upstream's current CRDs")
        _unless_gone(reply)

    def resize(self, pod: Pod, sizing: Sizing) -> None:
        containers = [
            {
                "name": new.name,
                "resources": {"requests": quantities_of(new.requests), "limits": quantities_of(new.limits)},
            }
            for old, new in zip(pod.sizing.containers, sizing.containers, strict=True)
            if old != new
        ]
        # The uid cannot change, so a pod that has taken this one's name refuses the patch.
        patch = {"metadata": {"uid": pod.uid}, "spec": {"containers": containers}}
        path = f"{_path(PODS, pod.key)}/resize"
        reply = self._api.call("PATCH", path, patch, content_type="application/strategic-merge-patch+json")
        passing = isinstance(reply.error(), Denied) or "exceeded quota" in reply.failure.message
        if reply.status in _REFUSALS and not passing:
            raise Unresizable(" ".join(reply.failure.message.split()))
        reply.check()

    def webhook_is_up(self) -> bool:
        return self._is_held(self._namespace, WEBHOOK)

    def upstream_is_up(self) -> bool:
        return self._is_held("kube-system", UPSTREAM_LEASE)

    def install_definitions(self) -> bool:
        """Those that exist are left alone, whoever made them. Return whether the API is being served."""
        for definition in DEFINITIONS:
            path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{definition['metadata']['name']}"
            reply = self._api.call("GET", path)
            if reply.status == HTTPStatus.NOT_FOUND:  # Unlike a POST, an apply can be allowed for these names alone.
                applying = f"{path}?fieldManager={FIELD_MANAGER}"
                reply = self._api.call("PATCH", applying, definition, content_type="application/apply-patch+yaml")
            reply.check()
        return self._api.call("GET", f"{collection_path(VPAS)}?limit=1").ok

    def renew_webhook_lease(self) -> None:
        """Every replica renews the same Lease. It shows only that one of them is serving."""
        spec = {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}", "leaseDurationSeconds": LEASE_SECONDS}
        leases = _leases(self._namespace)
        reply = self._replace(f"{leases}/{WEBHOOK}", spec=spec)
        if reply.status == HTTPStatus.NOT_FOUND:
            reply = self._api.call("POST", leases, {"metadata": {"name": WEBHOOK}, "spec": spec})
        if reply.status != HTTPStatus.CONFLICT:
            reply.check()

    def _is_held(self, namespace: str, name: str) -> bool:
        reply = self._api.call("GET", f"{_leases(namespace)}/{name}")
        renewed = None if reply.status == HTTPStatus.NOT_FOUND else reply.json().get("spec", {}).get("renewTime")
        return renewed is not None and time.time() < datetime.fromisoformat(renewed).timestamp() + LEASE_SECONDS

    def _replace(self, path: str, **parts: object) -> Reply:
        """Whole parts: a merge would keep the buckets and conditions that have gone."""
        patch = [{"op": "add", "path": f"/{name}", "value": value} for name, value in parts.items()]
        return self._api.call("PATCH", path, patch, content_type="application/json-patch+json")


def _path(kind: Kind[Pod] | Kind[Vpa] | Kind[Checkpoint], key: str) -> str:
    namespace, _, name = key.partition("/")
    return f"{collection_path(kind, namespace)}/{name}"


def _leases(namespace: str) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"


def _unless_gone(reply: Reply) -> None:
    if reply.status != HTTPStatus.NOT_FOUND:
        reply.check()
