"""How many more nodes the groups, the pools and the cluster allow, and how many they must keep."""

from collections import Counter, defaultdict
from typing import NamedTuple

from reconciler.core.causes import TERMS
from reconciler.core.fleet import Roster, is_healthy
from reconciler.core.situation import Situation
from reconciler.core.templates import template_of
from reconciler.model.groups import Group
from reconciler.model.names import ACCELERATOR_LABEL, CPU, GPU, MEMORY
from reconciler.model.plan import NodeCounts, Obstacle, Refusal
from reconciler.model.quantities import format_duration

GIB = 2**30


class Limit(NamedTuple):
    name: str  # As users know it.
    obstacle: Obstacle = Obstacle.CLUSTER_LIMIT


NODES, CORES, MEMORY_BYTES = Limit("--max-nodes-total"), Limit("--cores-total"), Limit("--memory-total")
UNJOINED, STEP = Limit("--max-unjoined-nodes"), Limit("--max-nodes-per-scaleup")


def group_limit(group: Group) -> Limit:
    return Limit(f"the maximum size of {group.name}", Obstacle.GROUP_LIMIT)


def pool_limit(group: Group) -> Limit:
    return Limit(f"the maximum size of pool {group.policy.pool}", Obstacle.GROUP_LIMIT)


def gpu_limit(gpu_type: str) -> Limit:
    return Limit(f"--gpu-total for {gpu_type}")


class Limits:
    """Keeps count as a pass adds and removes nodes."""

    def __init__(self, situation: Situation) -> None:
        self._situation = situation
        settings, foreign = situation.settings, situation.fleet.foreign
        self._totals = {  # The least and most of each.
            CORES: settings.cores_total,
            MEMORY_BYTES: (settings.memory_total_gib[0] * GIB, settings.memory_total_gib[1] * GIB),
        } | {gpu_limit(gpu_type): (least, most) for gpu_type, least, most in settings.gpu_totals}
        self.left = {
            NODES: (settings.max_nodes_total or 10**9) - len(foreign),
            CORES: settings.cores_total[1] - sum(-(-node.allocatable.get(CPU, 0) // 1000) for node in foreign),
            MEMORY_BYTES: settings.memory_total_gib[1] * GIB - sum(node.allocatable.get(MEMORY, 0) for node in foreign),
            UNJOINED: settings.max_unjoined_nodes,
            STEP: settings.max_nodes_per_scale_up or 10**9,
        }
        for gpu_type, _, most in settings.gpu_totals:
            alike = (node for node in foreign if node.labels.get(ACCELERATOR_LABEL) == gpu_type)
            self.left[gpu_limit(gpu_type)] = most - sum(node.allocatable.get(GPU, 0) for node in alike)
        self.staying: Counter[str] = Counter()  # By group.
        self.pool_zones: dict[str, Counter[str]] = defaultdict(Counter)
        self.zones: Counter[str] = Counter()
        self._going: Counter[Limit] = Counter()
        for roster in situation.fleet:
            group = roster.group
            self.left[group_limit(group)] = group.max_size
            if group.policy.pool_max_nodes is not None:
                self.left.setdefault(pool_limit(group), group.policy.pool_max_nodes)
                # A node that is certain to go may be replaced first, even at the maximum.
                self.left[pool_limit(group)] += sum(
                    not TERMS[node.removal.cause].voluntary for node in roster.removing if node.removal
                )
            for limit, amount in self.charges(group).items():
                if limit not in (UNJOINED, STEP):
                    self.left[limit] -= amount * roster.size
                    self._going[limit] += amount * (roster.size - roster.staying)
            self.left[UNJOINED] -= roster.expected + len(roster.overdue) + len(roster.starting)
            self.staying[group.name] = roster.staying
            for zones in (self.zones, self.pool_zones[group.policy.pool]):
                zones.update(roster.zones())

    def charges(self, group: Group) -> dict[Limit, int]:
        """What one node of the group uses up."""
        pool = {} if group.policy.pool_max_nodes is None else {pool_limit(group): 1}
        cluster = {NODES: 1, CORES: group.cores, MEMORY_BYTES: group.memory_bytes, UNJOINED: 1, STEP: 1}
        return {group_limit(group): 1} | pool | cluster | self._gpu_charge(group)

    def refusal(self, group: Group) -> Refusal | None:
        """Why the group cannot have one more node."""
        if group.unusable:
            return Refusal(Obstacle.UNUSABLE, group.unusable)
        if group.policy.retiring:
            return Refusal(Obstacle.UNUSABLE, "it is being deleted")
        if backoff := self._situation.backoff(group):
            wait = format_duration(round(backoff.until - backoff.failed_at))
            return Refusal(Obstacle.BACKOFF, f"backing off for {wait} after {backoff.code}")
        roster = self._situation.fleet.rosters[group.name]
        if roster.stuck:
            return Refusal(Obstacle.BACKOFF, "AWS has not filled its last request")
        if roster.unready and self._is_failing(roster):
            return Refusal(Obstacle.BACKOFF, "too many of its new nodes have stopped being Ready")
        for limit, amount in self.charges(group).items():
            if self.left[limit] < amount:
                return Refusal(limit.obstacle, f"{limit.name} is reached")
        return None

    def crowding(self, group: Group, zone: str) -> tuple[int, int]:
        return self.pool_zones[group.policy.pool][zone], self.zones[zone]

    def add(self, group: Group, zone: str, nodes: int = 1) -> None:
        for limit, amount in self.charges(group).items():
            self.left[limit] -= amount * nodes
        self._count(group, zone, nodes)

    def remove(self, group: Group, zone: str, nodes: int = 1) -> None:
        """The node counts against the maximums until it is gone."""
        self._going.update({limit: amount * nodes for limit, amount in self.charges(group).items()})
        self._count(group, zone, -nodes)

    def floor(self, group: Group, zone: str) -> str:
        """The minimum that removing one node would break, if any."""
        policy = group.policy
        if self.staying[group.name] <= group.min_size:
            return f"{group.name} is at its minimum size of {group.min_size}"
        zones = self.pool_zones[policy.pool]
        if policy.pool_min_nodes and zones.total() <= policy.pool_min_nodes:
            return f"pool {policy.pool} is at its minimum size of {policy.pool_min_nodes}"
        if policy.pool_min_nodes and zones[zone] <= min(policy.pool_min_nodes // len(zones), max(zones.values()) - 1):
            return f"pool {policy.pool} keeps its minimum size evenly over its zones"
        for limit, (least, most) in self._totals.items():
            amount = self.charges(group).get(limit) if least else None
            if amount and most - self.left[limit] - self._going[limit] - amount < least:
                return f"{limit.name} is at its minimum"
        return ""

    def _gpu_charge(self, group: Group) -> dict[Limit, int]:
        if not self._situation.settings.gpu_totals:
            return {}
        template = template_of(self._situation, group)
        limit, gpus = gpu_limit(template.labels.get(ACCELERATOR_LABEL, "")), template.allocatable.get(GPU)
        return {limit: gpus} if gpus and limit in self._totals else {}

    def _is_failing(self, roster: Roster) -> bool:
        """Each node that joins and fails leaves its pods to buy the next."""
        settings, now = self._situation.settings, self._situation.now
        young = sum(now - node.created_at < settings.provision_seconds for node in roster.unready)
        return not is_healthy(NodeCounts(ready=len(roster.ready), unready=young), settings)

    def _count(self, group: Group, zone: str, nodes: int) -> None:
        self.staying[group.name] += nodes
        self.zones[zone] += nodes
        self.pool_zones[group.policy.pool][zone] += nodes
