"""What the saved nodes cost, beside what the stack's pools would."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from reconciler.core.vertical.savings import HOURS_A_MONTH
from reconciler.model.groups import Market
from reconciler.model.machines import find_machine
from reconciler.model.markets import market_of
from reconciler.model.names import INSTANCE_TYPE, POOL_LABEL, ZONE
from reconciler.model.nodes import Node
from reconciler.model.phrases import counted, listed
from reconciler.simulation.documents import BadFile
from reconciler.simulation.what_if.replay import Misfit, misfits, replay
from reconciler.simulation.what_if.saved import Saved
from reconciler.simulation.what_if.stack import StackFile
from reconciler.simulation.what_if.workload import Origin, is_fargate, replayed
from reconciler.simulation.what_if.zones import is_zone, map_zones, moved, zones_named
from reconciler.simulation.workloads import Workload

_POOL_LABELS = (POOL_LABEL, "eks.amazonaws.com/nodegroup", "karpenter.sh/nodepool", "alpha.eksctl.io/nodegroup-name")


class Row(Struct, frozen=True, kw_only=True, rename="camel"):
    pool: str
    instance_type: str
    market: Market
    nodes: int
    usd_per_month: float | None  # None for a type that is not known.


class Bill(Struct, frozen=True, kw_only=True, rename="camel"):
    nodes: int
    usd_per_month: float
    rows: Sequence[Row]


class Comparison(Struct, frozen=True, kw_only=True, rename="camel"):
    zones: Sequence[str]
    moved_zones: Mapping[str, str]
    pods: int  # DaemonSets' aside.
    daemon_sets: int
    saved: Bill | None
    replayed: Bill
    change_usd_per_month: float | None  # None unless nodes were saved and all have a price.
    misfits: Sequence[Misfit]
    passed_over: Mapping[str, int]
    notes: Sequence[str]


def compare(stack_file: Path, files: Sequence[Path], say: Callable[[str], None] = lambda _: None) -> Comparison:
    written = StackFile(stack_file)
    say(f"Reading {listed([file.name for file in files])}")
    saved = Saved(files)
    work = replayed(saved)
    workloads = [one.value for one in work.resources if isinstance(one.value, Workload)]
    pods = sum(one.replicas for one in workloads if one.kind != "DaemonSet")
    if not pods:
        raise BadFile(f"{listed([str(file) for file in files])}: no pods to replay; add `kubectl get pods -A -o json`")
    node_zones = set(filter(is_zone, (node.labels.get(ZONE, "") for node in saved.nodes.values())))
    named_zones = zones_named(work.resources)
    stack = written.stack(node_zones or named_zones)
    elsewhere = map_zones(node_zones | named_zones, stack.region, stack.zones)
    moves = {} if node_zones and node_zones.isdisjoint(elsewhere) else elsewhere

    say(f"Replaying {counted(pods, 'pod')}")
    simulation, at_rest = replay(stack, [moved(one, moves) for one in work.resources] if moves else work.resources)
    before = _bill(node for node in saved.nodes.values() if not is_fargate(node)) if saved.nodes else None
    after = _bill(simulation.nodes())
    priced = before and all(row.usd_per_month is not None for row in before.rows)
    notes = [*_doubts(saved, before, work.origins.values())]
    if not at_rest:
        notes.append("Nodes were still being replaced when the replay ended, so the cost may yet fall a little.")
    return Comparison(
        zones=stack.zones,
        moved_zones=moves,
        pods=pods,
        daemon_sets=sum(one.kind == "DaemonSet" for one in workloads),
        saved=before,
        replayed=after,
        change_usd_per_month=round(after.usd_per_month - before.usd_per_month, 2) if before and priced else None,
        misfits=misfits(simulation, work.origins, stack),
        passed_over=dict(sorted(saved.passed_over.items())),
        notes=notes,
    )


def _bill(nodes: Iterable[Node]) -> Bill:
    """Both sides are priced alike, by their nodes' labels."""
    counts = Counter((_pool_of(node), node.labels.get(INSTANCE_TYPE, ""), market_of(node)) for node in nodes)
    rows = []
    for (pool, name, market), count in sorted(counts.items()):
        machine = find_machine(name)
        usd = round(machine.usd_per_hour(market) * count * HOURS_A_MONTH, 2) if machine else None
        rows.append(Row(pool=pool, instance_type=name, market=market, nodes=count, usd_per_month=usd))
    total = round(math.fsum(row.usd_per_month or 0 for row in rows), 2)
    return Bill(nodes=counts.total(), usd_per_month=total, rows=rows)


def _pool_of(node: Node) -> str:
    return next((node.labels[label] for label in _POOL_LABELS if label in node.labels), "")


def _doubts(saved: Saved, bill: Bill | None, origins: Iterable[Origin]) -> Iterator[str]:
    """How what was left unsaved bears on the comparison."""
    if bill is None:
        yield "No nodes were saved, so there is no cost to compare with; add `kubectl get nodes -o json`."
    elif unpriced := sum(row.nodes for row in bill.rows if row.usd_per_month is None):
        yield f"The costs are not compared: the instance type of {counted(unpriced, 'saved node')} is not known."
    controllers = {origin.controller: origin for origin in origins}
    daemons = [name.partition("/")[2] for name in controllers if name.startswith("DaemonSet/")]
    if not daemons:
        yield "No DaemonSets or pods of theirs were saved, so nodes have more room than they would; give kubectl -A."
    elif unsaved := [key for key in daemons if key not in saved.entries["DaemonSet"]]:
        yield f"The node affinity of DaemonSets that were not saved is unknown, and taken as none: {listed(unsaved)}."
    if saved.pods and (bare := saved.nodes.keys() - {pod.node_name for pod in saved.pods}):
        yield f"No saved pod ran on {counted(len(bare), 'saved node')}. If pods are missing, the saving is overstated."
    if templates := [name for name, origin in controllers.items() if not origin.pods]:
        yield f"With no pods saved, these come from templates, without injected sidecars: {listed(templates)}."
    if any(pod.shape.claims for pod in saved.pods) and not saved.entries["PersistentVolume"]:
        yield "No volumes were saved, so each is taken to be EBS, in the zone of its pod's node if that was saved."
