"""Namespaces, DaemonSets, disruption budgets and the priority expander's ConfigMap."""

import re
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from reconciler.model.manifests.pod_wire import PodObject
from reconciler.model.manifests.pods import template_traits
from reconciler.model.manifests.vertical_sizing import sizing_of
from reconciler.model.manifests.wire import LabelSelector, Object, Warn, Wire, label_selector
from reconciler.model.names import NODE_NAME
from reconciler.model.objects import Budget, DaemonSet, Namespace, Priorities
from reconciler.model.pods import Toleration
from reconciler.model.selectors import Requirement

PRIORITIES_CONFIG_MAP = "cluster-autoscaler-priority-expander"


def _tolerating(effect: str, *conditions: str) -> tuple[Toleration, ...]:
    return tuple(Toleration(f"node.kubernetes.io/{condition}", "Exists", effect=effect) for condition in conditions)


_DAEMON_TOLERATIONS = (
    *_tolerating("NoExecute", "not-ready", "unreachable"),
    *_tolerating("NoSchedule", "disk-pressure", "memory-pressure", "pid-pressure", "unschedulable"),
)


def read_namespace(namespace: Object, _: Warn) -> Namespace:
    name = namespace.metadata.name
    return Namespace(key=name, labels={**namespace.metadata.labels, "kubernetes.io/metadata.name": name})


class DaemonSetSpec(Wire, frozen=True):
    template: PodObject


class DaemonSetObject(Object, frozen=True):
    spec: DaemonSetSpec


def read_daemon_set(daemon_set: DaemonSetObject, _: Warn) -> DaemonSet | None:
    metadata, template = daemon_set.metadata, daemon_set.spec.template
    if metadata.deletion_timestamp:
        return None
    spec = template.spec
    added = _DAEMON_TOLERATIONS + (_tolerating("NoSchedule", "network-unavailable") if spec.host_network else ())
    template = replace(template, spec=replace(spec, tolerations=spec.tolerations + added))
    # Its pods warn of their own annotations.
    shape = template_traits(template, metadata.namespace, lambda _: None, daemon=True)[0]
    if spec.node_name:
        pin = Requirement(NODE_NAME, "In", (spec.node_name,))
        shape = replace(shape, node_terms=tuple((*term, pin) for term in shape.node_terms))
    return DaemonSet(key=metadata.key, shape=shape, sizing=sizing_of(spec))


class BudgetSpec(Wire, frozen=True):
    selector: LabelSelector | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class BudgetStatus(Wire, frozen=True):
    observed_generation: int = 0
    disruptions_allowed: int = 0
    current_healthy: int = 0
    desired_healthy: int = 0


class BudgetObject(Object, frozen=True):
    spec: BudgetSpec = BudgetSpec()
    status: BudgetStatus = BudgetStatus()


def read_budget(budget: BudgetObject, _: Warn) -> Budget:
    metadata, spec, status = budget.metadata, budget.spec, budget.status
    current = status.observed_generation >= metadata.generation
    return Budget(
        key=metadata.key,
        namespace=metadata.namespace,
        selector=label_selector(spec.selector),
        disruptions_allowed=max(status.disruptions_allowed, 0) if current else 0,
        lets_unready_go=spec.unhealthy_pod_eviction_policy == "AlwaysAllow"
        or status.current_healthy >= status.desired_healthy > 0,
    )


class ConfigMapObject(Object, frozen=True):
    data: Mapping[str, str] = {}


def read_priorities(config_map: ConfigMapObject, _: Warn) -> Priorities | None:
    if config_map.metadata.name != PRIORITIES_CONFIG_MAP:
        return None
    if "priorities" not in config_map.data:
        raise ValueError("it has no key `priorities`")
    patterns = msgspec.yaml.decode(config_map.data["priorities"], type=dict[int, tuple[str, ...]], strict=False)
    for pattern in (pattern for listed in patterns.values() for pattern in listed):
        try:
            re.compile(pattern)
        except re.error as error:
            raise ValueError(f"{pattern!r} is not a regular expression: {error}") from error
    return Priorities(key=config_map.metadata.key, patterns=patterns)
