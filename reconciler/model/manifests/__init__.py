"""Kubernetes JSON in, the model's values out. Only the fields that we read are decoded."""

from reconciler.model.manifests.kinds import KINDS, NODES, PODS, Kind, read, read_template
from reconciler.model.manifests.wire import Warn

__all__ = ["KINDS", "NODES", "PODS", "Kind", "Warn", "read", "read_template"]
