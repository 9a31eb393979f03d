"""NVIDIA's device plugin. Amazon Linux has the driver, but a node offers no GPU until this runs on it."""

import pulumi
import pulumi_kubernetes as k8s

from reconciler.model.names import POOL_LABEL

IMAGE = "nvcr.io/nvidia/k8s-device-plugin:v0.17.4"
_SOCKETS = "/var/lib/kubelet/device-plugins"


def nvidia_device_plugin(name: str, pool: str, opts: pulumi.ResourceOptions) -> pulumi.Resource:
    """One for each pool, so that pools in different stacks share nothing."""
    labels = {"app.kubernetes.io/name": "nvidia-device-plugin", POOL_LABEL: pool}
    container: k8s.core.v1.ContainerArgsDict = {
        "name": "plugin",
        "image": IMAGE,
        "env": [{"name": "FAIL_ON_INIT_ERROR", "value": "false"}],  # A pool may also list types with no GPU.
        "security_context": {"allow_privilege_escalation": False, "capabilities": {"drop": ["ALL"]}},
        "volume_mounts": [{"name": "sockets", "mount_path": _SOCKETS}],
    }
    return k8s.apps.v1.DaemonSet(
        f"{name}-nvidia-device-plugin",
        metadata={
            "name": f"nvidia-device-plugin-{pool}",
            "namespace": "kube-system",
            "annotations": {"pulumi.com/skipAwait": "true"},  # The pool may have no nodes.
        },
        spec={
            "selector": {"match_labels": labels},
            "template": {
                "metadata": {"labels": labels},
                "spec": {
                    "node_selector": {POOL_LABEL: pool},
                    "tolerations": [{"operator": "Exists"}],
                    "priority_class_name": "system-node-critical",
                    "automount_service_account_token": False,
                    "containers": [container],
                    "volumes": [{"name": "sockets", "host_path": {"path": _SOCKETS}}],
                },
            },
        },
        opts=opts,
    )
