"""Everything that needs room, as a count of pods for each shape."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import inf

from reconciler.core.horizontal.headroom import headroom
from reconciler.core.horizontal.look_ahead import look_ahead
from reconciler.core.quotas import Quotas
from reconciler.core.replicas import expected_replicas
from reconciler.core.situation import Situation
from reconciler.core.spare_seat import at_risk, seat_for
from reconciler.core.vertical.rulebook import Outlook
from reconciler.model.names import CPU, GPU, MEMORY
from reconciler.model.nodes import Node
from reconciler.model.pods import Pod, Shape

BYTES_WORTH_A_MILLICORE = 2**32 // 1000  # A general-purpose instance has 4 GiB a core.
MILLICORES_WORTH_A_GPU = 32_000


@dataclass(slots=True)
class Demand:
    counts: Counter[Shape] = field(default_factory=Counter)
    pending: dict[Shape, list[Pod]] = field(default_factory=dict)
    unproven: list[Counter[Shape]] = field(default_factory=list)  # By template. Not part of `counts`.
    spare: Counter[Shape] = field(default_factory=Counter)  # For pods that may never come. Not part of `counts`.
    displaced: list[Pod] = field(default_factory=list)  # Still on nodes that are certain to go.
    preempting: list[Pod] = field(default_factory=list)  # The scheduler is making room for them.
    next_due_at: float = inf  # When a pod that was too young to count comes of age.


def gather(situation: Situation) -> Demand:
    demand = Demand()
    quotas = Quotas(situation.snapshot)
    expected = expected_replicas(situation, quotas)
    # Only the scheduler knows whether preempting an expendable pod will do.
    residents = situation.snapshot.table.census.rows if expected or situation.snapshot.pending else ()
    awaits_verdict = any(map(situation.is_expendable, residents))
    for pod in _waiting(situation, demand, awaits_verdict):
        demand.pending.setdefault(pod.shape, []).append(pod)
    demand.counts.update({shape: len(pods) for shape, pods in demand.pending.items()})
    for shapes, proven in () if awaits_verdict else expected:
        (demand.counts.update if proven else demand.unproven.append)(shapes)
    for node in situation.fleet.displaced():
        demand.displaced += needing_room(situation, node)
    demand.counts.update(map(situation.successor, demand.displaced))
    for outlook in situation.snapshot.all(Outlook).values():
        demand.counts.update(outlook.wanted)
    demand.spare = look_ahead(situation, quotas) + headroom(situation)
    if not demand.unproven and (shapes_at_risk := at_risk(situation)):
        demand.spare[seat_for(max(shapes_at_risk, key=bulk))] += 1
    return demand


def needing_room(situation: Situation, node: Node) -> list[Pod]:
    """The node's pods whose replacements do not exist yet. A StatefulSet waits for the old pod to be gone."""
    return [
        pod
        for pod in situation.snapshot.pods_on(node.name)
        if not pod.shape.daemon
        and pod.owner
        and (not pod.shape.terminating or pod.owner.kind == "StatefulSet")
        and not situation.is_expendable(pod.shape)
    ]


def bulk(shape: Shape) -> float:
    requests = shape.requests
    memory = requests.get(MEMORY, 0) / BYTES_WORTH_A_MILLICORE
    return requests.get(CPU, 0) + memory + requests.get(GPU, 0) * MILLICORES_WORTH_A_GPU


def in_order(shapes: Iterable[Shape]) -> list[Shape]:
    """Important pods first, then large ones; those that follow others come after them."""
    return sorted(shapes, key=lambda shape: (-shape.priority, bool(shape.affinity), -bulk(shape)))


def _waiting(situation: Situation, demand: Demand, awaits_verdict: bool) -> Iterator[Pod]:
    starting = {node.name for roster in situation.fleet for node in roster.starting}
    for pod in situation.snapshot.pending.values():
        if not situation.buys_for(pod.shape, pod.handling) or (awaits_verdict and not pod.unschedulable):
            continue
        delay_seconds = situation.delay_seconds(pod.handling)
        if delay_seconds and situation.now < pod.created_at + delay_seconds:
            demand.next_due_at = min(demand.next_due_at, pod.created_at + delay_seconds)
        elif pod.nominated_node and pod.nominated_node not in starting and _is_preempting(situation, pod):
            demand.preempting.append(pod)
        else:
            yield pod


def _is_preempting(situation: Situation, pod: Pod) -> bool:
    residents = situation.snapshot.pods_on(pod.nominated_node)
    return any(other.shape.priority < pod.shape.priority and not other.shape.daemon for other in residents)
