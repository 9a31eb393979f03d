"""Random clusters, made in a real API server: nodes, the pods that live on them, and pending pods to be judged."""

import itertools
from random import Random

from tests.differential import features
from tests.differential.features import FEATURES, SMALL_CLAIM, container
from tests.support.kubelets import CSI_NODES, HOSTNAME, ZONE, csi_node

NODES = 12
RESIDENTS = 50
MIXED_PROBES = 40
EBS = "ebs.csi.aws.com"
STORAGE_CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
RESIDENT_FEATURES = {
    features.cpu: 0.15,
    features.memory: 0.15,
    features.disk: 0.1,
    features.extended_resource: 0.05,
    features.sidecars: 0.05,
    features.overhead: 0.03,
    features.pod_level_resources: 0.03,
    features.host_ports: 0.25,
    features.pod_anti_affinity: 0.02,
    features.repel_noisy_pods: 0.08,
    features.ephemeral_volumes: 0.03,
    features.single_pod_claims: 0.08,
    features.attach_limits: 0.15,
}


def prepare(api):
    """Make what every cluster shares."""
    api.post("/apis/node.k8s.io/v1/runtimeclasses", features.RUNTIME_CLASS)
    for name, labels in features.NAMESPACES.items():
        if name != "default":
            api.add_namespace(name, labels)


def _in_namespace_of(pod, resource):
    return f"/api/v1/namespaces/{pod['metadata']['namespace']}/{resource}"


