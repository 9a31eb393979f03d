"""The least that the reconciler needs from Kubernetes, as the `rules` of a ClusterRole and of a Role."""

from reconciler.model.manifests import KINDS
from reconciler.model.manifests.objects import PRIORITIES_CONFIG_MAP
from reconciler.model.vertical import GROUP, UPSTREAM_LEASE, WEBHOOK

Rule = dict[str, list[str]]


def _rule(group: str, resource: str, *verbs: str, name: str = "") -> Rule:
    rule = {"apiGroups": [group], "resources": [resource], "verbs": list(verbs)}
    return rule | {"resourceNames": [name]} if name else rule


CLUSTER_RULES: tuple[Rule, ...] = (
    *(_rule(kind.group, kind.resource, "list", "watch") for kind in KINDS if not kind.local),
    _rule("", "nodes", "get", "update"),
    _rule("", "pods", "get"),
    _rule("", "pods/status", "patch"),
    _rule("", "pods/eviction", "create"),
    _rule("", "events", "create"),
    # Vertical scaling.
    *(
        _rule("apiextensions.k8s.io", "customresourcedefinitions", "get", "create", "patch", name=f"{name}.{GROUP}")
        for name in ("verticalpodautoscalers", "verticalpodautoscalercheckpoints")
    ),
    _rule(GROUP, "verticalpodautoscalers", "list", "watch"),
    _rule(GROUP, "verticalpodautoscalers/status", "patch"),
    _rule(GROUP, "verticalpodautoscalercheckpoints", "list", "create", "patch", "delete"),
    _rule("metrics.k8s.io", "pods", "list"),
    _rule("", "limitranges", "list", "watch"),
    _rule("", "pods/resize", "patch"),
    _rule("coordination.k8s.io", "leases", "get", name=UPSTREAM_LEASE),
    _rule("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "get", "update", name=WEBHOOK),
)


def namespace_rules(
    lease: str = "cluster-autoscaler", status_config_map: str = "cluster-autoscaler-status"
) -> tuple[Rule, ...]:
    """For the reconciler's own namespace. RBAC cannot limit `create` to a name."""
    return (
        _rule("coordination.k8s.io", "leases", "create"),
        _rule("coordination.k8s.io", "leases", "get", "update", name=lease),
        _rule("coordination.k8s.io", "leases", "get", "patch", name=WEBHOOK),
        _rule("", "secrets", "get", "update", name=WEBHOOK),
        _rule("", "configmaps", "create"),
        _rule("", "configmaps", "get", "update", name=status_config_map),
        _rule("", "configmaps", "list", "watch", name=PRIORITIES_CONFIG_MAP),
    )
