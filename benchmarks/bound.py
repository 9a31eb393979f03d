"""The least that any autoscaler could pay for a workload. It shares no code with the reconciler's packer."""

from collections.abc import Sequence

import highspy

from benchmarks.workloads import AGENT, App, Workload
from tests.support.aws import machines

TOLERANCE = 1.003
KNAPSACK_GAP = 0.002  # Within the tolerance, so that every round finds a better node or is the last.
PLAIN_SEARCH = {  # On problems this small, these heuristics take longer than the search.
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_root_reduced_cost": False,
}


def least_usd_per_hour(workload: Workload) -> float:
    """The cutting-stock relaxation, by column generation, to within 0.3% and from below.

    It counts CPU, memory, pods and GPUs. It ignores spread, anti-affinity, volumes and taints, which only add cost.
    """
    cover = _solver()
    for row, app in enumerate(workload.apps):
        cover.addRow(app.replicas, highspy.kHighsInf, 0, [], [])
        cover.addCol(1000, 0, highspy.kHighsInf, 1, [row], [1])  # Dearer than any node: it only starts the search.
    rows = range(len(workload.apps))
    while True:
        cover.run()
        usd_per_hour, worths = cover.getObjectiveValue(), cover.getSolution().row_dual
        best_gain = 1.0
        for instance_type in workload.instance_types:
            price = machines.USD_PER_HOUR[instance_type]
            worth, counts = _worthiest_node(instance_type, workload.apps, worths)
            best_gain = max(best_gain, worth / price)
            if worth > price:
                cover.addCol(price, 0, highspy.kHighsInf, len(rows), rows, counts)
        if best_gain < TOLERANCE:
            return usd_per_hour / best_gain  # Farley's bound.


def _worthiest_node(instance_type: str, apps: Sequence[App], worths: Sequence[float]) -> tuple[float, list[int]]:
    """The most that one node's pods can be worth, and how many of each app that takes."""
    offered, taken, needs = machines.allocatable(instance_type), _requests(AGENT), [_requests(app) for app in apps]
    knapsack = _solver()
    knapsack.setOptionValue("mip_rel_gap", KNAPSACK_GAP)
    counts = [knapsack.addIntegral(0, app.replicas, worth) for app, worth in zip(apps, worths, strict=True)]
    for resource, amount in offered.items():
        knapsack.addRow(0, amount - taken[resource], len(apps), range(len(apps)), [need[resource] for need in needs])
    knapsack.maximize()
    return knapsack.getInfo().mip_dual_bound, [round(count) for count in knapsack.vals(counts)]


def _requests(app: App) -> dict[str, int]:
    return {"cpu": app.cpu_milli, "memory": app.memory_mib, "pods": 1, machines.GPU: app.gpus}


def _solver() -> highspy.Highs:
    solver = highspy.Highs()
    solver.silent()
    solver.setOptionValue("threads", 1)  # As the packer's, since HiGHS refuses a second count in one process.
    for option, value in PLAIN_SEARCH.items():
        solver.setOptionValue(option, value)
    return solver
