"""What Cluster Autoscaler's users have granted it, and so all that the reconciler can count on."""

READ = "get list watch"


def rule(group, resources, verbs, names=""):
    named = {"resourceNames": names.split()} if names else {}
    return {"apiGroups": [group], "resources": resources.split(), "verbs": verbs.split()} | named


CLUSTER_RULES = (
    rule("", "namespaces nodes pods services replicationcontrollers persistentvolumes persistentvolumeclaims", READ),
    rule("apps", "daemonsets replicasets statefulsets", READ),
    rule("batch", "jobs", f"{READ} patch"),
    rule("policy", "poddisruptionbudgets", "list watch"),
    rule("storage.k8s.io", "csidrivers csinodes csistoragecapacities storageclasses", READ),
    rule("", "nodes pods/status", "update"),
    rule("", "pods/eviction", "create"),
    rule("", "events", "create patch"),
    rule("coordination.k8s.io", "leases", "create"),
    rule("coordination.k8s.io", "leases", "get update", "cluster-autoscaler"),
)
NAMESPACE_RULES = (
    rule("", "configmaps", "create list watch"),
    rule("", "configmaps", "delete get update", "cluster-autoscaler-status cluster-autoscaler-priority-expander"),
)
DENIED_AWS_ACTIONS = frozenset({"LaunchInstances", "SetInstanceProtection", "GetProducts", "DescribeSpotPriceHistory"})
