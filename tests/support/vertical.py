"""Builders for VPAs, and for the pods that they size."""

import msgspec

from reconciler.model import manifests
from reconciler.model.manifests.vertical import LIMIT_RANGES, VPAS


def vpa(name, mode="Recreate", *, target=None, kind="Deployment", namespace="default", update=None, **policy):
    """`policy` is for every container, as a manifest spells it."""
    spec = {
        "targetRef": {"apiVersion": "apps/v1", "kind": kind, "name": target or name},
        "updatePolicy": {"updateMode": mode} | (update or {}),
        "resourcePolicy": {"containerPolicies": [{"containerName": "*"} | policy]},
    }
    header = {"apiVersion": VPAS.api_version, "kind": VPAS.name}
    return header | {"metadata": {"name": name, "namespace": namespace}, "spec": spec}


def recommending(manifest, **targets):
    """With a status: each keyword is a container, and its target."""
    listed = [{"containerName": name, "target": target} for name, target in targets.items()]
    return manifest | {"status": {"recommendation": {"containerRecommendations": listed}}}


def read_vpa(manifest):
    return VPAS.read(msgspec.json.encode(manifest), lambda _: None)


def bounds(*items):
    return LIMIT_RANGES.read(msgspec.json.encode({"metadata": {}, "spec": {"limits": items}}), print).bounds


def container(name="main", requests=None, limits=None, **more):
    return {"name": name, "image": "nginx", "resources": {"requests": requests or {}, "limits": limits or {}}} | more


def pod(*containers, name="web-1", owner=("StatefulSet", "web"), labels=None, status=None, **spec):
    owners = [{"kind": owner[0], "name": owner[1], "controller": True}] if owner else []
    metadata = {"name": name, "ownerReferences": owners, "labels": labels or {}}
    manifest = {"kind": "Pod", "metadata": metadata, "spec": {"containers": list(containers)} | spec, "status": status}
    return manifests.read(manifest)


def cpu_hpa(name, utilization=70, *, namespace="default", least=2, most=20):
    metric = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": utilization}}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "minReplicas": least,
        "maxReplicas": most,
        "metrics": [{"type": "Resource", "resource": metric}],
    }
    header = {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler"}
    return header | {"metadata": {"name": name, "namespace": namespace}, "spec": spec}
