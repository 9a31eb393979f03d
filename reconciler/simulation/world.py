"""The real loop between a simulated cluster and a simulated cloud."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from random import Random
from typing import Literal

from msgspec.structs import replace

from reconciler.control.observer import Observer, Outcome, Pass
from reconciler.model.groups import Group
from reconciler.model.nodes import Node
from reconciler.model.plan import Plan
from reconciler.model.pods import Pod
from reconciler.model.settings import Settings
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.cloud import SimulatedCloud
from reconciler.simulation.cluster import SimulatedCluster
from reconciler.simulation.faults import Faults
from reconciler.simulation.ledger import Ledger
from reconciler.simulation.manifests import Manifests
from reconciler.simulation.names import Where, find
from reconciler.simulation.process import Process
from reconciler.simulation.resources import Resource

_FACETS: Mapping[str, Callable[[Group], str]] = {
    "pool": lambda group: group.policy.pool,
    "group": lambda group: group.name,
    "zone": lambda group: group.zones[0],
    "type": lambda group: group.instance_types[0],
    "market": lambda group: group.market,
}


class Simulation:
    """The same arguments and calls give the same run. Time passes only in `run` and `run_until`."""

    def __init__(
        self,
        groups: Sequence[Group],
        settings: Settings,
        *,
        boot_seconds: float = 60,
        seed: int = 0,
        observers: Sequence[Observer] = (),
    ) -> None:
        self.agenda, self.ledger, self.faults = Agenda(), Ledger(), Faults(random=Random(f"faults {seed}"))
        zones = sorted({zone for group in groups for zone in group.zones})
        self.cluster = SimulatedCluster(zones, self.agenda, self.faults, self.ledger, Random(seed))
        self.cluster.kubelets.boot_seconds = boot_seconds
        self.cloud = SimulatedCloud(groups, self.cluster.kubelets, self.agenda, self.faults, self.ledger)
        self.process = Process(self.cluster, self.cloud, settings, (self, *observers), self.agenda, self.faults)
        self.plan: Plan | None = None  # The latest.
        self.outcomes: list[Outcome] = []
        self._manifests = Manifests()
        self._resources: dict[str, Resource] = {}
        for group in groups:
            self.cloud.add_running(group.name, max(group.min_size - group.desired, 0))
        self.process.start()

    # Time

    def run(self, seconds: float, after_step: Callable[[], object] = lambda: None) -> None:
        """`after_step` is called whenever the loop has stepped or anything else has happened."""

        def never() -> bool:
            after_step()
            return False

        self.run_until(never, seconds)

    def run_until(self, done: Callable[[], object], within_seconds: float = 3600) -> bool:
        """Stop as soon as `done` is true, and say whether it was."""
        agenda, process, end = self.agenda, self.process, self.agenda.now + within_seconds
        self.cluster.settle()
        if done():
            return True
        while (when := min(agenda.next_at, process.step_at)) <= end:
            agenda.advance_to(when)
            self.cluster.settle()
            if process.step_at <= agenda.now:
                process.step()
                self.cluster.settle()
            if done():
                return True
        agenda.advance_to(end)
        return bool(done())

    # What a user does

    def apply(self, *manifests: Mapping[str, object]) -> None:
        self.install(self._manifests.read(manifests))

    def install(self, resources: Iterable[Resource]) -> None:
        for resource in resources:
            self._resources[resource.key] = resource
            resource.apply_to(self.cluster)

    def scale(self, name: str, replicas: int) -> None:
        workloads = self.cluster.workloads
        workload = workloads.get(find(name, [key for key, one in self._resources.items() if one.scalable]))
        assert workload
        workloads.apply(replace(workload, replicas=replicas))

    def delete(self, name: str) -> None:
        self._resources.pop(find(name, self._resources)).delete_from(self.cluster)

    def add_nodes(self, count: int, **where: str) -> list[str]:
        """Nodes that have long been Ready, dealt out over zones to the first matching group in each."""
        groups = self.groups(**where)
        firsts = [next(name for name in groups if zone in self.cloud.truth[name].zones) for zone in self._zones(groups)]
        added = []
        for _ in range(count):
            added += self.cloud.add_running(min(firsts, key=lambda name: self.cloud.truth[name].desired), 1)
        return added

    # What is so

    def groups(self, **where: str) -> list[str]:
        """The names of the groups that have this `pool`, `zone`, `instance_type` and `market`."""
        return Where(**where).select(self.cloud.truth.values())

    def sizes(self, by: Literal["pool", "group", "zone", "type", "market"] = "pool") -> dict[str, int]:
        """Live instances, joined or not. Zeros are left out."""
        return dict(Counter(_FACETS[by](group) for group in self.cloud.truth.values() for _ in group.live))

    def nodes(self, **where: str) -> list[Node]:
        """Those of live instances, oldest first."""
        nodes = self.cluster.store.state.nodes_by_instance
        ids = sorted(instance.id for name in self.groups(**where) for instance in self.cloud.truth[name].live)
        return [nodes[one] for one in ids if one in nodes]

    def pods(self, name: str = "") -> list[Pod]:
        """A workload's pods, or all but the DaemonSets'. Those that are stopping are left out."""
        pods = [pod for pod in self.cluster.store.pods.values() if not pod.shape.terminating]
        if not name:
            return [pod for pod in pods if not pod.shape.daemon]
        key = find(name, self._resources)
        return [pod for pod in pods if key == (pod.owner.uid if pod.owner else f"Pod/{pod.key}")]

    def pending(self) -> list[Pod]:
        return [pod for pod in self.cluster.store.state.pending.values() if not pod.shape.daemon]

    # As an observer of the loop

    def planned(self, run: Pass) -> None:
        self.plan = run.plan

    def acted(self, outcome: Outcome) -> None:
        self.outcomes.append(outcome)

    def _zones(self, groups: Iterable[str]) -> list[str]:
        return sorted({self.cloud.truth[name].zones[0] for name in groups})
