import pytest
from click.testing import CliRunner
from rich.console import Console

from benchmarks.__main__ import main
from benchmarks.bound import TOLERANCE, least_usd_per_hour
from benchmarks.tables import tables
from benchmarks.workloads import App, Workload, trace
from tests.support.aws.machines import USD_PER_HOUR

BOUNDS = {
    "two pods fill a node": ([App("web", 10, 1800, 100)], {"c6i.xlarge": 5}),
    "the DaemonSet's share leaves room for only one": ([App("web", 10, 1900, 100)], {"c6i.xlarge": 10}),
    "pods that complement each other share the middling type": (
        [App("busy", 6, 3000, 100), App("big", 6, 100, 13000)],
        {"m6i.xlarge": 6},
    ),
    "a GPU is not shared": ([App("model", 3, 100, 100, gpus=1)], {"g4dn.xlarge": 3}),
}


@pytest.mark.parametrize(("apps", "cheapest"), BOUNDS.values(), ids=list(BOUNDS))
def test_the_bound_is_the_price_of_a_perfect_packing(apps, cheapest):
    workload = Workload("test", 0, ("c6i.xlarge", "m6i.xlarge", "r6i.xlarge", "g4dn.xlarge"), tuple(apps))
    price = sum(USD_PER_HOUR[name] * count for name, count in cheapest.items())

    assert price / TOLERANCE <= least_usd_per_hour(workload) <= price + 1e-9


def test_a_trace_saved_by_a_spreadsheet_gives_its_pods_without_gpus(tmp_path):
    path = tmp_path / "pods.csv"
    path.write_text("cpu_milli,memory_mib,num_gpu\r\n" + "500,64,0\r\n900,64,1\r\n" * 300, encoding="utf-8-sig")

    assert trace(1, path).apps == (App("job0", 300, 500, 64),)


def test_a_contender_with_a_failed_run_gets_no_mean():
    outcomes = {"steady": [{"evictions": 10}, {"evictions": 20}], "flaky": [{"evictions": 1}, {"error": "it exited"}]}
    results = [
        {"measure": "cycle", "workload": "services", "seed": seed, "contender": name} | outcome
        for name, runs in outcomes.items()
        for seed, outcome in enumerate(runs)
    ]
    console = Console(width=80)
    with console.capture() as printed:
        console.print(list(tables(results))[-1])

    assert ["evictions", "15", "failed"] in [line.split() for line in printed.get().splitlines()]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--only", "karpenter"], "--only karpenter is not among the contenders given: tidepool"),
        (["--workload", "trace"], "--workload trace needs --trace"),
        (["--karpenter-crds", "."], "--karpenter and --karpenter-crds go together"),
        (["--trace", __file__], "needs whole numbers under cpu_milli"),
    ],
)
def test_bad_options_are_refused_before_anything_runs(arguments, complaint):
    result = CliRunner().invoke(main, ["cycle", *arguments])

    assert result.exit_code == 2
    assert complaint in result.output
