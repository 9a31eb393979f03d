"""The user data that makes an Amazon Linux 2023 instance join as the node that its group's tags describe."""

from email.mime.multipart import MIMEMultipart
from email.mime.nonmultipart import MIMENonMultipart
from email.mime.text import MIMEText

import yaml

from reconciler.model.machines import kubelet_config
from reconciler.model.pools import GroupSpec

MAX_BYTES = 16_384
# Fixed, so that the same settings give the same text. No line of YAML from here, or of base64, can start like it.
_BOUNDARY = "tidepool"


def render_user_data(group: GroupSpec, *, name: str, endpoint: str, certificate_authority: str, cidr: str) -> str:
    """`name` and the rest describe the cluster. No shell reads any part but the pool's own script."""
    cluster = {"name": name, "apiServerEndpoint": endpoint, "certificateAuthority": certificate_authority, "cidr": cidr}
    node_config = {
        "apiVersion": "node.eks.aws/v1alpha1",
        "kind": "NodeConfig",
        "spec": {"cluster": cluster, "kubelet": {"config": kubelet_config(group.machine), "flags": _flags(group)}},
    }
    for_nodeadm = MIMENonMultipart("application", "node.eks.aws")
    for_nodeadm.set_payload(yaml.safe_dump(node_config))
    document = MIMEMultipart(boundary=_BOUNDARY)
    document.attach(for_nodeadm)
    if group.pool.user_data.strip():
        document.attach(_for_cloud_init(group.pool.user_data))
    return document.as_string()


def fits(group: GroupSpec) -> bool:
    """Whether EC2 will take it, judged before the cluster's own values are known."""
    longest = render_user_data(
        group, name="n" * 100, endpoint="e" * 100, certificate_authority="c" * 1600, cidr="c" * 43
    )
    return len(longest) <= MAX_BYTES


def _flags(group: GroupSpec) -> list[str]:
    """Sorted, since a change to the text replaces the pool's nodes."""
    labels = ",".join(f"{key}={value}" for key, value in sorted(group.labels.items()))
    taints = ",".join(sorted(str(taint) for taint in group.pool.taints))
    return [f"--node-labels={labels}", *([f"--register-with-taints={taints}"] if taints else [])]


def _for_cloud_init(text: str) -> MIMEText:
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").lstrip()
    if text.startswith("#cloud-config"):
        return MIMEText(text, "cloud-config", "utf-8")
    return MIMEText(text if text.startswith("#!") else f"#!/bin/bash\n{text}", "x-shellscript", "utf-8")
