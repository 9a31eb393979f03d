"""Nodes, with the removal that an annotation records."""

import re
from datetime import datetime

import msgspec
from msgspec import field

from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests.wire import (
    AUTOSCALER,
    DO_NOT_DISRUPT,
    Object,
    Quantities,
    Warn,
    Wire,
    amounts,
    epoch_seconds,
    shared,
    switch,
)
from reconciler.model.nodes import Node, Removal, Taint

REMOVAL_ANNOTATION = "tidepool.io/removal"
PROTECTING_ANNOTATIONS = (AUTOSCALER + "scale-down-disabled", DO_NOT_DISRUPT)

_EC2_PROVIDER_ID = re.compile(r"aws://.*/(i-[^/]+)")


class NodeSpec(Wire, frozen=True):
    provider_id: str = field(default="", name="providerID")
    taints: tuple[Taint, ...] = ()
    unschedulable: bool = False


class NodeCondition(Wire, frozen=True):
    type: str
    status: str = ""
    last_transition_time: datetime | None = None


class NodeStatus(Wire, frozen=True):
    allocatable: Quantities = FrozenMap()
    capacity: Quantities = FrozenMap()
    conditions: tuple[NodeCondition, ...] = ()


class NodeObject(Object, frozen=True):
    spec: NodeSpec = NodeSpec()
    status: NodeStatus = field(default_factory=NodeStatus)


def read_node(node: NodeObject, warn: Warn) -> Node:
    metadata, spec, status = node.metadata, node.spec, node.status

    def complain(problem: str) -> None:
        warn(f"Node {metadata.name}: {problem}")

    readiness = next((one for one in status.conditions if one.type == "Ready"), NodeCondition("Ready"))
    removal, malformed = _removal(metadata.annotations.get(REMOVAL_ANNOTATION))
    if malformed:
        complain(f"{malformed}; the node is left alone")
    return Node(
        name=shared(metadata.name),
        version=int(metadata.resource_version or 0),
        instance_id=instance_id(spec.provider_id),
        labels=metadata.labels,
        taints=spec.taints,
        allocatable=shared(FrozenMap(amounts(status.allocatable or status.capacity))),
        created_at=epoch_seconds(metadata.creation_timestamp),
        ready=readiness.status == "True",
        ready_changed_at=epoch_seconds(readiness.last_transition_time or metadata.creation_timestamp),
        cordoned=spec.unschedulable,
        protected=any(
            switch(name, metadata.annotations.get(name), if_malformed=True, warn=complain)
            for name in PROTECTING_ANNOTATIONS
        ),
        removal=removal,
        malformed=malformed,
    )


def instance_id(provider_id: str) -> str:
    match = _EC2_PROVIDER_ID.fullmatch(provider_id)
    return match[1] if match else ""


def _removal(text: str | None) -> tuple[Removal | None, str]:
    """The removal, or else what is wrong with it."""
    if text is None:
        return None, ""
    try:
        return msgspec.json.decode(text, type=Removal), ""
    except msgspec.DecodeError as error:
        return None, f"annotation {REMOVAL_ANNOTATION} is malformed ({error})"
