"""The `simulate` command."""

import gc
from importlib.util import find_spec
from pathlib import Path

import click

from reconciler.cli.main import BadInput
from reconciler.cli.options import output_option

CHART_SUFFIXES = (".png", ".svg", ".pdf")
FILE = click.Path(path_type=Path, readable=False)
ALLOCATIONS_PER_COLLECTION = 200_000  # A large cluster is millions of objects, and few of them are garbage.


@click.command()
@click.argument("files", nargs=-1, type=FILE, metavar="[SCENARIO | --stack FILE SAVED...]")
@click.option("--stack", type=FILE, metavar="FILE", help="A Pulumi stack file, on whose pools to replay SAVED.")
@output_option
@click.option("--chart", type=click.Path(path_type=Path), metavar="FILE", help="Draw the run as .png, .svg or .pdf.")
@click.option("--seed", type=int, help="Instead of the scenario's own.")
def simulate(files: tuple[Path, ...], stack: Path | None, output: str, chart: Path | None, seed: int | None) -> None:
    """Run the reconciler against a simulated cluster and cloud, in virtual time and with no credentials.

    SCENARIO is a YAML file of pools, Kubernetes manifests and changes over time. Without one, the php-apache
    walk-through of the Horizontal Pod Autoscaler runs.

    SAVED is what `kubectl get nodes,pods -A -o json` or the like printed. Its pods are replayed on the stack's pools,
    and the cost is compared with that of its nodes.
    """
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    if stack:
        if chart or seed is not None:
            raise BadInput("--chart and --seed are for scenarios; leave them out with --stack")

        from reconciler.cli.what_if import what_if

        what_if(stack, files, output)
    elif len(files) > 1:
        raise BadInput("give one scenario, or a stack file in --stack and what kubectl saved")
    else:
        _run_scenario(files[0] if files else None, output, chart, seed)


def _run_scenario(scenario: Path | None, output: str, chart: Path | None, seed: int | None) -> None:
    if chart:
        _check_chart(chart)

    from msgspec.structs import replace

    from reconciler.cli.printing import print_json, progress
    from reconciler.cli.simulate_text import print_report
    from reconciler.simulation.documents import BadFile
    from reconciler.simulation.report import compare_scenario
    from reconciler.simulation.scenario import DEFAULT, read_scenario

    try:
        script = read_scenario(scenario or DEFAULT)
    except BadFile as error:
        raise BadInput(str(error)) from None
    with progress() as tell:
        report = compare_scenario(script if seed is None else replace(script, seed=seed), tell)
    if output == "json":
        print_json(report)
    else:
        print_report(report)
    if chart:
        from reconciler.cli.simulate_chart import draw

        try:
            draw(report, scenario.name if scenario else "The php-apache walk-through", chart)
        except OSError as error:
            raise BadInput(f"--chart: cannot write {chart}: {error.strerror}") from None


def _check_chart(file: Path) -> None:
    """Before the run, which may be long."""
    if file.suffix.lower() not in CHART_SUFFIXES:
        raise BadInput(f"--chart: end the name {file} in {' or '.join(CHART_SUFFIXES)}")
    if not file.parent.is_dir():
        raise BadInput(f"--chart: there is no folder {file.parent}; make it first")
    if find_spec("matplotlib") is None:
        raise BadInput("--chart needs matplotlib: install Tidepool with its `chart` extra")
