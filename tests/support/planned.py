"""One pass of the planner over objects as the API server would send them, with nothing running behind them."""

from datetime import UTC, datetime

from msgspec.structs import replace

from reconciler.core.memory import Memory
from reconciler.core.planner import plan
from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed
from reconciler.model.groups import Group, Instance
from reconciler.model.manifests import read
from reconciler.model.names import HOSTNAME
from reconciler.model.nodes import Node
from reconciler.model.plan import Launch
from reconciler.model.pools import groups_of, parse_pools
from reconciler.model.settings import Settings
from tests.support.simulated import pool

NOW = 1_800_000_000


def timestamp(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat()


class Planned:
    def __init__(self, *manifests, types=("m6i.large",), zones=("us-east-1a",), **settings):
        self.state, self.memory, self.settings, self.now = ClusterState(), Memory(), Settings(**settings), NOW
        groups = groups_of(parse_pools({"web": pool(*types)})["web"], list(zones))
        self.put(*(group.empty_group("test") for group in groups))
        self.apply(*manifests)

    def apply(self, *manifests):
        self.put(*filter(None, map(read, manifests)))

    def put(self, *values):
        for value in values:
            self.state.apply(Changed(type(value), [value]))

    @property
    def group(self):
        return next(iter(self.state.all(Group).values()))

    def join(self, name, **fields):
        """A node of the first group that has just registered, and by default is Ready."""
        group = self.group
        instances = (*group.instances, Instance(id=f"i-{name}", instance_type="m6i.large"))
        self.put(replace(group, desired=max(group.desired, len(instances)), instances=instances))
        labels, allocatable = {**group.template.labels, HOSTNAME: name}, group.template.allocatable
        times = {"created_at": self.now, "ready_changed_at": self.now}
        self.put(Node(name=name, instance_id=f"i-{name}", labels=labels, allocatable=allocatable, **times | fields))

    def edit(self, name, **fields):
        self.put(replace(self.state.all(Node)[name], **fields))

    def planned(self, kind):
        return [action for action in self.step() if isinstance(action, kind)]

    def step(self):
        self.plan, self.memory = plan(self.state, self.memory, self.settings, self.now)
        return self.plan.actions

    def nodes_asked_for(self):
        """Plan and grant until nothing more is asked for, and return the total."""
        while launches := self.planned(Launch):
            for launch in launches:
                group = self.state.all(Group)[launch.group]
                self.put(replace(group, desired=group.desired + launch.count))
        return sum(group.desired for group in self.state.all(Group).values())
