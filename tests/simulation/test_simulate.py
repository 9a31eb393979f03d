import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from reconciler.cli.main import main
from reconciler.model.machines import allocatable, find_machine
from reconciler.simulation.meter import Meter
from reconciler.simulation.report import compare_scenario
from reconciler.simulation.scenario import read_scenario
from tests.support.simulated import deployment, minutes, simulated

EXAMPLES = Path(__file__).parents[2] / "examples"


def simulate(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)], catch_exceptions=False)


def report(*arguments):
    return json.loads(simulate(*arguments, "-o", "json").stdout)


def test_the_walk_through_rises_and_returns_and_is_drawn_with_and_without_look_ahead(tmp_path):
    result = simulate("-o", "json", "--chart", tmp_path / "run.svg")
    ahead = json.loads(result.stdout)
    replicas = [sample["placedPods"] for sample in ahead["samples"]]
    assert (max(replicas), replicas[-1]) == (10, 1)
    assert (ahead["summary"]["peakNodes"], ahead["summary"]["finalNodes"]) == (4, {"web": 1})
    assert ahead["summary"]["waitedPodSeconds"] < ahead["withoutLookAhead"]["summary"]["waitedPodSeconds"] / 4
    assert "with look-ahead" in (tmp_path / "run.svg").read_text()


def test_a_busy_morning_grows_and_shrinks_and_is_drawn(tmp_path):
    result = simulate(EXAMPLES / "busy-morning.yaml", "--chart", tmp_path / "run.svg")
    assert result.exit_code == 0
    for words in (
        "Growing web-",
        "InsufficientInstanceCapacity",
        "Evicted default/shop-",
        "Terminated",
        "Lost pods    0",
    ):
        assert words in result.stdout
    assert "Dollars an hour" in (tmp_path / "run.svg").read_text()


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.yaml")), ids=lambda path: path.name)
def test_an_example_ends_with_every_pod_placed_and_none_lost_by_the_reconciler(example):
    summary = report(example)["summary"]
    assert summary["launched"] > 0
    assert summary["podsStillWaiting"] == 0
    assert set(summary["lostPods"]) <= {"reclaimed"}


def test_a_pod_that_is_resized_in_place_counts_at_its_new_size():
    summary = report(EXAMPLES / "vertical.yaml")["summary"]
    assert summary["wastedUsd"] < summary["costUsd"] / 2


def test_a_seed_decides_the_whole_run():
    first, again, other = (report(EXAMPLES / "first.yaml", "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_run_says_how_far_it_has_come():
    said = []
    compare_scenario(read_scenario(EXAMPLES / "first.yaml"), said.append)
    assert (said[0], said[-1]) == ("Simulated 0%", "Simulated 100%")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.yaml"], "missing.yaml: cannot be read: No such file or directory"),
        (["--chart", "run.txt"], "--chart: end the name run.txt in .png or .svg or .pdf"),
        (["--chart", "missing/run.png"], "--chart: there is no folder missing; make it first"),
    ],
)
def test_bad_input_gets_one_line(arguments, message):
    result = simulate(*arguments)
    assert (result.exit_code, result.stdout, result.stderr) == (2, "", f"Error: {message}\n")


def test_the_summary_adds_up_cost_waste_and_waiting(unmanaged):
    sim = unmanaged(nodes={"web": 1})
    meter = Meter(sim)
    sim.apply(deployment("shop", 3, cpu="900m"))
    meter.sample()
    sim.run(minutes(30), meter.sample)
    sim.agenda.after(0, lambda: sim.add_nodes(1))
    sim.run(minutes(30), meter.sample)
    summary, machine = meter.summary(), find_machine("m6i.large")
    pod_hours = 2 + 0.5
    assert summary.cost_usd == pytest.approx(1.5 * machine.usd_per_hour())
    used_usd = pod_hours * 900 / allocatable(machine)["cpu"] * machine.usd_per_hour()
    assert summary.wasted_usd == pytest.approx(summary.cost_usd - used_usd, abs=1e-5)
    assert (summary.pods_that_waited, summary.waited_pod_seconds) == (1, minutes(30))


def test_a_killed_reconciler_does_nothing_until_its_successor_starts():
    sim = simulated(None, deployment("shop", 2))
    sim.process.kill(minutes(5))
    sim.run(minutes(5) - 1)
    assert sim.sizes() == {}
    sim.run(minutes(2))
    assert (sim.sizes(), sim.pending()) == ({"web": 1}, [])


def test_a_kill_in_the_middle_of_a_step_is_followed_by_a_restart():
    sim = simulated(None, deployment("shop", 2))
    sim.faults.calls_until_kill = 1
    sim.run(1)
    assert sim.faults.calls.total() == 1
    sim.run(minutes(2))
    assert (sim.sizes(), sim.pending()) == ({"web": 1}, [])


def test_a_lagging_watch_delays_what_the_loop_knows():
    sim = simulated()
    sim.run(1)
    sim.faults.watch_lag_seconds = 30
    sim.apply(deployment("shop", 2))
    assert sim.run_until(sim.sizes)
    assert 31 <= sim.agenda.elapsed_seconds < 35
