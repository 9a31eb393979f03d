"""The pod that runs the reconciler."""

from __future__ import annotations

from collections.abc import Sequence

import pulumi
import pulumi_kubernetes as k8s

from components.specs import AutoscalerSpec
from reconciler.model.names import MARKET_LABEL, ZONE
from reconciler.model.options import Options

NAME = "tidepool"
NAMESPACE = Options().namespace
LABELS = {"app.kubernetes.io/name": NAME}
REPLICAS = 2
_USER = 65532  # As in the Dockerfile.

# How Tidepool, managed node groups, Karpenter and eksctl each label a spot node.
_SPOT_LABELS = {
    MARKET_LABEL: "spot",
    "eks.amazonaws.com/capacityType": "SPOT",
    "karpenter.sh/capacity-type": "spot",
    "node-lifecycle": "spot",
}


def pod_spec(
    spec: AutoscalerSpec,
    image: pulumi.Input[str],
    architecture: str | None,
    arguments: Sequence[pulumi.Input[str]],
    region: pulumi.Input[str],
    sure_zones: int,
) -> k8s.core.v1.PodSpecArgsDict:
    platform = {"kubernetes.io/os": "linux"} | ({"kubernetes.io/arch": architecture} if architecture else {})
    not_spot: list[k8s.core.v1.NodeSelectorRequirementArgsDict] = [
        {"key": key, "operator": "NotIn", "values": [value]} for key, value in _SPOT_LABELS.items()
    ]
    return {
        "service_account_name": NAME,
        "priority_class_name": "system-cluster-critical",
        "node_selector": platform | dict(spec.node_selector),
        "affinity": {
            "node_affinity": {
                "required_during_scheduling_ignored_during_execution": {
                    "node_selector_terms": [{"match_expressions": not_spot}]
                }
            }
        },
        "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
        "topology_spread_constraints": [
            {
                "topology_key": ZONE,
                "max_skew": 1,
                "when_unsatisfiable": "DoNotSchedule",
                "min_domains": min(sure_zones, REPLICAS),  # Or both would land on whichever node joins first.
                "node_taints_policy": "Honor",  # A zone with only nodes that it cannot use does not count.
                "label_selector": {"match_labels": LABELS},
            }
        ],
        "security_context": {
            "run_as_non_root": True,
            "run_as_user": _USER,
            "run_as_group": _USER,
            "seccomp_profile": {"type": "RuntimeDefault"},
        },
        "containers": [_container(spec, image, arguments, region)],
    }


def _container(
    spec: AutoscalerSpec, image: pulumi.Input[str], arguments: Sequence[pulumi.Input[str]], region: pulumi.Input[str]
) -> k8s.core.v1.ContainerArgsDict:
    health: k8s.core.v1.HTTPGetActionArgsDict = {"path": "/health-check", "port": "http"}
    return {
        "name": "reconciler",
        "image": image,
        "command": ["python", "-m", "reconciler"],
        "args": [pulumi.Output.from_input(argument).apply(_as_written) for argument in arguments],
        # Pods cannot reach instance metadata to ask for the region.
        "env": [{"name": name, "value": region} for name in ("AWS_REGION", "AWS_DEFAULT_REGION")],
        "ports": [{"name": "http", "container_port": Options().address[1]}],
        "startup_probe": {"http_get": health, "period_seconds": 2, "failure_threshold": 150},
        "readiness_probe": {"http_get": health, "timeout_seconds": 5},
        "liveness_probe": {"http_get": health, "timeout_seconds": 5, "failure_threshold": 6},
        # No limits: its memory grows with the cluster, and a large cluster is when it is most needed.
        "resources": {"requests": {"cpu": spec.cpu, "memory": spec.memory}},
        "security_context": {
            "read_only_root_filesystem": True,
            "allow_privilege_escalation": False,
            "capabilities": {"drop": ["ALL"]},
        },
    }


def _as_written(argument: str) -> str:
    return argument.replace("$", "$$")  # Or the kubelet would expand `$(NAME)`.
