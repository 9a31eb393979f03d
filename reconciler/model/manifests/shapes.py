"""From a pod's spec to its shape: what the scheduler's filters see."""

from collections.abc import Iterable, Mapping

from msgspec.structs import astuple

from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests import wire
from reconciler.model.manifests.pod_wire import Affinity, PodAffinityTerm, PodSpec, Recipe, SpreadConstraint
from reconciler.model.manifests.requests import effective_requests, is_sidecar
from reconciler.model.manifests.wire import shared
from reconciler.model.pods import AffinityTerm, HostPort, Shape, Spread
from reconciler.model.selectors import NOTHING, Operator, Requirement, Selector

# Admission fills in a pod's priority, but not a template's.
_BUILT_IN_PRIORITIES = {"system-cluster-critical": 2_000_000_000, "system-node-critical": 2_000_001_000}


def shape_of(recipe: Recipe) -> Shape:
    spec = recipe.spec
    affinity = spec.affinity or Affinity()
    required_nodes = affinity.node_affinity.required if affinity.node_affinity else None
    claims = {one.persistent_volume_claim.claim_name for one in spec.volumes if one.persistent_volume_claim}
    spreads = (one for one in spec.topology_spread_constraints if one.when_unsatisfiable == "DoNotSchedule")
    # The parts are shared too, since each pod of a StatefulSet has its own labels and so its own shape.
    return Shape(
        namespace=shared(recipe.namespace),
        labels=FrozenMap(recipe.labels),
        requests=shared(effective_requests(recipe)),
        node_terms=shared(wire.node_terms(required_nodes, spec.node_selector or {})),
        tolerations=shared(tuple(sorted(set(spec.tolerations), key=astuple))),
        host_ports=_host_ports(spec),
        spreads=shared(tuple(_spread(constraint, recipe.labels) for constraint in spreads)),
        affinity=shared(tuple(_term(term, recipe) for term in affinity.pod_affinity.required)),
        anti_affinity=shared(tuple(_term(term, recipe) for term in affinity.pod_anti_affinity.required)),
        claims=tuple(f"{recipe.namespace}/{name}" for name in sorted(claims)),
        priority=_BUILT_IN_PRIORITIES.get(spec.priority_class_name, 0) if spec.priority is None else spec.priority,
        daemon=recipe.daemon,
        terminating=recipe.terminating,
        unmodelled=_unmodelled(spec),
    )


def _host_ports(spec: PodSpec) -> tuple[HostPort, ...]:
    ports = {
        HostPort(number, port.protocol or "TCP", port.host_ip or "0.0.0.0")
        for container in (*spec.containers, *filter(is_sidecar, spec.init_containers))
        for port in container.ports
        if (number := port.host_port or (port.container_port if spec.host_network else 0)) > 0
    }
    return tuple(sorted(ports, key=astuple))


def _spread(constraint: SpreadConstraint, labels: Mapping[str, str]) -> Spread:
    selector = wire.label_selector(constraint.label_selector)
    return Spread(
        topology_key=constraint.topology_key,
        selector=_narrowed(selector, "In", constraint.match_label_keys, labels),
        max_skew=constraint.max_skew,
        min_domains=constraint.min_domains,
        honors_node_affinity=constraint.node_affinity_policy == "Honor",
        honors_taints=constraint.node_taints_policy == "Honor",
    )


def _term(term: PodAffinityTerm, recipe: Recipe) -> AffinityTerm:
    selector = wire.label_selector(term.label_selector)
    # A key that is already there was merged when the pod was created, and its label may have changed since.
    merged = {requirement.key for requirement in selector if requirement.operator == "In"}
    selector = _narrowed(selector, "In", set(term.match_label_keys) - merged, recipe.labels)
    return AffinityTerm(
        topology_key=term.topology_key,
        selector=_narrowed(selector, "NotIn", term.mismatch_label_keys, recipe.labels),
        namespaces=tuple(sorted(term.namespaces)) or (() if term.namespace_selector else (recipe.namespace,)),
        namespace_selector=wire.label_selector(term.namespace_selector) if term.namespace_selector else None,
    )


def _narrowed(selector: Selector, operator: Operator, keys: Iterable[str], labels: Mapping[str, str]) -> Selector:
    if selector == NOTHING:
        return selector
    return wire.canonical([*selector, *(Requirement(key, operator, (labels[key],)) for key in keys if key in labels)])


def _unmodelled(spec: PodSpec) -> str:
    if spec.resource_claims:
        return "resource claims"
    if any(volume.is_inline_disk for volume in spec.volumes):
        return "a disk mounted without a claim"
    for toleration in spec.tolerations:
        if toleration.operator not in ("", "Equal", "Exists"):
            return f"a toleration with operator {toleration.operator}"
    return ""
