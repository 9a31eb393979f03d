"""Claims, volumes, storage classes and attach limits."""

from msgspec import field

from reconciler.model import names
from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests import wire
from reconciler.model.manifests.wire import Expression, NodeSelector, Object, Present, Warn, Wire, shared
from reconciler.model.objects import AttachLimits, Claim, StorageClass, Volume
from reconciler.model.selectors import NOTHING, Requirement, Selector

_DRIVERS_OF_IN_TREE_PROVISIONERS = {"kubernetes.io/aws-ebs": names.EBS_DRIVER, "kubernetes.io/no-provisioner": ""}
_ZONE_LABELS = {
    names.ZONE: names.ZONE,
    names.REGION: names.REGION,
    "failure-domain.beta.kubernetes.io/zone": names.ZONE,
    "failure-domain.beta.kubernetes.io/region": names.REGION,
}


class ClaimSpec(Wire, frozen=True):
    volume_name: str = ""
    storage_class_name: str = ""
    access_modes: tuple[str, ...] = ()


class ClaimObject(Object, frozen=True):
    spec: ClaimSpec = ClaimSpec()


def read_claim(claim: ClaimObject, _: Warn) -> Claim:
    annotations = claim.metadata.annotations
    return Claim(
        key=claim.metadata.key,
        volume=claim.spec.volume_name,
        storage_class=annotations.get("volume.beta.kubernetes.io/storage-class", claim.spec.storage_class_name),
        selected_node=annotations.get("volume.kubernetes.io/selected-node", ""),
        single_pod="ReadWriteOncePod" in claim.spec.access_modes,
        deleting=claim.metadata.deletion_timestamp is not None,
    )


class CsiSource(Wire, frozen=True):
    driver: str = ""


class VolumeAffinity(Wire, frozen=True):
    required: NodeSelector | None = None


class VolumeSpec(Wire, frozen=True):
    csi: CsiSource = CsiSource()
    aws_elastic_block_store: Present | None = None
    node_affinity: VolumeAffinity = VolumeAffinity()


class VolumeObject(Object, frozen=True):
    spec: VolumeSpec = VolumeSpec()


def read_volume(volume: VolumeObject, _: Warn) -> Volume:
    labels, spec = volume.metadata.labels, volume.spec
    zone_labels = (
        Requirement(node_label, "In", tuple(sorted(labels[label].split("__"))))
        for label, node_label in _ZONE_LABELS.items()
        if labels.get(label)
    )
    return Volume(
        key=volume.metadata.name,
        driver=names.EBS_DRIVER if spec.aws_elastic_block_store else spec.csi.driver,
        node_terms=shared(tuple(map(_without_node_name, wire.node_terms(spec.node_affinity.required, {})))),
        zone_labels=shared(wire.canonical(zone_labels)),
    )


def _without_node_name(term: Selector) -> Selector:
    """The scheduler matches a volume against a node's labels alone."""
    return tuple(requirement for requirement in term if requirement.key != names.NODE_NAME)


class Topology(Wire, frozen=True):
    match_label_expressions: tuple[Expression, ...] = ()


class StorageClassObject(Object, frozen=True):
    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[Topology, ...] = ()


def read_storage_class(storage_class: StorageClassObject, _: Warn) -> StorageClass:
    terms = (wire.requirements(topology.match_label_expressions) for topology in storage_class.allowed_topologies)
    return StorageClass(
        key=storage_class.metadata.name,
        driver=_DRIVERS_OF_IN_TREE_PROVISIONERS.get(storage_class.provisioner, storage_class.provisioner),
        waits_for_consumer=storage_class.volume_binding_mode == "WaitForFirstConsumer",
        node_terms=tuple(wire.canonical(term) or NOTHING for term in terms) or ((),),
    )


class Attachable(Wire, frozen=True):
    count: int | None = None


class NodeDriver(Wire, frozen=True):
    name: str
    allocatable: Attachable = Attachable()


class CsiNodeSpec(Wire, frozen=True):
    drivers: tuple[NodeDriver, ...] | None = None


class CsiNodeObject(Object, frozen=True):
    spec: CsiNodeSpec = field(default_factory=CsiNodeSpec)


def read_attach_limits(node: CsiNodeObject, _: Warn) -> AttachLimits:
    counts = {one.name: one.allocatable.count for one in node.spec.drivers or () if one.allocatable.count is not None}
    return AttachLimits(key=node.metadata.name, volumes_by_driver=shared(FrozenMap(counts)))