class RandomCluster:
    """A context manager. Its storage objects stay behind, but no other seed uses their names."""

    def __init__(self, api, seed):
        self.node_names = [f"node{n}" for n in range(NODES)]
        self.probes = {}  # The features of each pending pod, by its UID.
        self._api, self._seed, self._draw = api, seed, Random(seed)
        self._serials = itertools.count()
        self._shared_claims = {}

    def __enter__(self):
        for name in self.node_names:
            self._add_node(name)
        for _ in range(RESIDENTS):
            self._add_resident()
        alone = [[feature] for feature in FEATURES] * 2
        for chosen in alone + [self._draw.sample(list(FEATURES), 3) for _ in range(MIXED_PROBES)]:
            self._add_probe([feature for feature in FEATURES if feature in chosen])
        return self

    def __exit__(self, *_):
        for path in ("/api/v1/nodes", CSI_NODES, *(f"/api/v1/namespaces/{n}/pods" for n in features.NAMESPACES)):
            self._api.delete(path)

    # What features ask for

    def new_name(self, kind):
        return f"{kind}-{self._seed}-{next(self._serials)}"

    def storage_class(self, mode, **fields):
        name = self.new_name("class")
        self._api.post(
            STORAGE_CLASSES, {"metadata": {"name": name}, "provisioner": EBS, "volumeBindingMode": mode} | fields
        )
        return name

    def claim(self, pod, annotations=None, **spec):
        metadata = {"name": self.new_name("claim"), "annotations": annotations}
        self._api.post(
            _in_namespace_of(pod, "persistentvolumeclaims"), {"metadata": metadata, "spec": SMALL_CLAIM | spec}
        )
        return metadata["name"]

    def bound_claim(self, pod, labels=None, source=None, **spec):
        """Bound as the volume controller would leave it. `spec` is the volume's."""
        name = self.new_name("volume")
        spec = {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}} | spec
        spec |= source or {"csi": {"driver": EBS, "volumeHandle": name}}
        self._api.post("/api/v1/persistentvolumes", {"metadata": {"name": name, "labels": labels}, "spec": spec})
        claim = self.claim(
            pod, {"pv.kubernetes.io/bind-completed": "yes"}, volumeName=name, accessModes=spec["accessModes"]
        )
        self._api.patch(_in_namespace_of(pod, f"persistentvolumeclaims/{claim}/status"), {"status": {"phase": "Bound"}})
        return claim

    def shared_claim(self, pod, number, **spec):
        key = (pod["metadata"]["namespace"], number, *spec["accessModes"])
        if key not in self._shared_claims:
            self._shared_claims[key] = self.bound_claim(pod, **spec)
        return self._shared_claims[key]

    def delete_claim(self, pod, claim):
        """Its finalizer keeps it in sight."""
        self._api.delete(_in_namespace_of(pod, f"persistentvolumeclaims/{claim}"))

    # Nodes and pods

    def _add_node(self, name):
        draw = self._draw
        choices = features.NODE_LABELS | {ZONE: features.ZONES}
        labels = {HOSTNAME: name} | {
            key: draw.choice(values) for key, values in choices.items() if draw.random() < 0.88
        }
        taints = [
            {"key": key, "value": draw.choice(features.TAINT_VALUES), "effect": draw.choice(features.EFFECTS)}
            for key in features.TAINT_KEYS
            if draw.random() < 0.2
        ]
        offered = {
            "cpu": draw.choice(["2", "4", "6000m"]),
            "memory": draw.choice(["2Gi", "4Gi", "8Gi"]),
            "ephemeral-storage": draw.choice(["10Gi", "30Gi"]),
            "pods": str(draw.choice([4, 5, 110, 110, 110, 110])),
        } | draw.choice([{}, {features.WIDGET: "1"}, {features.WIDGET: "3"}])
        node = {
            "metadata": {"name": name, "labels": labels},
            "spec": {"taints": taints, "unschedulable": draw.random() < 0.12},
            "status": {
                "allocatable": offered,
                "capacity": offered,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        }
        self._api.post("/api/v1/nodes", node)
        if draw.random() < 0.85:
            self._api.post(CSI_NODES, csi_node(name, volumes=draw.randint(1, 4)))

    def _add_pod(self, chosen, **spec):
        draw = self._draw
        labels = {"fleet": "main", "app": draw.choices(features.APPS, [4, 3, 1, 1])[0]}
        labels |= draw.choice([{}, {"version": "1"}, {"version": "2"}])
        namespace = draw.choices(list(features.NAMESPACES), [6, 2, 1])[0]
        pod = {
            "metadata": {"name": self.new_name("pod"), "namespace": namespace, "labels": labels},
            "spec": {"containers": [container("main")], "automountServiceAccountToken": False} | spec,
        }
        for add in chosen:
            add(draw, pod, self)
        created = self._api.post(_in_namespace_of(pod, "pods"), pod)
        self._add_ephemeral_claims(created)
        return created

    def _add_ephemeral_claims(self, pod):
        name = pod["metadata"]["name"]
        owner = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": pod["metadata"]["uid"], "controller": True}
        for volume in pod["spec"].get("volumes", []):
            if "ephemeral" in volume:
                metadata = {"name": f"{name}-{volume['name']}", "ownerReferences": [owner]}
                claim = volume["ephemeral"]["volumeClaimTemplate"] | {"metadata": metadata}
                self._api.post(_in_namespace_of(pod, "persistentvolumeclaims"), claim)

    def _add_probe(self, chosen):
        tolerations = self._draw.choice([[], [{"operator": "Exists"}]])
        self.probes[self._add_pod(chosen, tolerations=tolerations)["metadata"]["uid"]] = chosen

    def _add_resident(self):
        draw = self._draw
        fate = draw.choices(["stays", "terminating", "finished", "resizing"], [12, 3, 1, 1])[0]
        chances = RESIDENT_FEATURES | ({features.cpu: 1} if fate == "resizing" else {})
        chosen = [feature for feature, chance in chances.items() if draw.random() < chance]
        pod = self._add_pod(chosen, nodeName=draw.choice(self.node_names))
        path = _in_namespace_of(pod, f"pods/{pod['metadata']['name']}")
        if fate == "terminating":
            self._api.call("DELETE", path)  # No kubelet is there to finish it.
        elif fate == "finished":
            self._api.patch(f"{path}/status", {"status": {"phase": draw.choice(["Succeeded", "Failed"])}})
        elif fate == "resizing":
            self._api.patch(f"{path}/status", {"status": self._status_while_resizing(pod)})

    def _status_while_resizing(self, pod):
        held = {"cpu": self._draw.choice(["250m", "1"])}
        statuses = [
            {"name": one["name"], "resources": {"requests": held}, "allocatedResources": held}
            for one in pod["spec"]["containers"][:2]
        ]
        pending = {
            "type": "PodResizePending",
            "status": "True",
            "reason": self._draw.choice(["Deferred", "Infeasible"]),
        }
        return {"phase": "Running", "containerStatuses": statuses, "conditions": [pending]}
