"""Stands in for every kubelet and for the cloud controller: nodes join and leave, pods start and stop."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from random import Random

import urllib3

from tests.support.aws import machines
from tests.support.aws.cloud import REGION
from tests.support.control_plane import ApiError

ZONE = "topology.kubernetes.io/zone"
EBS_ZONE = "topology.ebs.csi.aws.com/zone"
HOSTNAME = "kubernetes.io/hostname"
INSTANCE_TYPE = "node.kubernetes.io/instance-type"
STOP_SECONDS = "test.tidepool.io/stop-seconds"  # A pod annotation: how long it takes to stop.
NOT_READY = {"key": "node.kubernetes.io/not-ready", "effect": "NoSchedule"}
CSI_NODES = "/apis/storage.k8s.io/v1/csinodes"
ATTACHABLE_VOLUMES = 25


@dataclass(frozen=True, slots=True)
class Pod:
    path: str
    app: str
    node: str | None
    nominated_node: str | None
    unschedulable: bool
    running: bool
    stopping: bool
    daemon: bool


def conditions(*kinds, status="True"):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return [{"type": kind, "status": status, "lastTransitionTime": now} for kind in kinds]


def node_name(instance):
    """Not the instance's id, so that mixing up the two shows."""
    return instance.id.replace("i-", "node-", 1)


def node_of(group, instance):
    disk = {"ephemeral-storage": "80Gi"}
    labels = {
        HOSTNAME: node_name(instance),
        ZONE: group.zone,
        EBS_ZONE: group.zone,
        INSTANCE_TYPE: instance.instance_type,
        "topology.kubernetes.io/region": REGION,
        "kubernetes.io/os": "linux",
        "kubernetes.io/arch": machines.architecture(instance.instance_type),
    }
    return {
        "metadata": {"name": node_name(instance), "labels": labels | group.labels},
        "spec": {"providerID": f"aws:///{group.zone}/{instance.id}", "taints": [NOT_READY, *group.taints]},
        "status": {
            "capacity": machines.quantities(machines.capacity(instance.instance_type)) | disk,
            "allocatable": machines.quantities(machines.allocatable(instance.instance_type)) | disk,
            "conditions": conditions("Ready", status="False"),
        },
    }


def csi_node(name, volumes=ATTACHABLE_VOLUMES):
    driver = {"name": "ebs.csi.aws.com", "nodeID": name, "topologyKeys": [EBS_ZONE], "allocatable": {"count": volumes}}
    migrated = {"storage.alpha.kubernetes.io/migrated-plugins": "kubernetes.io/aws-ebs"}
    return {"metadata": {"name": name, "annotations": migrated}, "spec": {"drivers": [driver]}}


def _pod_of(raw):
    metadata, status = raw["metadata"], raw["status"]
    deleted = "deletionTimestamp" in metadata
    return Pod(
        path=f"/api/v1/namespaces/{metadata['namespace']}/pods/{metadata['name']}",
        app=metadata.get("labels", {}).get("app", ""),
        node=raw["spec"].get("nodeName"),
        nominated_node=status.get("nominatedNodeName"),
        unschedulable=_has_reason(raw, "Unschedulable"),
        running=status.get("phase") == "Running" and not deleted,
        stopping=deleted and _stop_seconds(raw) > 0,
        daemon=any(owner["kind"] == "DaemonSet" for owner in metadata.get("ownerReferences", [])),
    )


def _has_reason(raw, reason):
    return any(condition.get("reason") == reason for condition in raw["status"].get("conditions", []))


def _stop_seconds(raw):
    """As a kubelet does, cut a slow stop short at the grace period."""
    metadata = raw["metadata"]
    wanted = float(metadata.get("annotations", {}).get(STOP_SECONDS, 0))
    return min(wanted, metadata.get("deletionGracePeriodSeconds", 0))


