"""Pulumi components for an EKS cluster whose node pools Tidepool resizes.

Type tokens and the names of child resources are stored in every stack's state: changing one needs an alias.
"""

from components.autoscaler import Autoscaler
from components.cluster import Cluster
from components.eks import EksCluster
from components.existing_cluster import ExistingCluster
from components.network import Network
from components.node_pool import NodePool
from components.specs import AutoscalerSpec, ClusterSpec, NetworkSpec
from components.subnets import Subnets, choose_zones, find_subnets
from components.workload_scaling import WorkloadScaling
from components.workload_specs import HorizontalSpec, VerticalSpec, WorkloadSpec
from reconciler.model.pools import Disk, PoolSpec, ScaleDown

__all__ = [
    "Autoscaler",
    "AutoscalerSpec",
    "Cluster",
    "ClusterSpec",
    "Disk",
    "EksCluster",
    "ExistingCluster",
    "HorizontalSpec",
    "Network",
    "NetworkSpec",
    "NodePool",
    "PoolSpec",
    "ScaleDown",
    "Subnets",
    "VerticalSpec",
    "WorkloadScaling",
    "WorkloadSpec",
    "choose_zones",
    "find_subnets",
]
