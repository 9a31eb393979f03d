"""Writing a removal onto a Node's JSON, and undoing exactly what that added."""

import msgspec

from reconciler.control.ports import Refused
from reconciler.kube.api import FIELD_MANAGER, Api, Json
from reconciler.kube.lists import collection_path, warn_once
from reconciler.model.manifests import NODES
from reconciler.model.manifests.nodes import REMOVAL_ANNOTATION
from reconciler.model.names import CANDIDATE_TAINT, REMOVAL_TAINT
from reconciler.model.nodes import Node, Phase, Removal

# Each is present only while the thing that it names is ours to undo.
CORDONED_ANNOTATION = "tidepool.io/cordoned"
EXCLUDED_ANNOTATION = "tidepool.io/excluded-from-load-balancers"

EXCLUSION_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"


def mark_node(api: Api, node: Node, removal: Removal | None, *, cordon: bool) -> Node:
    def change(manifest: Json) -> None:
        now = read_node(msgspec.json.encode(manifest))
        if now.malformed:
            raise Refused(f"node {node.name} is left alone: {now.malformed}")
        if (now.instance_id, now.removal, now.protected) != (node.instance_id, node.removal, node.protected):
            raise Refused(f"node {node.name} has changed since the plan was made")
        write_mark(manifest, removal, cordon=cordon)

    return read_node(api.update(f"{collection_path(NODES)}/{node.name}", change).check().body)


def read_node(text: bytes) -> Node:
    node = NODES.read(text, warn_once)
    assert node is not None  # Even a malformed node has a stand-in.
    return node


def write_mark(node: Json, removal: Removal | None, *, cordon: bool) -> None:
    annotations = node["metadata"].setdefault("annotations", {})
    if removal:
        annotations[REMOVAL_ANNOTATION] = msgspec.json.encode(removal).decode()
    else:
        annotations.pop(REMOVAL_ANNOTATION, None)
    if removal and removal.phase != Phase.MAKING_ROOM:
        _close(node, removal, cordon=cordon)
    else:
        _reopen(node)


def _close(node: Json, removal: Removal, *, cordon: bool) -> None:
    spec, annotations = node["spec"], node["metadata"]["annotations"]
    taints, labels = spec.setdefault("taints", []), node["metadata"].setdefault("labels", {})
    if not any(taint["key"] == REMOVAL_TAINT and taint["effect"] == "NoSchedule" for taint in taints):
        taints.append({"key": REMOVAL_TAINT, "value": str(int(removal.since)), "effect": "NoSchedule"})
    if EXCLUSION_LABEL not in labels:
        labels[EXCLUSION_LABEL] = annotations[EXCLUDED_ANNOTATION] = "true"
    if cordon and not spec.get("unschedulable"):
        spec["unschedulable"] = True
        annotations[CORDONED_ANNOTATION] = "true"


def _reopen(node: Json) -> None:
    spec, metadata = node["spec"], node["metadata"]
    if "taints" in spec:
        spec["taints"] = [taint for taint in spec["taints"] if taint["key"] not in (REMOVAL_TAINT, CANDIDATE_TAINT)]
    if metadata["annotations"].pop(EXCLUDED_ANNOTATION, None):
        metadata.get("labels", {}).pop(EXCLUSION_LABEL, None)
    if metadata["annotations"].pop(CORDONED_ANNOTATION, None) and not _cordoned_by_another(metadata):
        spec.pop("unschedulable", None)


def _cordoned_by_another(metadata: Json) -> bool:
    """Somebody may have lifted our cordon and then set their own."""
    return any(
        entry.get("manager") != FIELD_MANAGER and "f:unschedulable" in entry.get("fieldsV1", {}).get("f:spec", {})
        for entry in metadata.get("managedFields", ())
    )
