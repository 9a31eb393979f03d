"""One Node, for the commands that a person runs."""

from http import HTTPStatus
from urllib.parse import quote

from reconciler.control.ports import Refused
from reconciler.kube.api import Api, Json
from reconciler.kube.lists import collection_path
from reconciler.kube.marks import mark_node, read_node
from reconciler.kube.replies import Reply
from reconciler.model.manifests import NODES
from reconciler.model.manifests.nodes import PROTECTING_ANNOTATIONS
from reconciler.model.nodes import Node, Removal


class NoSuchNode(Refused):
    pass


class NamedNode:
    def __init__(self, api: Api, name: str) -> None:
        self._api, self._name = api, name
        self._path = f"{collection_path(NODES)}/{quote(name, safe='')}"
        if not name.strip("."):
            raise self._missing()

    def read(self) -> Node:
        return self._node(self._api.call("GET", self._path))

    def protect(self, protected: bool) -> Node:
        def change(manifest: Json) -> None:
            annotations = manifest["metadata"].setdefault("annotations", {})
            if protected:
                annotations[PROTECTING_ANNOTATIONS[0]] = "true"
            else:
                for key in PROTECTING_ANNOTATIONS:
                    annotations.pop(key, None)

        return self._node(self._api.update(self._path, change))

    def mark(self, node: Node, removal: Removal | None) -> None:
        mark_node(self._api, node, removal, cordon=False)

    def _node(self, reply: Reply) -> Node:
        if reply.status in (HTTPStatus.NOT_FOUND, HTTPStatus.BAD_REQUEST):
            raise self._missing()
        return read_node(reply.check().body)

    def _missing(self) -> NoSuchNode:
        return NoSuchNode(f"{self._api.host} has no node named {self._name!r}; see `kubectl get nodes`")
