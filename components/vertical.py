"""The admission webhook: its container, and what lets the API server reach it.

The container itself installs the VPA's CRDs where they are missing, and keeps its certificate in the Secret.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import pulumi
import pulumi_kubernetes as k8s

from reconciler.model.options import Options
from reconciler.model.vertical import GROUP, OWN_LABEL, WEBHOOK, WEBHOOK_PORT

TIMEOUT_SECONDS = 3  # The most that a hung webhook can delay a pod.

_SCRATCH: k8s.core.v1.VolumeArgsDict = {"name": "scratch", "empty_dir": {"medium": "Memory", "size_limit": "1Mi"}}


def with_webhook(pod: k8s.core.v1.PodSpecArgsDict, options: Options) -> k8s.core.v1.PodSpecArgsDict:
    """A process of its own, so that a busy planner cannot keep new pods waiting."""
    containers = pod["containers"]
    assert isinstance(containers, list)
    listening: k8s.core.v1.TCPSocketActionArgsDict = {"port": "webhook"}
    container: k8s.core.v1.ContainerArgsDict = {
        "name": "webhook",
        "image": containers[0]["image"],
        "command": containers[0]["command"],
        "args": ["webhook", f"--namespace={options.namespace}", f"--logging-format={options.logging_format}"],
        "ports": [{"name": "webhook", "container_port": WEBHOOK_PORT}],
        "readiness_probe": {"tcp_socket": listening, "period_seconds": 5},
        "resources": {"requests": {"cpu": "20m", "memory": "100Mi"}},
        "security_context": containers[0]["security_context"],
        "volume_mounts": [{"name": "scratch", "mount_path": "/tmp"}],  # Its key passes through a file.
    }
    return {**pod, "containers": [*containers, container], "volumes": [_SCRATCH]}


def declare_webhook(
    name: str, namespace: str, in_cluster: Callable[[Sequence[pulumi.Resource]], pulumi.ResourceOptions]
) -> list[pulumi.Resource]:
    """Return what must exist before the container starts."""
    labels = dict([OWN_LABEL])
    secret = k8s.core.v1.Secret(
        f"{name}-webhook", metadata={"name": WEBHOOK, "namespace": namespace, "labels": labels}, opts=in_cluster(())
    )
    service = k8s.core.v1.Service(
        f"{name}-webhook",
        # Its endpoints come only with the Deployment, which comes after it.
        metadata={
            "name": WEBHOOK,
            "namespace": namespace,
            "labels": labels,
            "annotations": {"pulumi.com/skipAwait": "true"},
        },
        spec={"selector": labels, "ports": [{"name": "https", "port": 443, "target_port": "webhook"}]},
        opts=in_cluster(()),
    )
    pods = _webhook("pods", namespace, {"api_groups": [""], "resources": ["pods"], "operations": ["CREATE"]})
    pods["reinvocation_policy"] = "IfNeeded"  # To size a sidecar that a later webhook injects.
    pods["object_selector"] = {
        "match_expressions": [{"key": OWN_LABEL[0], "operator": "NotIn", "values": [OWN_LABEL[1]]}]
    }
    vpas = _webhook(
        "vpas",
        namespace,
        {"api_groups": [GROUP], "resources": ["verticalpodautoscalers"], "operations": ["CREATE", "UPDATE"]},
    )
    configuration = k8s.admissionregistration.v1.MutatingWebhookConfiguration(
        f"{name}-webhook",
        metadata={"name": WEBHOOK, "labels": labels},
        webhooks=[pods, vpas],
        opts=in_cluster([service]),
    )
    return [secret, configuration]


def _webhook(
    path: str, namespace: str, rule: k8s.admissionregistration.v1.RuleWithOperationsArgsDict
) -> k8s.admissionregistration.v1.MutatingWebhookArgsDict:
    return {
        "name": f"{path}.vertical.tidepool.io",
        # No `ca_bundle`: the container owns it, and a deploy must not reset it.
        "client_config": {"service": {"name": WEBHOOK, "namespace": namespace, "path": f"/{path}"}},
        "rules": [{**rule, "api_versions": ["v1"]}],
        "admission_review_versions": ["v1"],
        "side_effects": "None",
        "failure_policy": "Ignore",
        "timeout_seconds": TIMEOUT_SECONDS,
    }
