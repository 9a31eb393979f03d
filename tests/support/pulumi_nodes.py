"""The node that an instance becomes, worked out from its user data as nodeadm and the kubelet would."""

import base64
import email

import yaml

from reconciler.model.quantities import MIB, parse_amount
from tests.support.kubelets import conditions

MEMORY_SEEN_BY_KUBELET = 0.95


def user_data_parts(encoded):
    """Each part's text, by its content type."""
    document = email.message_from_bytes(base64.b64decode(encoded))
    return {part.get_content_type(): part.get_payload(decode=True).decode() for part in document.get_payload()}


def node_config(encoded):
    return yaml.safe_load(user_data_parts(encoded)["application/node.eks.aws"])["spec"]


def labels_and_taints(encoded):
    flags = dict(flag.split("=", 1) for flag in node_config(encoded)["kubelet"]["flags"])
    labels = dict(pair.split("=") for pair in flags["--node-labels"].split(","))
    taints = []
    for text in filter(None, flags.get("--register-with-taints", "").split(",")):
        pair, effect = text.split(":")
        key, _, value = pair.partition("=")
        taints.append({"key": key, "value": value, "effect": effect})
    return labels, taints


def allocatable_of(encoded, cores, memory_mib):
    config = node_config(encoded)["kubelet"]["config"]
    reserved = {name: parse_amount(name, quantity) for name, quantity in config["kubeReserved"].items()}
    evicting_below = parse_amount("memory", config["evictionHard"]["memory.available"])
    return {
        "cpu": f"{cores * 1000 - reserved['cpu']}m",
        "memory": str(int(memory_mib * MEMORY_SEEN_BY_KUBELET) * MIB - reserved["memory"] - evicting_below),
        "pods": str(config["maxPods"]),
    }


class Nodes:
    """Keeps a control plane's nodes in step with the instances of the groups in moto."""

    def __init__(self, api, aws):
        self._api, self._ec2, self._autoscaling = api, aws.client("ec2"), aws.client("autoscaling")
        self._joined = set()

    def sync(self):
        groups = self._autoscaling.describe_auto_scaling_groups()["AutoScalingGroups"]
        instances = {instance["InstanceId"]: group for group in groups for instance in group["Instances"]}
        for name in instances.keys() - self._joined:
            self._api.post("/api/v1/nodes", self._node(name, instances[name]))
        for name in self._joined - instances.keys():
            self._api.delete(f"/api/v1/nodes/{name}")
        self._joined = set(instances)

    def _node(self, name, group):
        template, (zone,) = group["LaunchTemplate"], group["AvailabilityZones"]
        data = self._ec2.describe_launch_template_versions(
            LaunchTemplateId=template["LaunchTemplateId"], Versions=[template["Version"]]
        )["LaunchTemplateVersions"][0]["LaunchTemplateData"]
        (machine,) = self._ec2.describe_instance_types(InstanceTypes=[data["InstanceType"]])["InstanceTypes"]
        room = allocatable_of(data["UserData"], machine["VCpuInfo"]["DefaultVCpus"], machine["MemoryInfo"]["SizeInMiB"])
        labels, taints = labels_and_taints(data["UserData"])
        labels |= {
            "kubernetes.io/hostname": name,
            "kubernetes.io/os": "linux",
            "kubernetes.io/arch": "amd64",
            "topology.kubernetes.io/zone": zone,
            "node.kubernetes.io/instance-type": data["InstanceType"],
        }
        return {
            "metadata": {"name": name, "labels": labels},
            "spec": {"providerID": f"aws:///{zone}/{name}", "taints": taints},
            "status": {"capacity": room, "allocatable": room, "conditions": conditions("Ready")},
        }
