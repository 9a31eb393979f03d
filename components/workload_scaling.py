"""A workload's Horizontal and Vertical Pod Autoscalers. The workload itself is declared elsewhere."""

from __future__ import annotations

from typing import Any

import pulumi
import pulumi_kubernetes as k8s

from components.component import Component
from components.eks import EksCluster
from components.workload_specs import WorkloadSpec
from reconciler.model.vertical import API_VERSION


class WorkloadScaling(Component):
    """With a VPA, make it depend on the Autoscaler, which installs that kind."""

    def __init__(
        self, name: str, cluster: EksCluster, spec: WorkloadSpec, opts: pulumi.ResourceOptions | None = None
    ) -> None:
        super().__init__("WorkloadScaling", name, opts)

        after = opts.depends_on if opts else None
        in_cluster = self.child(provider=cluster.kubernetes, depends_on=after)
        metadata: k8s.meta.v1.ObjectMetaArgsDict = {"name": spec.name, "namespace": spec.namespace}

        if horizontal := spec.horizontal:
            wire_spec: Any = horizontal.manifest_spec(spec.target)  # Pulumi takes the API's own spelling too.
            k8s.autoscaling.v2.HorizontalPodAutoscaler(
                name,
                metadata={**metadata, "annotations": horizontal.annotations},
                spec=wire_spec,
                opts=in_cluster,
            )
        if vertical := spec.vertical:
            k8s.apiextensions.CustomResource(
                name,
                api_version=API_VERSION,
                kind="VerticalPodAutoscaler",
                metadata=metadata,
                spec=vertical.manifest_spec(spec.target, spec.resized),
                opts=in_cluster,
            )
        self.register_outputs({})
