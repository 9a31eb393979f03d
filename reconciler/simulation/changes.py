"""What a scenario does to the world as time passes. Each change does it, and says what it did."""

from collections.abc import Callable, Mapping, Sequence

from reconciler.model.phrases import counted, listed
from reconciler.model.quantities import format_duration
from reconciler.simulation.ledger import Ending, Machine
from reconciler.simulation.names import Where
from reconciler.simulation.resources import Resource
from reconciler.simulation.world import Simulation

Change = Callable[[Simulation], str]


class Victims(Where, frozen=True, kw_only=True):
    """The oldest Ready nodes of some groups."""

    count: int = 1

    def among(self, simulation: Simulation) -> list[Machine]:
        groups = self.select(simulation.cloud.truth.values())
        ready = [simulation.ledger.machines[node.instance_id] for node in simulation.nodes() if node.ready]
        return [machine for machine in ready if machine.group in groups][: self.count]

    def check(self) -> None:
        if self.count < 1:
            raise ValueError(f"count is {self.count}; give 1 or more")


def apply(resources: Sequence[Resource], simulation: Simulation) -> str:
    simulation.install(resources)
    return f"Applied {listed([_short(resource.key) for resource in resources]) or 'nothing that bears on scheduling'}"


def scale(replicas: Mapping[str, int], simulation: Simulation) -> str:
    for key, count in replicas.items():
        simulation.scale(key, count)
    return "Scaled " + ", ".join(f"{_short(key)} to {counted(count, 'replica')}" for key, count in replicas.items())


def delete(keys: Sequence[str], simulation: Simulation) -> str:
    for key in keys:
        simulation.delete(key)
    return f"Deleted {listed([_short(key) for key in keys])}"


def sell_out(where: Where, simulation: Simulation) -> str:
    simulation.faults.sold_out.update(where.select(simulation.cloud.truth.values()))
    return f"AWS has run out of {where}"


def break_boot(where: Where, simulation: Simulation) -> str:
    simulation.faults.never_joins.update(where.select(simulation.cloud.truth.values()))
    return f"New {where} no longer join the cluster"


def restock(where: Where, simulation: Simulation) -> str:
    simulation.faults.sold_out.difference_update(where.select(simulation.cloud.truth.values()))
    return f"AWS has {where} again"


def mend_boot(where: Where, simulation: Simulation) -> str:
    simulation.faults.never_joins.difference_update(where.select(simulation.cloud.truth.values()))
    return f"New {where} join the cluster again"


def fail_nodes(victims: Victims, simulation: Simulation) -> str:
    names = [machine.node_name for machine in victims.among(simulation)]
    for name in names:
        simulation.cluster.kubelets.fail(name)
    return f"{listed(names)} stopped answering" if names else f"There were no Ready {victims} to fail"


def reclaim_nodes(victims: Victims, simulation: Simulation) -> str:
    machines = victims.among(simulation)
    for machine in machines:
        simulation.cloud.end(machine.id, Ending.RECLAIMED)
    names = [machine.node_name for machine in machines]
    return f"AWS took back {listed(names)}" if names else f"There were no Ready {victims} to take back"


def kill_reconciler(down_seconds: float, simulation: Simulation) -> str:
    simulation.process.kill(down_seconds)
    return f"The reconciler was killed, and is down for {format_duration(down_seconds)}"


def _short(key: str) -> str:
    kind, _, name = key.partition("/")
    return f"{kind.lower()}/{name.removeprefix('default/')}"
