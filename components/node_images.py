"""Which AMI a pool's nodes boot."""

import pulumi
import pulumi_aws as aws

from components.component import Component
from components.eks import EksCluster
from reconciler.model.machines import Machine
from reconciler.model.pools import PoolSpec

_ARCHITECTURES = {"amd64": "x86_64", "arm64": "arm64"}


def flavour_of(machine: Machine) -> str:
    return f"{_ARCHITECTURES[machine.architecture]}/{'nvidia' if machine.gpus else 'standard'}"


def image_id(owner: Component, cluster: EksCluster, pool: PoolSpec, flavour: str) -> pulumi.Output[str]:
    if pool.ami.startswith("ami-"):
        return pulumi.Output.from_input(pool.ami)
    line = f"{flavour.replace('/', '-')}-{cluster.version}"
    release = f"amazon-eks-node-al2023-{line}-{pool.ami}" if pool.ami.startswith("v") else "recommended"
    published = aws.ssm.get_parameter_output(
        name=f"/aws/service/eks/optimized-ami/{cluster.version}/amazon-linux-2023/{flavour}/{release}/image_id",
        opts=owner.lookup,
    ).insecure_value
    if pool.ami:
        return published
    # Holds the release that was current when the pool was made, or its Kubernetes version last changed.
    return aws.ssm.Parameter(
        f"{owner.prefix}-image-{line}",
        name=f"/tidepool/{cluster.name}/{pool.name}/image/{line}",
        type="String",
        insecure_value=published,
        opts=owner.child(ignore_changes=["insecureValue"]),
    ).insecure_value
