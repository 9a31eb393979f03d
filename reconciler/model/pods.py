"""Pods, and their shapes: all that the scheduler's filters see of them."""

from typing import Literal

from msgspec import Struct

from reconciler.model.frozen import FrozenMap
from reconciler.model.nodes import Taint
from reconciler.model.selectors import Selector
from reconciler.model.vertical_sizing import Sizing


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and (self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value))
        )


class HostPort(Struct, frozen=True):
    port: int
    protocol: str = "TCP"
    address: str = "0.0.0.0"


class AffinityTerm(Struct, frozen=True, kw_only=True, cache_hash=True):
    """A required pod affinity or anti-affinity term, with `matchLabelKeys` merged in."""

    topology_key: str
    selector: Selector
    namespaces: tuple[str, ...]  # The pod's own, when the term gives neither this nor a selector.
    namespace_selector: Selector | None = None


class Spread(Struct, frozen=True, kw_only=True, cache_hash=True):
    """A `DoNotSchedule` topology spread constraint, with `matchLabelKeys` merged in."""

    topology_key: str
    selector: Selector
    max_skew: int = 1
    min_domains: int = 1
    honors_node_affinity: bool = True
    honors_taints: bool = False


class Shape(Struct, frozen=True, kw_only=True, cache_hash=True):
    """Pods that schedule alike share one of these."""

    namespace: str = "default"
    labels: FrozenMap[str] = FrozenMap()
    requests: FrozenMap[int] = FrozenMap()  # As the scheduler counts them, with one of `pods` and no zeros.
    node_terms: tuple[Selector, ...] = ((),)  # Any one must match. `nodeSelector` is part of each.
    tolerations: tuple[Toleration, ...] = ()
    host_ports: tuple[HostPort, ...] = ()
    spreads: tuple[Spread, ...] = ()
    affinity: tuple[AffinityTerm, ...] = ()
    anti_affinity: tuple[AffinityTerm, ...] = ()
    claims: tuple[str, ...] = ()  # Keys of its PersistentVolumeClaims.
    priority: int = 0
    daemon: bool = False  # A DaemonSet's or a mirror pod: it lives and dies with its node.
    terminating: bool = False
    unmodelled: str = ""  # A constraint that the filters do not cover, such as "resource claims".


class Owner(Struct, frozen=True):
    """A pod's controller."""

    kind: str
    name: str
    uid: str


class Handling(Struct, frozen=True, kw_only=True, cache_hash=True):
    """What a pod's spec and annotations say about buying for it and evicting it."""

    scheduler: str = "default-scheduler"
    gated: bool = False
    scale_up_delay_seconds: float = 0.0
    safe_to_evict: Literal["true", "false", "on-completion"] | None = None  # do-not-disrupt reads as "false".
    local_storage: bool = False  # A hostPath or on-disk emptyDir that is not listed as safe to lose.
    evict_daemon: bool | None = None  # enable-ds-eviction. Always false for a mirror pod.
    grace_seconds: int = 30


class Pod(Struct, frozen=True, kw_only=True, gc=False):
    """A pod that has not finished. One that has is reported as removed."""

    key: str  # namespace/name
    uid: str
    shape: Shape
    handling: Handling = Handling()
    sizing: Sizing = Sizing()
    owner: Owner | None = None
    node_name: str = ""
    nominated_node: str = ""
    unschedulable: bool = False  # The scheduler has tried it and failed.
    started: bool = True  # Past the Pending phase.
    ready: bool = True
    created_at: float = 0.0

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]
