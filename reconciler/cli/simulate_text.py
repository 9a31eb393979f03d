"""A simulation's timeline and summary, for people."""

from collections.abc import Iterator, Mapping

import click

from reconciler.model.phrases import counted
from reconciler.model.quantities import format_duration
from reconciler.simulation.meter import Summary
from reconciler.simulation.report import Report

COLOURS = {"scenario": "cyan", "reconciler": None, "autoscaler": "blue", "cluster": "green", "trouble": "yellow"}
MARKS = {"scenario": ">", "reconciler": " ", "autoscaler": "~", "cluster": "=", "trouble": "!"}


def print_report(report: Report) -> None:
    click.secho("Timeline", bold=True)
    for line in report.timeline:
        text = click.style(f"{MARKS[line.source]} {_printable(line.text)}", fg=COLOURS[line.source])
        click.echo(f"{click.style(clock(line.seconds).rjust(9), dim=True)} {text}")
    click.secho(f"\nSummary of {format_duration(round(report.summary.seconds))}", bold=True)
    for name, value in _rows(report.summary):
        click.echo(f"  {name:<12} {value}")
    if report.passed_over:
        click.echo(f"  {'Passed over':<12} {_printable(_tally(report.passed_over))}")
    if without := report.without_look_ahead:
        click.secho("\nWithout look-ahead", bold=True)
        for name, value in _rows(without.summary):
            if name in ("Cost", "Waiting"):
                click.echo(f"  {name:<12} {value}")


def clock(seconds: float) -> str:
    minutes, second = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}"


def waste_share(summary: Summary) -> float:
    return summary.wasted_usd / summary.cost_usd if summary.cost_usd else 0


def _rows(summary: Summary) -> Iterator[tuple[str, str]]:
    yield "Cost", f"${summary.cost_usd:,.2f} for {summary.node_hours:,.1f} node-hours"
    yield "Waste", f"${summary.wasted_usd:,.2f} ({waste_share(summary):.0%}) paid for room that no pod requested"
    yield "Nodes", f"{summary.launched} launched, {summary.terminated} terminated, at most {summary.peak_nodes} at once"
    yield "At the end", _tally(summary.final_nodes) or "no nodes"
    yield "Waiting", _waiting(summary)
    preempted = f", and {summary.preemptions} preempted by the scheduler" if summary.preemptions else ""
    yield "Evictions", f"{summary.evictions}{preempted}"
    breaches = f"; a disruption budget was broken {counted(summary.budget_breaches, 'time')}"
    lost = f"{sum(summary.lost_pods.values())} with their instances ({_tally(summary.lost_pods)})"
    yield "Lost pods", (lost if summary.lost_pods else "0") + (breaches if summary.budget_breaches else "")


def _waiting(summary: Summary) -> str:
    if not summary.pods_that_waited:
        return f"none of {counted(summary.pods_created, 'pod')} waited for a node"
    median, longest = (format_duration(round(s)) for s in (summary.median_wait_seconds, summary.longest_wait_seconds))
    still = f"; {summary.pods_still_waiting} still waiting" if summary.pods_still_waiting else ""
    return (
        f"{summary.pods_that_waited} of {counted(summary.pods_created, 'pod')} waited for a node: "
        f"median {median}, longest {longest}, {summary.waited_pod_seconds:,.0f} pod-seconds in all{still}"
    )


def _tally(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items())


def _printable(text: str) -> str:
    """Names come from the user's files, and must not drive the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
