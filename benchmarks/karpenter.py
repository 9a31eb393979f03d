"""Karpenter's kwok build as a contender. It makes Nodes itself, of the pools' types and at the same prices."""

import json
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from benchmarks.contenders import Contender
from benchmarks.stage import Stage
from tests.support.aws import machines
from tests.support.aws.cloud import ZONES
from tests.support.control_plane import ApiError
from tests.support.kubelets import INSTANCE_TYPE, ZONE, conditions
from tests.support.processes import Child, free_port, loopback_environment

Json = dict[str, Any]
TUNED_KARPENTER = (
    "--batch-idle-duration=100ms",
    "--batch-max-duration=1s",
    "--kube-client-qps=1000",
    "--kube-client-burst=2000",
    "--cpu-requests=2000",
)
KWOK_OVERHEAD = {"cpu": 100, "memory": 10}
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
NODE_CLAIMS = "/apis/karpenter.sh/v1/nodeclaims"
NODE_POOLS = "/apis/karpenter.sh/v1/nodepools"
NODE_CLASSES = "/apis/karpenter.kwok.sh/v1alpha1/kwoknodeclasses"
NODE_CLASS = {"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "default"}
DISRUPTION = {
    "consolidationPolicy": "WhenEmptyOrUnderutilized",
    "consolidateAfter": "5s",
    "budgets": [{"nodes": "100%"}],
}


class Karpenter(Contender):
    def __init__(self, name: str, command: Sequence[str], definitions: Sequence[Json]) -> None:
        super().__init__(name, command)
        self._definitions = definitions
        self._claims: set[str] = set()
        self._stopped = False

    def start(self, world: Stage, *flags: str, boot_seconds: int = 2) -> None:
        """`flags` are Cluster Autoscaler's scale-down timers, for which `consolidateAfter` stands."""
        _define(world, self._definitions)
        _declare_pools(world, boot_seconds)
        world.api.follow(NODE_CLAIMS, lambda change, claim: self._on_claim(world, change, claim["metadata"]["name"]))
        world.api.follow("/api/v1/nodes", lambda change, node: self._on_node(world, change, node))
        offers = world.folder / "instance-types.json"
        instance_types = sorted({group.instance_type for group in world.cloud.groups.values()})
        offers.write_text(json.dumps([_offer(name) for name in instance_types]))
        command = [
            *self.command,
            "--disable-leader-election=true",
            f"--metrics-port={free_port()}",
            f"--health-probe-port={free_port()}",
            f"--instance-types-file-path={offers}",
        ]
        environment = loopback_environment() | {"KUBECONFIG": str(self.kubeconfig(world))}
        world.autoscalers.append(Child(command, world.folder / f"{self.name}.log", environment))

    def await_start(self, world: Stage) -> None:
        world.hold(10)

    def stop(self, world: Stage) -> None:
        world.kill_autoscaler()
        self._stopped = True
        for path in (NODE_CLAIMS, NODE_POOLS, NODE_CLASSES):
            for item in world.api.items(path):
                world.force_delete(f"{path}/{item['metadata']['name']}")

    def nodes_paid_for(self, world: Stage) -> int:
        return len(self._claims)

    def usd_per_hour(self, world: Stage) -> float:
        nodes = world.kubelets.nodes.values()
        return sum(machines.USD_PER_HOUR[node["metadata"]["labels"][INSTANCE_TYPE]] for node in nodes)

    def _on_claim(self, world: Stage, change: str, name: str) -> None:
        """A new NodeClaim is its request for a node."""
        if change == "DELETED":
            self._claims.discard(name)
        elif name not in self._claims and not self._stopped:
            self._claims.add(name)
            world.cloud.grown_at.append(time.time())

    def _on_node(self, world: Stage, change: str, node: Json) -> None:
        if change == "ADDED" and not node["status"].get("conditions") and not self._stopped:
            path = f"/api/v1/nodes/{node['metadata']['name']}/status"
            with suppress(ApiError):  # The node may be gone by now.
                world.api.patch(path, {"status": {"conditions": conditions("Ready")}})


def karpenters(binary: Path, crds: Path) -> list[Contender]:
    definitions = [yaml.safe_load(path.read_bytes()) for path in sorted(crds.glob("*.yaml"))]
    kinds = {found["spec"]["names"]["kind"] for found in definitions if isinstance(found, dict)}
    if missing := {"KWOKNodeClass", "NodeClaim", "NodePool"} - kinds:
        raise ValueError(f"{crds} does not define {', '.join(sorted(missing))}")
    return [
        Karpenter("karpenter", [str(binary)], definitions),
        Karpenter("karpenter-tuned", [str(binary), *TUNED_KARPENTER], definitions),
    ]


def _define(world: Stage, definitions: Sequence[Json]) -> None:
    def established(definition: Json) -> bool:
        return any(
            c["type"] == "Established" and c["status"] == "True" for c in definition["status"]["conditions"] or ()
        )

    if not world.api.items(DEFINITIONS):
        for definition in definitions:
            world.api.post(DEFINITIONS, definition)
    world.until(lambda: all(map(established, world.api.items(DEFINITIONS))), "Karpenter's CRDs to be served")


def _declare_pools(world: Stage, boot_seconds: int) -> None:
    """One NodePool for the tainted groups' types and one for the rest, so that it chooses freely among them."""
    header = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "default"}}
    world.api.post(NODE_CLASSES, header | {"spec": {"nodeRegistrationDelay": f"{boot_seconds}s"}})
    for name, tainted in (("default", False), ("tainted", True)):
        if groups := [group for group in world.cloud.groups.values() if bool(group.taints) == tainted]:
            types = _one_of(INSTANCE_TYPE, *sorted({group.instance_type for group in groups}))
            template = {"spec": {"nodeClassRef": NODE_CLASS, "requirements": [types], "taints": groups[0].taints}}
            header = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": name}}
            world.api.post(NODE_POOLS, header | {"spec": {"template": template, "disruption": DISRUPTION}})


def _offer(instance_type: str) -> Json:
    """An instance type whose allocatable, after kwok's fixed overhead, equals the other contenders'."""
    amounts = {key: value + KWOK_OVERHEAD.get(key, 0) for key, value in machines.allocatable(instance_type).items()}
    on_demand = _one_of("karpenter.sh/capacity-type", "on-demand")
    terms = {"Price": machines.USD_PER_HOUR[instance_type], "Available": True}
    return {
        "name": instance_type,
        "architecture": "amd64",
        "operatingSystems": ["linux"],
        "resources": machines.quantities(amounts),
        "offerings": [terms | {"Requirements": [on_demand, _one_of(ZONE, zone)]} for zone in ZONES],
    }


def _one_of(key: str, *values: str) -> Json:
    return {"key": key, "operator": "In", "values": list(values)}
