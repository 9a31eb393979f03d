"""`simulate --stack`: a saved cluster on a stack's pools."""

from collections.abc import Sequence
from pathlib import Path

import click

from reconciler.cli.main import BadInput
from reconciler.cli.printing import MOST_ROWS, heading, print_json, progress, say, say_rest, table, usd
from reconciler.model.phrases import counted, listed
from reconciler.simulation.documents import BadFile
from reconciler.simulation.what_if.comparison import Bill, Comparison, compare
from reconciler.simulation.what_if.replay import Misfit

MOST_REASONS = 3


def what_if(stack: Path, files: Sequence[Path], output: str) -> None:
    if not files:
        raise BadInput("--stack needs a saved cluster too, such as the file from `kubectl get nodes,pods -A -o json`")
    try:
        with progress() as tell:
            comparison = compare(stack, files, tell)
    except BadFile as error:
        raise BadInput(str(error)) from None
    if output == "json":
        print_json(comparison)
    else:
        _print(comparison)


def _print(comparison: Comparison) -> None:
    workload = f"{counted(comparison.pods, 'pod')} and {counted(comparison.daemon_sets, 'DaemonSet')}"
    say(f"Replayed {workload} in {', '.join(comparison.zones)}.")
    if moves := comparison.moved_zones:
        say(f"They were saved in another region: {', '.join(f'{old} is taken as {moves[old]}' for old in moves)}.")
    if comparison.saved:
        _print_bill("As saved", comparison.saved)
    _print_bill("On the stack's pools", comparison.replayed)
    if comparison.misfits:
        _print_misfits(comparison.misfits)
    click.echo()
    say(_verdict(comparison), "bold")
    say("Prices are list prices in us-east-1, with spot at a fixed share of them.", "dim")
    if passed_over := comparison.passed_over:
        say(f"Passed over: {', '.join(f'{kind} {count}' for kind, count in passed_over.items())}.", "dim")
    for note in comparison.notes:
        say(f"Note: {note}")


def _print_bill(title: str, bill: Bill) -> None:
    heading(f"{title}: {counted(bill.nodes, 'node')}, {usd(bill.usd_per_month)} a month")
    rows = [
        (row.pool or "-", row.instance_type or "-", row.market, row.nodes, usd(cost) if cost else "unknown")
        for row in bill.rows
        for cost in [row.usd_per_month]
    ]
    table(("POOL", "TYPE", "MARKET", "NODES", "MONTH"), rows, numbers=("NODES", "MONTH"))


def _print_misfits(misfits: Sequence[Misfit]) -> None:
    heading(f"Would not fit: {counted(sum(len(one.pods) for one in misfits), 'pod')}")
    for misfit in misfits[:MOST_ROWS]:
        already = f" ({len(misfit.already_pending)} already pending when saved)" if misfit.already_pending else ""
        say(f"{misfit.controller}: {listed([key.partition('/')[2] for key in misfit.pods])}{already}")
        for pool, reasons in misfit.why.items():
            say(f"{pool}: ".removeprefix("*: ") + "; ".join(reasons[:MOST_REASONS]), indent=2)
    say_rest(misfits)


def _verdict(comparison: Comparison) -> str:
    left_out = sum(len(one.pods) for one in comparison.misfits)
    fit = f"without the {counted(left_out, 'pod')} that would not fit" if left_out else "and every pod fits"
    change, saved = comparison.change_usd_per_month, comparison.saved
    if change is None or not (saved and saved.usd_per_month):
        return f"The pools would cost {usd(comparison.replayed.usd_per_month)} a month, {fit}."
    if not change:
        return f"The pools would cost the same, {fit}."
    share = abs(change) / saved.usd_per_month
    return f"The pools would cost {usd(abs(change))} a month {'more' if change > 0 else 'less'} ({share:.0%}), {fit}."
