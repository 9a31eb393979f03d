"""Runs a scenario from start to end."""

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from reconciler.simulation.changes import Change
from reconciler.simulation.meter import Meter, Sample, Summary
from reconciler.simulation.scenario import Scenario
from reconciler.simulation.timeline import Line, Timeline
from reconciler.simulation.world import Simulation


class Report(Struct, frozen=True, kw_only=True):
    summary: Summary
    passed_over: Mapping[str, int]
    timeline: Sequence[Line]
    samples: Sequence[Sample]


def run_scenario(scenario: Scenario) -> Report:
    timeline = Timeline()
    settings = replace(scenario.settings, write_status=False)  # Nobody reads it, and it would take most of the time.
    simulation = Simulation(
        scenario.groups, settings, boot_seconds=scenario.boot_seconds, seed=scenario.seed, observers=[timeline]
    )
    agenda, meter = simulation.agenda, Meter(simulation)

    def make(change: Change) -> None:
        timeline.add(agenda.now, "scenario", change(simulation))

    def after_step() -> None:
        meter.sample()
        timeline.note_waiting(agenda.now, meter.samples[-1].waiting_pods)

    for pool, count in scenario.nodes.items():
        simulation.add_nodes(count - simulation.sizes().get(pool, 0), pool=pool)
    for seconds, change in scenario.changes:
        agenda.after(seconds, partial(make, change))
    simulation.run(scenario.seconds, after_step)
    return Report(
        summary=meter.summary(), passed_over=scenario.passed_over, timeline=timeline.lines, samples=meter.samples
    )
