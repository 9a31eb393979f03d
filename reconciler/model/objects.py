"""The other Kubernetes objects that bear on where pods can run. A namespaced key is `namespace/name`."""

from collections.abc import Mapping

from msgspec import Struct

from reconciler.model.pods import Shape
from reconciler.model.selectors import Selector
from reconciler.model.vertical_sizing import Sizing


class Namespace(Struct, frozen=True, kw_only=True):
    key: str
    labels: Mapping[str, str] = {}


class DaemonSet(Struct, frozen=True, kw_only=True):
    key: str
    shape: Shape  # With the tolerations that its controller adds.
    sizing: Sizing = Sizing()


class Budget(Struct, frozen=True, kw_only=True):
    """A PodDisruptionBudget."""

    key: str
    namespace: str
    selector: Selector
    disruptions_allowed: int  # Zero while its status lags its spec.
    lets_unready_go: bool = False  # By its eviction policy, or because enough pods are healthy.


class Claim(Struct, frozen=True, kw_only=True):
    key: str
    volume: str = ""  # Empty until bound.
    storage_class: str = ""
    selected_node: str = ""  # Where the scheduler has asked for it to be provisioned.
    single_pod: bool = False  # ReadWriteOncePod.
    deleting: bool = False


class Volume(Struct, frozen=True, kw_only=True):
    key: str
    driver: str = ""  # Its CSI driver, also when migrated from an in-tree one.
    node_terms: tuple[Selector, ...] = ((),)  # Its node affinity.
    zone_labels: Selector = ()  # What its zone and region labels ask of a node that has any such label.


class StorageClass(Struct, frozen=True, kw_only=True):
    key: str
    driver: str = ""  # Empty when it provisions nothing.
    waits_for_consumer: bool = False
    node_terms: tuple[Selector, ...] = ((),)  # Its allowed topologies.


class AttachLimits(Struct, frozen=True, kw_only=True):
    """A CSINode."""

    key: str
    volumes_by_driver: Mapping[str, int] = {}


class Priorities(Struct, frozen=True, kw_only=True):
    """The priority expander's ConfigMap. A malformed one has no patterns."""

    key: str
    patterns: Mapping[int, tuple[str, ...]] = {}  # Valid regular expressions for group names.
