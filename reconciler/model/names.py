"""Names that Kubernetes, Cluster Autoscaler and Tidepool give to resources, labels and taints."""

# CPU is counted in millicores; every other resource in its own unit, such as bytes.
CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
DISK = "ephemeral-storage"
GPU = "nvidia.com/gpu"

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
REGION = "topology.kubernetes.io/region"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
ACCELERATOR_LABEL = "k8s.amazonaws.com/accelerator"  # The type of its GPUs.
POOL_LABEL = "tidepool.io/pool"
MARKET_LABEL = "tidepool.io/market"

# Stands for `matchFields: metadata.name` in a selector. No label can have this key.
NODE_NAME = "@name"

REMOVAL_TAINT = "ToBeDeletedByClusterAutoscaler"
CANDIDATE_TAINT = "DeletionCandidateOfClusterAutoscaler"
CORDON_TAINT = "node.kubernetes.io/unschedulable"

EBS_DRIVER = "ebs.csi.aws.com"
