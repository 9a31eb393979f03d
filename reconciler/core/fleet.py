"""Sorts the instances of each group by how far they have come: asked for, joining, serving or going."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from reconciler.core.causes import TERMS
from reconciler.core.memory import Lasting
from reconciler.core.pool_bounds import with_pool_bounds
from reconciler.core.state import Snapshot
from reconciler.model.groups import Group
from reconciler.model.names import GPU, ZONE
from reconciler.model.nodes import Cause, Node, Phase, Taint
from reconciler.model.plan import NodeCounts
from reconciler.model.settings import Settings

STARTUP_TAINTS = (
    "node.kubernetes.io/not-ready",
    "node.kubernetes.io/network-unavailable",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "ebs.csi.aws.com/agent-not-ready",
    "efs.csi.aws.com/agent-not-ready",
    "node.cilium.io/agent-not-ready",
)
STARTUP_PREFIXES = ("startup-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/")
FIRST_STATUS_SECONDS = 15  # A kubelet's first condition is as old as its node, give or take clock skew.


@dataclass(slots=True)
class Roster:
    group: Group
    live: int = 0
    ready: list[Node] = field(default_factory=list)
    starting: list[Node] = field(default_factory=list)
    unready: list[Node] = field(default_factory=list)
    removing: list[Node] = field(default_factory=list)  # Marked by us, and still running.
    departed: list[Node] = field(default_factory=list)  # AWS is terminating the instance.
    joining: list[str] = field(default_factory=list)  # Instances with no node yet.
    overdue: list[str] = field(default_factory=list)
    held: set[str] = field(default_factory=set)  # Instances that wait at our termination hook.
    outdated: set[str] = field(default_factory=set)  # Instances.
    avoided: bool = False  # AWS is taking its spot capacity back, so it is bought from only as a last resort.
    stuck: bool = False  # Its unfilled launches have failed, and are not to be counted on.

    @property
    def unfilled(self) -> int:
        return max(self.group.desired - self.live, 0)

    @property
    def size(self) -> int:
        """What it may come to cost."""
        return self.live + self.unfilled

    @property
    def expected(self) -> int:
        """Nodes that are yet to register."""
        return len(self.joining) + (0 if self.stuck else self.unfilled)

    @property
    def staying(self) -> int:
        return self.live - len(self.removing) - len(self.overdue) + (0 if self.stuck else self.unfilled)

    @property
    def coming(self) -> int:
        """Nodes that are yet to be Ready."""
        return self.expected + len(self.starting)

    @property
    def still_counted(self) -> int:
        """Marked nodes that a minimum size is not to replace: they may yet stay, or have their own replacements."""
        causes = [node.removal.cause for node in self.removing if node.removal and TERMS[node.removal.cause].voluntary]
        return len(causes) + len(self.unreplaced())

    @property
    def off_limits(self) -> str:
        """Why none of its nodes may be removed to save money."""
        if self.group.policy.retiring:
            return "its group is being deleted"
        return "a rollout is adding nodes to its group" if self.unreplaced() else ""

    def unreplaced(self) -> list[Node]:
        """The nodes of a rollout for which no new node is Ready yet."""
        marks = sorted(
            (node.removal.group_size, node.removal.since, node.name, node)
            for node in self.removing
            if node.removal and (node.removal.cause, node.removal.phase) == (Cause.ROLLOUT, Phase.MAKING_ROOM)
        )
        if marks and any(node.instance_id not in self.outdated for node in self.ready):
            short = marks[-1][0] - len(self.ready)
            marks = marks[-short:] if short > 0 else []
        return [node for *_, node in marks]

    def zones(self) -> Counter[str]:
        """Where the nodes that are staying are."""
        if self.group.policy.retiring:
            return Counter()
        if len(self.group.zones) == 1:
            return Counter({self.group.zones[0]: self.staying})
        return Counter(node.labels.get(ZONE, "") for node in (*self.ready, *self.starting, *self.unready))

    def counts(self) -> NodeCounts:
        return NodeCounts(
            ready=len(self.ready),
            not_started=len(self.starting),
            being_deleted=len(self.removing) + len(self.departed),
            unready=len(self.unready),
            resource_unready=sum(node.ready and lacks_gpus(node, self.group) for node in self.unready),
            unregistered=len(self.joining),
            long_unregistered=len(self.overdue),
        )


@dataclass(slots=True)
class Fleet:
    rosters: dict[str, Roster]
    foreign: list[Node]  # They hold pods, and are never touched.

    def __iter__(self) -> Iterator[Roster]:
        return iter(self.rosters.values())

    def removals(self) -> Iterator[tuple[Roster, Node]]:
        return ((roster, node) for roster in self for node in roster.removing)

    def pools(self) -> dict[str, list[Roster]]:
        pools = defaultdict(list)
        for roster in self:
            pools[roster.group.policy.pool].append(roster)
        return pools

    def displaced(self) -> Iterator[Node]:
        """The nodes whose pods are certain to need room elsewhere."""
        for roster in self:
            yield from roster.departed
            if roster.removing:
                unreplaced = {node.name for node in roster.unreplaced()}
                for node in roster.removing:
                    if node.removal and not TERMS[node.removal.cause].voluntary and node.name not in unreplaced:
                        yield node

    def closed(self) -> Iterator[Node]:
        """The nodes whose room is not to be counted on."""
        yield from (node for node in self.foreign if not node.ready or node.malformed or node.removal)
        for roster in self:
            yield from (*roster.starting, *roster.unready, *roster.removing)
            if _is_emptying(roster):
                yield from roster.ready

    def vanishing(self) -> Iterator[Node]:
        """The nodes to plan without, even as topology domains. A zone that a pool leaves would hold every spread."""
        for roster in self:
            yield from roster.departed
            if _is_emptying(roster) and not self._keeps_zone(roster.group):
                yield from (*roster.ready, *roster.starting, *roster.unready, *roster.removing)

    def _keeps_zone(self, group: Group) -> bool:
        siblings = (other.group for other in self if other.group.policy.pool == group.policy.pool)
        return any(not other.policy.retiring and group.zones[0] in other.zones for other in siblings)

    def counts(self) -> NodeCounts:
        ready = sum(node.ready for node in self.foreign)
        total = NodeCounts(ready=ready, unready=len(self.foreign) - ready)
        for counts in map(Roster.counts, self):
            for name in NodeCounts.__struct_fields__:
                setattr(total, name, getattr(total, name) + getattr(counts, name))
        return total


def survey(snapshot: Snapshot, lasting: Lasting, settings: Settings, now: float) -> Fleet:
    foreign = dict(snapshot.all(Node))
    rosters = {group.name: Roster(group) for group in with_pool_bounds(snapshot.all(Group))}
    for roster in rosters.values():
        for instance in roster.group.instances:
            node = snapshot.nodes_by_instance.get(instance.id)
            roster.live += instance.state == "live"
            if instance.outdated:
                roster.outdated.add(instance.id)
            if instance.held and roster.group.policy.declared:
                roster.held.add(instance.id)
            if node is None and instance.state == "live":
                waited_seconds = now - lasting.unjoined_since.get(instance.id, now)
                (roster.overdue if waited_seconds >= settings.provision_seconds else roster.joining).append(instance.id)
            # An instance that is being moved may be listed in two groups.
            elif node and instance.state != "aside" and not node.malformed and foreign.pop(node.name, None):
                gone = instance.state == "leaving"
                (roster.departed if gone else _list_for(node, roster, snapshot, settings, now)).append(node)
    return Fleet(rosters, list(foreign.values()))


def _is_emptying(roster: Roster) -> bool:
    return roster.group.policy.retiring in ("drain", "force")


def _list_for(node: Node, roster: Roster, snapshot: Snapshot, settings: Settings, now: float) -> list[Node]:
    if node.removal:
        return roster.removing
    unfinished = node.taints and any(is_startup_taint(taint, settings) for taint in node.taints)
    if node.ready and not unfinished and not lacks_gpus(node, roster.group):
        return roster.ready
    young = now - node.created_at < settings.provision_seconds
    return roster.starting if young and (node.ready or never_served(node, snapshot)) else roster.unready


def never_served(node: Node, snapshot: Snapshot) -> bool:
    if node.ready or (node.name, node.created_at) in snapshot.once_ready:
        return False
    unchanged = node.ready_changed_at - node.created_at < FIRST_STATUS_SECONDS
    return unchanged and not any(pod.started and not pod.shape.daemon for pod in snapshot.pods_on(node.name))


def lacks_gpus(node: Node, group: Group) -> bool:
    """GPUs show only once the device plugin runs, some time after the node is Ready."""
    return GPU in group.template.allocatable and not node.allocatable.get(GPU)


def is_startup_taint(taint: Taint, settings: Settings) -> bool:
    return (
        taint.key in STARTUP_TAINTS
        or taint.key in settings.startup_taints
        or taint.key.startswith(STARTUP_PREFIXES + settings.startup_taint_prefixes)
    )


def is_healthy(counts: NodeCounts, settings: Settings) -> bool:
    return (
        counts.unready <= settings.ok_unready_count
        or 100 * counts.unready <= settings.max_unready_percent * counts.registered
    )
