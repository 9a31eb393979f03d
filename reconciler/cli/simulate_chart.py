"""A simulation as a picture: its pods, its nodes and its bill, over one time axis."""

from collections.abc import Callable, Mapping, Sequence
from itertools import cycle
from pathlib import Path

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, MaxNLocator

from reconciler.cli.simulate_text import waste_share
from reconciler.model.phrases import counted
from reconciler.model.quantities import format_duration
from reconciler.simulation.meter import Sample, Summary
from reconciler.simulation.report import Report

INK, MUTED, GRID = "#1d2b36", "#66757f", "#e4e9ed"
SEA, CORAL, SAND = "#2a8c99", "#ee6c4d", "#efd3a3"
POOL_COLOURS = ("#27496d", "#4f9fd1", "#8fcfb8", "#9b84c4", "#d9a441", "#c46f8f", "#8a99a6")
TICK_SECONDS = (1, 10, 60, 300, 600, 900, 1800, 3600, 3 * 3600, 6 * 3600, 86_400, 7 * 86_400)
MOST_TICKS = 10
COMPARED: Mapping[str, Callable[[Sample], float]] = {
    "Replicas": lambda sample: sample.placed_pods + sample.waiting_pods,
    "Pods waiting for a node": lambda sample: sample.waiting_pods,
    "Nodes": lambda sample: sum(sample.instances.values()),
    "Dollars an hour": lambda sample: sample.usd_per_hour,
}


def draw(report: Report, title: str, file: Path) -> None:
    style = {"font.size": 9.5, "text.color": INK, "xtick.color": MUTED, "ytick.color": MUTED, "text.parse_math": False}
    with rc_context(style):  # type: ignore[arg-type]
        without = report.without_look_ahead
        figure = Figure(figsize=(10, 8.5 if without else 7), dpi=150)
        figure.subplots_adjust(left=0.06, right=0.97, top=0.84, bottom=0.06, hspace=0.5 if without else 0.36)
        figure.text(0.06, 0.955, title, size=15, weight="bold")
        panels = figure.subplots(len(COMPARED) + 1 if without else 3, sharex=True)
        if without:
            figure.text(0.06, 0.923, _verdict("With look-ahead", report.summary), color=SEA, size=10.5)
            figure.text(0.06, 0.898, _verdict("Without", without.summary), color=CORAL, size=10.5)
            _draw_comparison(report, without, panels)
        else:
            figure.text(0.06, 0.92, _headline(report), color=MUTED, size=10.5)
            _draw_panels(report, panels)
        _draw_time(report, panels)
        figure.savefig(file)


def _headline(report: Report) -> str:
    summary = report.summary
    return "   ·   ".join(
        (
            f"${summary.cost_usd:,.2f} in {format_duration(round(summary.seconds))}",
            f"{waste_share(summary):.0%} waste",
            f"longest wait {format_duration(round(summary.longest_wait_seconds))}",
            counted(summary.evictions, "eviction"),
            f"{counted(sum(summary.lost_pods.values()), 'pod')} lost",
        )
    )


def _verdict(run: str, summary: Summary) -> str:
    cost = f"${summary.cost_usd:,.{2 if summary.cost_usd >= 1 else 3}f}"
    waited = f"{counted(summary.pods_that_waited, 'pod')} waited, {summary.waited_pod_seconds:,.0f} pod-seconds in all"
    return f"{run}: {waited}; {cost} in {format_duration(round(summary.seconds))}"


