"""What takes the place of an object that cannot be read, so that nothing is removed on its account."""

from typing import Any

from msgspec import convert, field

from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests.nodes import instance_id
from reconciler.model.manifests.pod_wire import Annotations, PodSpec, Recipe
from reconciler.model.manifests.pods import FINISHED_PHASES
from reconciler.model.manifests.requests import effective_requests
from reconciler.model.manifests.wire import Identity, Wire
from reconciler.model.names import PODS
from reconciler.model.nodes import Node
from reconciler.model.objects import Budget, Priorities, Volume
from reconciler.model.pods import Pod, Shape
from reconciler.model.selectors import NOTHING

_SIZING_FIELDS = ("containers", "initContainers", "resources", "overhead")


class OutlineMetadata(Identity, frozen=True):
    labels: Any = None


class Outline(Wire, frozen=True):
    """As much of an object as can be read whatever else is wrong with it."""

    metadata: OutlineMetadata = field(default_factory=OutlineMetadata)
    spec: Any = None
    status: Any = None

    @property
    def labels(self) -> FrozenMap[str]:
        return _texts(self.metadata.labels)


def _texts(part: Any) -> FrozenMap[str]:
    items = part.items() if isinstance(part, dict) else ()
    return FrozenMap((key, value) for key, value in items if isinstance(value, str))


def pod(outline: Outline, problem: str) -> Pod | None:
    if _texts(outline.status).get("phase") in FINISHED_PHASES:
        return None
    metadata = outline.metadata
    shape = Shape(
        namespace=metadata.namespace,
        labels=outline.labels,
        requests=_requests(outline.spec),
        unmodelled=f"a spec that cannot be read ({problem})",
    )
    node_name = _texts(outline.spec).get("nodeName", "")
    return Pod(key=metadata.key, uid=metadata.uid or metadata.key, shape=shape, node_name=node_name)


def _requests(spec: Any) -> FrozenMap[int]:
    """The fault may lie elsewhere in its spec, and its room is taken all the same."""
    parts = {key: spec[key] for key in _SIZING_FIELDS if key in spec} if isinstance(spec, dict) else {}
    try:
        return effective_requests(Recipe("", {}, Annotations(), convert(parts, PodSpec)))
    except ValueError:
        return FrozenMap({PODS: 1})


def node(outline: Outline, problem: str) -> Node:
    version = outline.metadata.resource_version
    return Node(
        name=outline.metadata.name,
        version=int(version) if version.isdecimal() else 0,
        instance_id=instance_id(_texts(outline.spec).get("providerID", "")),
        labels=outline.labels,
        malformed=problem,
    )


def budget(outline: Outline, _: str) -> Budget:
    return Budget(key=outline.metadata.key, namespace=outline.metadata.namespace, selector=(), disruptions_allowed=0)


def volume(outline: Outline, _: str) -> Volume:
    return Volume(key=outline.metadata.name, node_terms=(NOTHING,))


def priorities(outline: Outline, _: str) -> Priorities:
    return Priorities(key=outline.metadata.key)


def nothing(_outline: Outline, _problem: str) -> None:
    return None
