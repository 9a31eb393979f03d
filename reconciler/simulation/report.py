"""Runs a scenario from start to end."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.horizontal import HorizontalAutoscaler
from reconciler.simulation.changes import Change
from reconciler.simulation.meter import Meter, Sample, Summary
from reconciler.simulation.scenario import Scenario
from reconciler.simulation.timeline import Line, Timeline
from reconciler.simulation.usage import Loads
from reconciler.simulation.world import Simulation


class Report(Struct, frozen=True, kw_only=True, rename="camel"):
    summary: Summary
    passed_over: Mapping[str, int]
    timeline: Sequence[Line]
    samples: Sequence[Sample]
    loads: Loads
    without_look_ahead: "Report | None" = None


def compare_scenario(scenario: Scenario, say: Callable[[str], None] = lambda _: None) -> Report:
    """Where an autoscaler acted on a load, also run it without look-ahead."""
    report = run_scenario(scenario, say)
    if not (
        scenario.loads and scenario.settings.look_ahead and any(one.source == "autoscaler" for one in report.timeline)
    ):
        return report
    plain = replace(scenario, settings=replace(scenario.settings, look_ahead=False))
    without = run_scenario(plain, lambda text: say(f"{text}, without look-ahead"))
    return replace(report, without_look_ahead=replace(without, loads={}))


def run_scenario(scenario: Scenario, say: Callable[[str], None] = lambda _: None) -> Report:
    timeline = Timeline()
    settings = replace(scenario.settings, write_status=False)  # Nobody reads it, and it would take most of the time.
    simulation = Simulation(
        scenario.groups, settings, boot_seconds=scenario.boot_seconds, seed=scenario.seed, observers=[timeline]
    )
    agenda, meter = simulation.agenda, Meter(simulation)
    simulation.cluster.vertical.say = lambda text: timeline.add(agenda.now, "reconciler", text)

    def make(change: Change) -> None:
        timeline.add(agenda.now, "scenario", change(simulation))

    def after_step() -> None:
        say(f"Simulated {agenda.elapsed_seconds / scenario.seconds:.0%}")
        meter.sample()
        timeline.note_waiting(agenda.now, meter.samples[-1].waiting_pods)

    def note_sync(_: object, autoscaler: HorizontalAutoscaler | None) -> None:
        if autoscaler:
            timeline.note_sync(agenda.now, autoscaler)

    simulation.cluster.usage.loads = scenario.loads
    simulation.cluster.store.listen(HorizontalAutoscaler, note_sync)
    for pool, count in scenario.nodes.items():
        simulation.add_nodes(count - simulation.sizes().get(pool, 0), pool=pool)
    for seconds, change in scenario.changes:
        agenda.after(seconds, partial(make, change))
    simulation.run(scenario.seconds, after_step)
    return Report(
        summary=meter.summary(),
        passed_over=scenario.passed_over,
        timeline=timeline.lines,
        samples=meter.samples,
        loads=scenario.loads,
    )
