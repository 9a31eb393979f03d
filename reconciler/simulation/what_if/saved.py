"""What `kubectl get` saved, in whatever files and of whatever kinds."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from reconciler.model.manifests import KINDS
from reconciler.model.manifests.kinds import without_nulls
from reconciler.model.manifests.objects import PRIORITIES_CONFIG_MAP
from reconciler.model.manifests.pod_wire import OwnerReference
from reconciler.model.manifests.wire import Identity
from reconciler.model.nodes import Node
from reconciler.model.pods import Pod
from reconciler.simulation.documents import BadFile, Entry, read_documents, unlisted

MAX_MIB = 512  # A pod takes 10 to 20 KiB as JSON.
CONTROLLERS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Job", "DaemonSet")
SETTING = ("Namespace", "PriorityClass", "StorageClass", "PersistentVolume", "PersistentVolumeClaim")
RULES = ("PodDisruptionBudget", "ConfigMap")

_KINDS = {kind.name: kind for kind in KINDS}
_SPELLINGS = {kind.lower(): kind for kind in ("Node", "Pod", *CONTROLLERS, *SETTING, *RULES)}
_API_GROUPS = ("", "apps", "batch", "policy", "storage.k8s.io", "scheduling.k8s.io")


class Metadata(Identity, frozen=True):
    owner_references: tuple[OwnerReference, ...] = ()
    deletion_timestamp: str = ""


class Saved:
    """An object that was saved twice counts once, as it was saved last."""

    def __init__(self, files: Iterable[Path]) -> None:
        self.passed_over: Counter[str] = Counter()
        self.entries: dict[str, dict[str, Entry]] = defaultdict(dict)  # By kind, and then by namespace/name.
        for file in files:
            if not (documents := read_documents(file, MAX_MIB)):
                raise BadFile(f"{file}: is empty; check that kubectl succeeded")
            for document in documents:
                if isinstance(document.value, str):
                    raise document.error("holds text, not Kubernetes objects; give kubectl `-o json` or `-o yaml`")
                for entry in unlisted(document):
                    self._add(entry)
        self.nodes: dict[str, Node] = {node.name: node for node in map(value_of, self.entries.pop("Node", {}).values())}
        pods: list[Pod | None] = [value_of(entry) for _, entry in sorted(self.entries.pop("Pod", {}).items())]
        self.pods = [pod for pod in pods if pod]
        self.passed_over += Counter({"finished Pod": len(pods) - len(self.pods)})

    def _add(self, entry: Entry) -> None:
        kind, group = entry.value["kind"], str(entry.value.get("apiVersion", "")).rpartition("/")[0]
        known = _SPELLINGS.get("".join(filter(str.isalpha, kind)).lower()) if group in _API_GROUPS else None
        if known and known != kind:
            raise entry["kind"].error(f"{kind!r} is not a kind; did you mean {known}?")
        if not known or (kind == "ConfigMap" and metadata_of(entry).name != PRIORITIES_CONFIG_MAP):
            self.passed_over[kind] += 1
        else:
            self.entries[kind][metadata_of(entry).key] = entry


def metadata_of(entry: Entry) -> Metadata:
    given = entry["metadata"]
    with given.blamed():
        metadata = msgspec.convert(without_nulls(given.value or {}), Metadata)
    if not metadata.name:
        raise given["name"].error("is required; add it")
    return metadata


def value_of(entry: Entry) -> Any:
    """As the live reconciler reads it, which takes a mistaken annotation in the safest way."""
    kind = _KINDS[entry.value["kind"]]
    with entry.blamed():
        return kind.convert(msgspec.convert(without_nulls(entry.value), kind.wire), lambda _: None)
