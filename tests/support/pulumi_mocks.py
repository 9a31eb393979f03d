"""Runs a Pulumi program in this process against mocks, and gives what it declared, with the dependency graph."""

import asyncio
import contextvars
import json
import os
from dataclasses import dataclass, field
from unittest import mock

import pulumi
import yaml
from pulumi.runtime import mocks, rpc, settings, stack

from infra.stack import main
from tests.support.pulumi_offline.plugin import from_wire

ACCOUNT_ID = "123456789012"
ZONES = [f"us-east-1{letter}" for letter in "abcdf"]
GROUP = "aws:autoscaling/group:Group"
TEMPLATE = "aws:ec2/launchTemplate:LaunchTemplate"
DIGEST = "sha256:" + "d1" * 32
RUNNING_CLUSTER = {
    "arn": f"arn:aws:eks:us-east-1:{ACCOUNT_ID}:cluster/running",
    "endpoint": "https://cluster.example",
    "certificateAuthority": {"data": "Y2E="},
    "certificateAuthorities": [{"data": "Y2E="}],
    "kubernetesNetworkConfig": {"serviceIpv4Cidr": "172.20.0.0/16"},
    "kubernetesNetworkConfigs": [{"serviceIpv4Cidr": "172.20.0.0/16"}],
    "vpcConfig": {"clusterSecurityGroupId": "sg-c1", "subnetIds": ["subnet-a", "subnet-b", "subnet-public"]},
    "accessConfigs": [{"authenticationMode": "API_AND_CONFIG_MAP"}],
    "version": "1.35",
    "tags": {},
}


def _subnet(zone, vpc="vpc-1", public=False):
    return {"availabilityZone": f"us-east-1{zone}", "vpcId": vpc, "mapPublicIpOnLaunch": public}


SUBNETS = {
    "subnet-a": _subnet("a"),
    "subnet-a2": _subnet("a"),
    "subnet-b": _subnet("b"),
    "subnet-public": _subnet("c", public=True),
    "subnet-elsewhere": _subnet("c", vpc="vpc-2"),
}


@dataclass
class Account(pulumi.runtime.Mocks):
    """What is in AWS before the program runs. It has one cluster, `running`."""

    cluster: dict = field(default_factory=dict)  # How that cluster differs from RUNNING_CLUSTER.
    has_pod_identity: bool = True
    not_offered: dict = field(default_factory=dict)  # The zones that lack each instance type.
    group_tags: dict = field(default_factory=dict)  # By group name.

    def new_resource(self, args):
        outputs = {"name": args.name, "arn": f"arn:{args.name}", "allocationId": args.name, "latestVersion": 1}
        outputs |= {"repositoryUrl": "registry.example/tidepool", "digest": DIGEST}
        return f"{args.name}-id", outputs | args.inputs | (RUNNING_CLUSTER if "eks/cluster" in args.typ else {})

    def call(self, args):
        given = args.args
        filters = {each["name"]: each["values"] for each in given.get("filters", [])}
        answers = {
            "getAddon": lambda: {} if self.has_pod_identity else ({}, [("addonName", "not found")]),
            "getAddonVersion": lambda: {"version": f"default-for-{given['kubernetesVersion']}"},
            "getAmiIds": lambda: {"names": self._groups(filters)},
            "getAuthorizationToken": lambda: {"userName": "AWS", "password": "registry-password"},
            "getAvailabilityZones": lambda: {"names": ZONES[::-1]},
            "getCallerIdentity": lambda: {"accountId": ACCOUNT_ID},
            "getCluster": lambda: RUNNING_CLUSTER | self.cluster,
            "getClusters": lambda: {"names": ["running"]},
            "getInstanceTypeOfferings": lambda: self._offerings(filters["instance-type"]),
            "getKey": lambda: {"arn": f"arn:{given['keyId']}"},
            "getParameter": lambda: {"insecureValue": f"image at {given['name']}"},
            "getPartition": lambda: {"partition": "aws"},
            "getRegion": lambda: {"region": "us-east-1"},
            "getSubnet": lambda: SUBNETS[given["id"]] | {"id": given["id"]},
            "getSubnets": lambda: {"ids": [each for each in filters["subnet-id"] if each in SUBNETS]},
        }
        return answers[args.token.rpartition(":")[2]]()

    def _groups(self, filters):
        assert all(1 <= len(values) <= 5 for values in filters.values()), "AWS takes 1 to 5 values in a filter"
        return [
            name
            for name, tags in self.group_tags.items()
            if all(tags.get(key.removeprefix("tag:")) in values for key, values in filters.items())
        ]

    def _offerings(self, types):
        pairs = [(zone, name) for zone in ZONES for name in types if zone not in self.not_offered.get(name, ())]
        return {"locations": [zone for zone, _ in pairs], "instanceTypes": [name for _, name in pairs]}


@dataclass(eq=False)
class Resource:
    type: str
    name: str
    inputs: dict
    secret_inputs: set
    ignored: list
    dependencies: list = field(repr=False)

    def __getitem__(self, key):
        return self.inputs[key]

    @property
    def prerequisites(self):
        """Everything that is made before it, and deleted after it."""
        found, waiting = set(), list(self.dependencies)
        while waiting:
            if (resource := waiting.pop()) not in found:
                found.add(resource)
                waiting += resource.dependencies
        return found


class Declared(mocks.MockMonitor):
    """The program's resources, components aside. A kind is a type token or its end, such as `Subnet`."""

    def __init__(self, account):
        super().__init__(account)
        self._by_urn = {}

    def RegisterResource(self, request):  # noqa: N802
        response = super().RegisterResource(request)
        if request.custom:
            assert response.urn not in self._by_urn, f"{response.urn} is declared twice"
            before = [*request.dependencies, request.provider.rpartition("::")[0]]
            self._by_urn[response.urn] = Resource(
                type=request.type,
                name=request.name,
                inputs=from_wire(request.object),
                secret_inputs={key for key, value in request.object.items() if rpc._special_secret_sig in str(value)},
                ignored=list(request.ignoreChanges),
                dependencies=[self._by_urn[urn] for urn in before if urn in self._by_urn],
            )
        return response

    def all(self, kind=""):
        found = [each for each in self._by_urn.values() if not kind or f":{each.type}".endswith(f":{kind}")]
        return sorted(found, key=lambda each: (each.name, each.type))

    def one(self, kind, name_part=""):
        """The one with just this name, or else with this in its name."""
        matches = [each for each in self.all(kind) if name_part in each.name]
        (found,) = [each for each in matches if each.name == name_part] or matches
        return found


def run_program(program, account=None, config=None):
    declared = Declared(account or Account())

    async def run():
        pulumi.runtime.set_mocks(declared.mocks, "tidepool", "test", preview=False, monitor=declared)
        await stack.run_pulumi_func(program)

    def isolated():
        settings.reset_options()
        asyncio.run(run())

    with mock.patch.dict(os.environ, PULUMI_CONFIG=json.dumps(config or {})):
        contextvars.Context().run(isolated)
    return declared


def engine_config(text):
    """The keys of a stack file as the engine passes them. Those with no namespace are `tidepool:`'s."""
    return {
        key if ":" in key else f"tidepool:{key}": value if isinstance(value, str) else json.dumps(value)
        for key, value in yaml.safe_load(text).items()
    }


def run_stack(text, account=None):
    """Run the project's own program on these config keys."""
    return run_program(main, account, engine_config(text))