def _draw_comparison(report: Report, without: Report, panels: Sequence[Axes]) -> None:
    end = report.summary.seconds
    curves = [(key, metric, curve) for key, by_metric in report.loads.items() for metric, curve in by_metric.items()]
    for (key, metric, curve), colour in zip(curves, cycle(POOL_COLOURS)):
        values = [curve.values[0], *curve.values, curve.values[-1]]
        unit = (max(values) or 1) / 100 if len(curves) > 1 else 1  # Their own units have nothing in common.
        times, label = [0, *curve.seconds, max(end, curve.seconds[-1])], f"{key.rpartition('/')[2]}: {metric}"
        panels[0].plot(times, [value / unit for value in values], color=colour, linewidth=1.6, label=label)
    _style(panels[0], "Load, in % of its peak" if len(curves) > 1 else "Load", whole=False)
    panels[0].yaxis.set_major_formatter(EngFormatter(sep=""))
    for panel, (title, value_of) in zip(panels[1:], COMPARED.items(), strict=True):
        times, values = _steps(report, value_of)
        panel.fill_between(times, values, step="post", color=SEA, alpha=0.25, linewidth=0)
        panel.step(times, values, where="post", color=SEA, linewidth=1.6, label="with look-ahead")
        panel.step(
            *_steps(without, value_of), where="post", color=CORAL, linewidth=1.3, dashes=(3, 1.5), label="without"
        )
        _style(panel, title, whole="Dollars" not in title)


def _steps(report: Report, value_of: Callable[[Sample], float]) -> tuple[list[float], list[float]]:
    values = [value_of(sample) for sample in report.samples]
    return [*(sample.seconds for sample in report.samples), report.summary.seconds], [*values, values[-1]]


def _draw_panels(report: Report, panels: Sequence[Axes]) -> None:
    samples, end = [*report.samples, report.samples[-1]], report.summary.seconds
    times = [*(sample.seconds for sample in report.samples), end]
    pods = {"on a node": [one.placed_pods for one in samples], "waiting": [one.waiting_pods for one in samples]}
    pools = dict.fromkeys(pool for sample in samples for pool in sample.instances)
    nodes = {pool: [one.instances.get(pool, 0) for one in samples] for pool in pools}
    bill = {
        "requested by pods": [one.usd_per_hour - one.wasted_usd_per_hour for one in samples],
        "waste": [one.wasted_usd_per_hour for one in samples],
    }
    _stack(panels[0], "Pods", times, pods, (SEA, CORAL))
    _stack(panels[1], "Nodes", times, nodes, POOL_COLOURS)
    _stack(panels[2], "Dollars an hour", times, bill, (SEA, SAND), whole=False)


def _draw_time(report: Report, panels: Sequence[Axes]) -> None:
    end = report.summary.seconds
    for panel in panels:
        for seconds in {line.seconds for line in report.timeline if line.source == "scenario" and line.seconds}:
            panel.axvline(seconds, color=MUTED, linewidth=0.6, linestyle=(0, (1, 3)), zorder=0.6)
    tick = next((tick for tick in TICK_SECONDS if end / tick <= MOST_TICKS), TICK_SECONDS[-1])
    panels[-1].set(xlim=(0, end), xticks=range(0, int(end) + 1, tick))
    panels[-1].xaxis.set_major_formatter(FuncFormatter(lambda seconds, _: format_duration(seconds) if seconds else "0"))


def _stack(
    panel: Axes,
    title: str,
    times: Sequence[float],
    layers: Mapping[str, Sequence[float]],
    colours: Sequence[str],
    *,
    whole: bool = True,
) -> None:
    if layers:
        fills = [colour for colour, _ in zip(cycle(colours), layers)]
        panel.stackplot(times, *layers.values(), labels=list(layers), colors=fills, step="post", linewidth=0)
    _style(panel, title, whole=whole)


def _style(panel: Axes, title: str, *, whole: bool) -> None:
    if panel.get_legend_handles_labels()[0]:
        panel.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=7, frameon=False, borderpad=0, handlelength=0.9)
    panel.set_title(title, loc="left", size=11, weight="bold")
    panel.margins(y=0.15)
    panel.set_ylim(bottom=0)
    panel.yaxis.set_major_locator(MaxNLocator(4, integer=whole, steps=[1, 2, 5, 10]))
    panel.grid(axis="y", color=GRID)
    panel.set_axisbelow(True)
    panel.tick_params(length=0, pad=6)
    panel.spines[:].set_visible(False)
