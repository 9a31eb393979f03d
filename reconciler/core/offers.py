"""What can be bought: one offer for each group and zone."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reconciler.core.board import untolerated
from reconciler.core.layout import Layout
from reconciler.core.situation import Situation
from reconciler.core.templates import lasting_taints, template_of
from reconciler.model.groups import Group, NodeTemplate
from reconciler.model.names import HOSTNAME, ZONE
from reconciler.model.nodes import Node
from reconciler.model.objects import DaemonSet
from reconciler.model.pods import Shape
from reconciler.model.selectors import matches


class Offer(Struct, frozen=True, kw_only=True):
    group: Group
    zone: str
    template: NodeTemplate
    daemons: tuple[Shape, ...]

    def node(self, name: str) -> Node:
        labels = {**self.template.labels, HOSTNAME: name}
        return Node(name=name, labels=labels, taints=self.template.taints, allocatable=self.template.allocatable)


def offers_of(situation: Situation, group: Group) -> list[Offer]:
    """AWS picks the zone in a group that spans several, but evens them out, so each comes in its turn."""
    template = template_of(situation, group)
    home = template.labels.get(ZONE)
    return [
        _offer(situation, group, zone, replace(template, labels=_rezoned(template, home, zone))) for zone in group.zones
    ]


def once_started(situation: Situation, group: Group, node: Node) -> Offer:
    """What a node that is still starting will be. A taint that its template lacks is taken to be an agent's."""
    template = template_of(situation, group)
    template = replace(
        template,
        labels={**_rezoned(template, template.labels.get(ZONE), node.labels.get(ZONE)), **node.labels},
        taints=tuple(taint for taint in node.taints if taint in template.taints),
        allocatable={**template.allocatable, **{name: n for name, n in node.allocatable.items() if n}},
    )
    return _offer(situation, group, template.labels.get(ZONE, ""), template)


def once_settled(situation: Situation, group: Group, node: Node) -> Node:
    """What a node that has just turned Ready may yet become. Unless pods were waiting for it, its taints are meant."""
    template, awaited = once_started(situation, group, node).template, node.name in situation.memory.bookings.by_node
    unexplained = lasting_taints(node.taints, situation.settings) if awaited else ()
    taints = tuple(taint for taint in node.taints if taint in template.taints or taint not in unexplained)
    return replace(node, labels=template.labels, allocatable=template.allocatable, taints=taints)


def imagine(layout: Layout, offers: Sequence[Offer], nodes: Iterable[Node] = (), *, exist: bool = True) -> range:
    """Add a node of each offer to the layout, with its DaemonSet pods."""
    first = len(layout.nodes)
    nodes = list(nodes) or [offer.node(f"@{row}") for row, offer in enumerate(offers, first)]
    rows = layout.add_nodes(nodes, exist=exist)
    for row, offer in zip(rows, offers, strict=True):
        layout.volumes.predicted_limits[row] = offer.template.attach_limits
        for daemon in offer.daemons:
            layout.place(daemon, row)
    return rows


def _rezoned(template: NodeTemplate, home: str | None, zone: str | None) -> dict[str, str]:
    return {key: zone if zone and value == home else value for key, value in template.labels.items()}


def _offer(situation: Situation, group: Group, zone: str, template: NodeTemplate) -> Offer:
    daemons = tuple(
        situation.daemon_pod(daemon)
        for daemon in situation.snapshot.all(DaemonSet).values()
        if any(matches(term, template.labels) for term in daemon.shape.node_terms)
        and not untolerated(template.taints, daemon.shape.tolerations)
    )
    return Offer(group=group, zone=zone, template=template, daemons=daemons)
