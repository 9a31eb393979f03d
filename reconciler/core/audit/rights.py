"""Permissions that the autoscaler lacks. Cluster Autoscaler's stock roles have every one that it cannot do without."""

from collections.abc import Collection, Iterator

from reconciler.model import rbac
from reconciler.model.audit import Finding, Right, Severity
from reconciler.model.manifests import KINDS
from reconciler.model.options import Options

_VITAL_RESOURCES = {(kind.group, kind.resource) for kind in KINDS if not kind.optional} | {("", "pods/eviction")}
_VITAL_ACTIONS = (
    "autoscaling:DescribeAutoScalingGroups",
    "autoscaling:SetDesiredCapacity",
    "autoscaling:TerminateInstanceInAutoScalingGroup",
)
_NODE_RESOURCES = {(kind.group, kind.resource) for kind in KINDS} | {("", "pods/status"), ("", "events")}

Verdict = tuple[Severity, str]
_VITAL: Verdict = "error", "cannot work"
_USEFUL: Verdict = "advice", "works, with fewer features,"
_VERTICAL: Verdict = "advice", "cannot act on VerticalPodAutoscalers"


def rights_wanted(options: Options) -> list[Right]:
    local = rbac.namespace_rules(options.lease_name, options.status_config_map)
    rights = []
    for rules, namespace in ((rbac.CLUSTER_RULES, ""), (local, options.namespace)):
        for rule in rules:
            (group,), (resource,), (name,) = rule["apiGroups"], rule["resources"], rule.get("resourceNames", [""])
            is_election = namespace and resource == "leases" and name in ("", options.lease_name)
            where = options.lease_namespace or namespace if is_election else namespace
            if options.leader_elect or not is_election:
                rights += [
                    Right(verb=v, group=group, resource=resource, name=name, namespace=where) for v in rule["verbs"]
                ]
    return rights


def judge_rights(account: str, denied: Collection[Right], options: Options) -> Iterator[Finding]:
    for severity, verdict in (_VITAL, _USEFUL, _VERTICAL):
        verbs: dict[str, list[str]] = {}
        for right in denied:
            if _verdict(right, options) == (severity, verdict):
                verbs.setdefault(right.target, []).append(right.verb)
        if verbs:
            lacking = "; ".join(f"{what} ({', '.join(its_verbs)})" for what, its_verbs in verbs.items())
            yield Finding(
                check="kubernetes-permissions",
                severity=severity,
                subject=f"ServiceAccount {account}",
                problem=f"Tidepool {verdict} without {lacking}",
                fix="Add these to its ClusterRole, or for ConfigMaps, Leases and Secrets to its Role.",
            )


def judge_actions(role_arn: str, denied: Collection[str]) -> Iterator[Finding]:
    for vital, (severity, verdict) in ((True, _VITAL), (False, _USEFUL)):
        if lacking := sorted(action for action in denied if (action in _VITAL_ACTIONS) == vital):
            yield Finding(
                check="aws-permissions",
                severity=severity,
                subject=f"Role {role_arn.rpartition('/')[2]}",
                problem=f"Tidepool {verdict} without {', '.join(lacking)}",
                fix="Allow these in the role's IAM policy.",
            )


def _verdict(right: Right, options: Options) -> Verdict:
    resource = right.group, right.resource
    if resource in _VITAL_RESOURCES or (right.resource == "leases" and right.name in ("", options.lease_name)):
        return _VITAL
    return _USEFUL if resource in _NODE_RESOURCES else _VERTICAL