class Kubelets:
    def __init__(self, api, cloud):
        self.boot_seconds = 0.0
        self.registers_at_share = 0.75  # Of the boot.
        self.evicted = []
        self.killed = []  # Pods that were still running when their instance went away.
        self._pods, self._nodes = {}, {}
        self._api, self._cloud = api, cloud
        self._joined, self._starting = set(), set()
        self._workers = ThreadPoolExecutor(4)

    def start(self):
        self._api.follow("/api/v1/pods", self._on_pod)
        self._api.follow("/api/v1/nodes", self._on_node)
        threading.Thread(target=self._mirror_instances, daemon=True).start()

    @property
    def pods(self):
        """By UID. Like `nodes`, a copy that the watches will not change under the reader."""
        return self._pods.copy()

    @property
    def nodes(self):
        return self._nodes.copy()

    def ready_nodes(self):
        return sum(NOT_READY not in node["spec"].get("taints", []) for node in self.nodes.values())

    def _mirror_instances(self):
        while not self._api.stopped.wait(0.1):
            self._cloud.converge()
            with self._cloud.lock:
                alive = {node_name(i): (group, i) for group in self._cloud.groups.values() for i in group.live}
            for group, instance in alive.values():
                if not group.never_joins:
                    self._boot(group, instance)
            for name in self._joined - alive.keys():
                self._leave(name)

    def _boot(self, group, instance):
        """As on EKS, a node registers some seconds before it is Ready, and nodes become Ready one by one."""
        name, age = node_name(instance), time.time() - instance.launched_at
        if name not in self._joined and age >= self.registers_at_share * self.boot_seconds:
            self._joined.add(name)
            self._starting.add(name)
            self._send(self._api.post, CSI_NODES, csi_node(name))
            self._send(self._api.post, "/api/v1/nodes", node_of(group, instance))
        elif name in self._starting and name in self._nodes and age >= Random(name).uniform(0.9, 1) * self.boot_seconds:
            self._starting.remove(name)
            self._send(self._become_ready, f"/api/v1/nodes/{name}")

    def _become_ready(self, path):
        node = self._api.patch(f"{path}/status", {"status": {"conditions": conditions("Ready")}})
        taints = [taint for taint in node["spec"].get("taints", []) if taint != NOT_READY]
        unchanged = {"resourceVersion": node["metadata"]["resourceVersion"]}
        try:
            self._api.patch(path, {"metadata": unchanged, "spec": {"taints": taints}})
        except ApiError:
            self._send(self._become_ready, path)

    def _leave(self, name):
        self._joined.remove(name)
        self.killed += [p for p in self.pods.values() if p.node == name and (p.running or p.stopping) and not p.daemon]
        self._send(self._api.delete, f"/api/v1/nodes/{name}")
        self._send(self._api.delete, f"{CSI_NODES}/{name}")

    def _on_node(self, change, node):
        name = node["metadata"]["name"]
        if change != "DELETED":
            self._nodes[name] = node
            return
        self._nodes.pop(name, None)
        for pod in self.pods.values():
            if pod.node == name:
                self._send(self._api.delete, pod.path)

    def _on_pod(self, change, raw):
        pod, uid = _pod_of(raw), raw["metadata"]["uid"]
        if change == "DELETED":
            self._pods.pop(uid, None)
            if _has_reason(raw, "EvictionByEvictionAPI") and not pod.daemon:
                self.evicted.append(pod)
            return
        self._pods[uid] = pod
        if "deletionTimestamp" in raw["metadata"]:
            self._stop_pod(pod, uid, _stop_seconds(raw))
        elif pod.node and raw["status"].get("phase") == "Pending":
            passed = conditions("PodScheduled", "Initialized", "ContainersReady", "Ready")
            started = {"phase": "Running", "startTime": passed[0]["lastTransitionTime"], "conditions": passed}
            self._send(self._api.patch, f"{pod.path}/status", {"status": started})

    def _stop_pod(self, pod, uid, seconds):
        only_this_one = {"gracePeriodSeconds": 0, "preconditions": {"uid": uid}}
        timer = threading.Timer(seconds, self._send, (self._api.call, "DELETE", pod.path, only_this_one))
        timer.daemon = True
        timer.start()

    def _send(self, call, *arguments):
        """Make a call in the background, waiting out an API server that is down or still starting."""

        def send():
            while not self._api.stopped.is_set():
                with suppress(urllib3.exceptions.HTTPError):
                    try:
                        return call(*arguments)
                    except ApiError as error:
                        if error.status in (404, 409):  # The object is gone, or already as we want it.
                            return None
                self._api.stopped.wait(0.2)
            return None

        with suppress(RuntimeError):  # The interpreter is shutting down.
            self._workers.submit(send)
