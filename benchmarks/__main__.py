"""The one command for every benchmark."""

import subprocess
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click
from rich.console import Console

from benchmarks import large, measures, workloads
from benchmarks.bound import least_usd_per_hour
from benchmarks.contenders import Contender, Tidepool, cluster_autoscalers
from benchmarks.karpenter import karpenters
from benchmarks.runs import Run, perform_all
from benchmarks.tables import tables
from benchmarks.workloads import Workload

BLACK_BOX = ("reaction", "cycle", "ramp", "large")
IN_PROCESS = ("scale", "look_ahead", "vertical")
PROGRAM = click.Path(exists=True, dir_okay=False, executable=True, resolve_path=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
WORKLOAD = click.Choice(["services", "trace", "constrained"])
RAMP = click.Tuple([click.IntRange(1)] * 3)

Ramp = tuple[int, int, int]


@click.command(context_settings={"show_default": True})
@click.argument("names", nargs=-1, type=click.Choice(BLACK_BOX + IN_PROCESS))
@click.option("--cluster-autoscaler", type=PROGRAM, help="Cluster Autoscaler, built with its AWS provider.")
@click.option("--karpenter", type=PROGRAM, help="Karpenter's kwok build.")
@click.option("--karpenter-crds", type=FOLDER, help="The CRDs of that build.")
@click.option("--only", multiple=True, metavar="CONTENDER", help="Leave the other contenders out. Repeatable.")
@click.option("--workload", "workload_names", multiple=True, type=WORKLOAD, help="For cycle; default all. Repeatable.")
@click.option("--seed", "seeds", multiple=True, default=[4], type=int, help="For cycle. Repeatable.")
@click.option("--trace", type=FILE, help="For cycle: a pod list of Alibaba's cluster-trace-gpu-v2023, as CSV.")
@click.option(
    "--ramp", "ramps", multiple=True, default=[(6, 60, 300)], type=RAMP, help="From, to, seconds. Repeatable."
)
@click.option("--trials", default=5, type=click.IntRange(1), help="For reaction and large: how many probes.")
@click.option("--nodes", default=1000, type=click.IntRange(2, 5000), help="For large: the cluster's size.")
@click.option("--worlds", default=3, type=click.IntRange(1), help="How many control planes may run at once.")
def main(
    names: Sequence[str],
    cluster_autoscaler: Path | None,
    karpenter: Path | None,
    karpenter_crds: Path | None,
    only: Sequence[str],
    workload_names: Sequence[str],
    seeds: Sequence[int],
    trace: Path | None,
    ramps: Sequence[Ramp],
    trials: int,
    nodes: int,
    worlds: int,
) -> None:
    """Run the named benchmarks, or all, on Tidepool and on whichever peers are given, both stock and tuned.

    Each result is a JSON line on standard output. Tables follow on standard error.
    """
    try:
        contenders = _chosen([Tidepool(), *_peers(cluster_autoscaler, karpenter, karpenter_crds)], only)
        cycles = [workload for seed in seeds for workload in _workloads(workload_names, seed, trace)]
    except ValueError as error:
        raise click.UsageError(str(error)) from error

    results, failed = [], False
    for name in names or BLACK_BOX + IN_PROCESS:
        if name in IN_PROCESS:
            failed |= subprocess.run([sys.executable, "-m", f"benchmarks.{name}"]).returncode != 0
        else:
            results += perform_all(_runs(name, contenders, cycles, ramps, trials, nodes), worlds)
    Console(stderr=True).print(*tables(results))
    sys.exit(failed or any("error" in result for result in results))


def _peers(cluster_autoscaler: Path | None, karpenter: Path | None, crds: Path | None) -> list[Contender]:
    if bool(karpenter) != bool(crds):
        raise ValueError("--karpenter and --karpenter-crds go together")
    peers = cluster_autoscalers(cluster_autoscaler) if cluster_autoscaler else []
    return peers + (karpenters(karpenter, crds) if karpenter and crds else [])


def _chosen(contenders: list[Contender], only: Sequence[str]) -> list[Contender]:
    known = [contender.name for contender in contenders]
    if unknown := [name for name in only if name not in known]:
        raise ValueError(f"--only {unknown[0]} is not among the contenders given: {', '.join(known)}")
    return [contender for contender in contenders if contender.name in (only or known)]


def _workloads(names: Sequence[str], seed: int, trace: Path | None) -> list[Workload]:
    if "trace" in names and not trace:
        raise ValueError("--workload trace needs --trace")
    known = [workloads.services(seed), *([workloads.trace(seed, trace)] if trace else []), workloads.constrained(seed)]
    return [workload for workload in known if not names or workload.name in names]


def _runs(
    name: str, contenders: list[Contender], cycles: list[Workload], ramps: Sequence[Ramp], trials: int, nodes: int
) -> list[Run]:
    if name == "large":
        fill = partial(large.fill, nodes=nodes)
        return [Run({"measure": name}, partial(large.large, trials=trials), contenders, fill)]
    if name == "cycle":
        return [run for workload in cycles for run in _cycles(workload, contenders)]
    if name == "ramp":
        return [run for ramp in ramps for run in _ramps(*ramp, contenders)]
    return [Run({"measure": name}, partial(measures.reaction, trials=trials), [contender]) for contender in contenders]


def _ramps(start: int, end: int, seconds: int, contenders: list[Contender]) -> list[Run]:
    measure = partial(measures.ramp, start=start, end=end, seconds=seconds)
    labels: dict[str, str | int] = {"measure": "ramp", "workload": f"{start} to {end} in {seconds} s"}
    return [Run(labels, measure, [contender]) for contender in contenders]


def _cycles(workload: Workload, contenders: list[Contender]) -> list[Run]:
    """The bounds are worked out now, while nothing is being timed."""
    grown, shrunk = least_usd_per_hour(workload), least_usd_per_hour(workload.shrunk())
    measure = partial(measures.cycle, workload=workload, least_grown=grown, least_shrunk=shrunk)
    labels = {"measure": "cycle", "workload": workload.name, "seed": workload.seed}
    return [Run(labels, measure, [contender]) for contender in contenders]


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
