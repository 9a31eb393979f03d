"""What each VPA's recommendation would change, and what that is worth."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from reconciler.core.vertical.admission import admit
from reconciler.core.vertical.rulebook import Rulebook, in_charge
from reconciler.core.vertical.wards import sort_pods
from reconciler.model.machines import find_machine
from reconciler.model.markets import market_of
from reconciler.model.names import CPU, INSTANCE_TYPE, MEMORY
from reconciler.model.nodes import Node
from reconciler.model.pods import Pod
from reconciler.model.vertical import Topic, Vpa

HOURS_A_MONTH = 730
BYTES_PRICED_AS_A_MILLICORE = 8 * 2**30 / 1000  # Across EC2's families, a core costs about as much as 8 GiB.


class Saving(Struct, frozen=True, kw_only=True, rename="camel"):
    """Requests are the mean over the pods."""

    vpa: str
    mode: str
    pods: int
    millicores: int
    recommended_millicores: int
    memory_bytes: int
    recommended_memory_bytes: int
    usd_per_month: float  # Negative for pods that need more.
    unpriced_pods: int  # On no node, or on one of an unknown type.
    conditions: list[str]


def savings(pods: Iterable[Pod], nodes: Mapping[str, Node], rulebook: Rulebook) -> list[Saving]:
    """Largest first. A pod counts once: under the VPA in charge of it, or else the oldest with a recommendation."""
    by_vpa: dict[str, list[Pod]] = defaultdict(list)
    for key, ward in sort_pods(pods, rulebook).by_vpa.items():
        for pod in ward.pods:
            matching = rulebook.matching(rulebook.controllers(pod.shape, pod.owner))
            advising = [vpa for vpa in matching if vpa.status.recommendation]
            if advising and (in_charge(advising) or advising[0]).key == key:
                by_vpa[key].append(pod)
    found = [_saving(rulebook.vpas[key], its_pods, nodes, rulebook) for key, its_pods in by_vpa.items()]
    return sorted(found, key=lambda one: (-one.usd_per_month, one.vpa))


def _saving(vpa: Vpa, pods: list[Pod], nodes: Mapping[str, Node], rulebook: Rulebook) -> Saving:
    bounds = rulebook.bounds(pods[0].shape.namespace)
    admitted = {sizing: admit(sizing, vpa, bounds) for sizing in {pod.sizing for pod in pods}}
    before, after = [pod.sizing for pod in pods], [admitted[pod.sizing] for pod in pods]
    rates = [_usd_per_millicore_hour(nodes.get(pod.node_name)) for pod in pods]
    usd_per_hour = sum(
        rate * (_worth(old.request(CPU), old.request(MEMORY)) - _worth(new.request(CPU), new.request(MEMORY)))
        for rate, old, new in zip(rates, before, after, strict=True)
    )
    return Saving(
        vpa=vpa.key,
        mode=vpa.mode,
        pods=len(pods),
        millicores=sum(one.request(CPU) for one in before) // len(pods),
        recommended_millicores=sum(one.request(CPU) for one in after) // len(pods),
        memory_bytes=sum(one.request(MEMORY) for one in before) // len(pods),
        recommended_memory_bytes=sum(one.request(MEMORY) for one in after) // len(pods),
        usd_per_month=round(usd_per_hour * HOURS_A_MONTH, 2),
        unpriced_pods=rates.count(0),
        conditions=[one.type for one in vpa.status.conditions if one.holds and one.type != Topic.PROVIDED],
    )


def _usd_per_millicore_hour(node: Node | None) -> float:
    """A GPU's price is not saved by asking for less CPU, so such a node is priced by its cores and memory alone."""
    machine = find_machine(node.labels.get(INSTANCE_TYPE, "")) if node else None
    if not (node and machine):
        return 0
    machine = replace(machine, gpus=0, listed_usd_per_hour=0) if machine.gpus else machine
    whole = _worth(node.allocatable.get(CPU, 0), node.allocatable.get(MEMORY, 0))
    return machine.usd_per_hour(market_of(node)) / whole if whole else 0


def _worth(millicores: int, memory_bytes: int) -> float:
    return millicores + memory_bytes / BYTES_PRICED_AS_A_MILLICORE
