"""Answers the API server's AdmissionReviews: sizes new pods, and refuses VPAs that make no sense."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw, Struct

from reconciler.control.vertical_feed import Feed
from reconciler.core.vertical.admission import admit
from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests.pod_wire import PodObject
from reconciler.model.manifests.pods import controller_of
from reconciler.model.manifests.vertical import VPAS
from reconciler.model.manifests.vertical_sizing import sizing_of
from reconciler.model.pods import Shape
from reconciler.model.vertical_sizing import Sizing, quantities_of

SIZED_BY = "tidepool.io/sized-by"

Json = dict[str, Any]


class _Request(Struct, rename="camel"):
    uid: str
    object: Raw
    old_object: Raw = Raw(b"null")
    namespace: str = "default"


class _Review(Struct):
    request: _Request


class _Parts(Struct):
    """What a patch must keep."""

    spec: Json = {}
    metadata: Json = {}


def review_pod(body: bytes, feed: Feed) -> bytes:
    """Always allows. ValueError if the body is not a review of a pod."""
    request = msgspec.json.decode(body, type=_Review).request
    pod = msgspec.json.decode(request.object, type=PodObject)
    shape = Shape(namespace=request.namespace, labels=FrozenMap(pod.metadata.labels))
    with feed.latest() as rulebook:
        if (vpa := rulebook.governing(shape, controller_of(pod.metadata.owner_references, request.namespace))) is None:
            return _answer(request, allowed=True)
        before = sizing_of(pod.spec)
        after = admit(before, vpa, rulebook.bounds(request.namespace))
        if after == before or rulebook.breaks_quota(request.namespace, before, after):
            return _answer(request, allowed=True)
    patch = list(_patch(msgspec.json.decode(request.object, type=_Parts), before, after, vpa.key))
    return _answer(request, allowed=True, patchType="JSONPatch", patch=b64encode(msgspec.json.encode(patch)).decode())


def review_vpa(body: bytes) -> bytes:
    request = msgspec.json.decode(body, type=_Review).request
    vpa = VPAS.read(request.object, lambda _: None)
    new, old = (msgspec.json.decode(text, type=_Parts | None) for text in (request.object, request.old_object))
    # One that was already at fault can still be labelled, or have a finalizer removed.
    if vpa and vpa.problem and not (old and new and old.spec == new.spec):
        return _answer(request, allowed=False, status={"code": 422, "message": vpa.problem})
    return _answer(request, allowed=True)


def _patch(pod: _Parts, before: Sizing, after: Sizing, vpa_key: str) -> Iterator[Json]:
    for index, (old, new) in enumerate(zip(before.containers, after.containers, strict=True)):
        if old != new:
            resources = pod.spec["containers"][index].get("resources") or {}
            for key, amounts in (("requests", new.requests), ("limits", new.limits)):
                if amounts:
                    resources[key] = (resources.get(key) or {}) | quantities_of(amounts)
            yield {"op": "add", "path": f"/spec/containers/{index}/resources", "value": resources}
    annotations = (pod.metadata.get("annotations") or {}) | {SIZED_BY: vpa_key.partition("/")[2]}
    yield {"op": "add", "path": "/metadata/annotations", "value": annotations}


def _answer(request: _Request, **response: object) -> bytes:
    header = {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview"}
    return msgspec.json.encode(header | {"response": {"uid": request.uid, **response}})
