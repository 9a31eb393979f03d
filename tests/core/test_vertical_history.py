"""Against worked examples of upstream's algorithm, and a plain model of it."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from reconciler.core.vertical.history import History
from reconciler.model.manifests.vertical_history import CHECKPOINTS, checkpoint_manifest
from reconciler.model.quantities import GIB, MIB
from reconciler.model.vertical import ContainerUsage, Usage
from reconciler.model.vertical_sizing import OomKill
from tests.support.vertical import container, pod

START, HOUR, DAY = 1_800_000_000, 3600, 86_400
VPA = "default/web"
POD = pod(container("main", {"memory": "200Mi"}))


def use(history, at, millicores, memory_bytes, one=POD):
    usage = {one.key: Usage(one.key, at, (ContainerUsage("main", millicores, memory_bytes),))}
    history.observe({VPA: [one]}, usage, at)


def estimate(history, resource):
    return history.estimates()[resource][history.records[VPA]["main"].row].tolist()


def killed(at, request_bytes=200 * MIB, uid="first"):
    one = pod(container("main", {"memory": request_bytes}))
    return replace(
        one, uid=uid, sizing=replace(one.sizing, oom_kills=(OomKill(container="main", at=at, ran_seconds=5),))
    )


def reread(manifest):
    return CHECKPOINTS.read(json.dumps(manifest).encode(), pytest.fail)


@pytest.mark.parametrize(("millicores", "target"), [(5, 11), (20, 23), (500, 587), (1000, 1168)])
def test_steady_cpu_gives_the_figures_that_upstream_is_known_for(millicores, target):
    """500m is in the bucket that ends at 10 * (1.05 ** 26 - 1) / 0.05 = 511m, and 511m * 1.15 = 587m."""
    history = History(START)
    use(history, START, millicores, GIB)
    assert estimate(history, "cpu")[1] == target


def test_after_a_day_the_upper_bound_is_twice_the_target_and_the_lower_just_under_it():
    history = History(START)
    for minute in range(1441):
        use(history, START + 60 * minute, 500, 10**9)
    assert estimate(history, "cpu") == [585, 587, 1174]
    assert estimate(history, "memory")[1] == 1_168_723_596


def test_a_sample_that_is_repeated_or_out_of_order_is_dropped():
    history = History(START)
    for at, millicores in ((START, 500), (START, 9000), (START - 60, 9000)):
        use(history, at, millicores, GIB)
    assert (estimate(history, "cpu")[1], history.records[VPA]["main"].samples) == (587, 1)


def percentile(samples, first_bucket, fraction):
    """Of (value, time) pairs, as upstream's documents describe it."""
    weighted = sorted((value, 2 ** ((at - START) / DAY)) for value, at in samples)
    running, total = 0, sum(weight for _, weight in weighted)
    for value, weight in weighted:
        running += weight
        if running >= fraction * total:
            bucket = int(math.log(value * 0.05 / first_bucket + 1, 1.05))
            return first_bucket * (1.05 ** (bucket + 1) - 1) / 0.05
    raise AssertionError


@settings(max_examples=40)
@given(
    st.lists(
        st.tuples(st.integers(61, 9 * DAY), st.integers(0, 64_000), st.integers(MIB, 64 * GIB)), min_size=2, max_size=40
    )
)
def test_any_history_matches_a_plain_model(steps):
    history, at, cpu, peaks = History(START), START, [], {}
    for gap, millicores, memory_bytes in steps:
        at += gap
        use(history, at, millicores, memory_bytes)
        cpu.append((millicores, at))
        day_ends_at = at - (at - cpu[0][1]) % DAY + DAY
        peaks[day_ends_at] = max(peaks.get(day_ends_at, 0), memory_bytes)
    days = min((at - cpu[0][1]) / DAY, len(cpu) / 1440)
    for resource, samples, first in (("cpu", cpu, 10), ("memory", [(v, t) for t, v in peaks.items()], 10**7)):
        lower, target, upper = (int(int(percentile(samples, first, p)) * 1.15) for p in (0.5, 0.9, 0.95))
        expected = [lower * (1 + 0.001 / days) ** -2, target, upper * (1 + 1 / days)]
        assert estimate(history, resource) == pytest.approx(expected, rel=0.001, abs=1)


def test_a_kill_raises_memory_once_and_the_rise_decays():
    history = History(START)
    use(history, START, 100, 150 * MIB)
    for minute in (1, 2, 3):  # Resized in place meanwhile, it still shows the same kill.
        use(history, START + 60 * minute, 100, 150 * MIB, killed(START + 30, 200 * MIB * minute, POD.uid))
    assert 300 * MIB * 1.15 < estimate(history, "memory")[1] < 300 * MIB * 1.15 * 1.08
    for day in range(1, 5):
        use(history, START + day * DAY, 100, 150 * MIB)
    assert estimate(history, "memory")[1] < 150 * MIB * 1.15 * 1.1


def test_kills_before_any_metric_raise_memory_only_so_far_and_say_nothing_of_cpu():
    history, request = History(START), 200 * MIB
    for n in range(30):
        history.observe({VPA: [killed(START + 60 * n, request, uid=str(n))]}, {}, START + 60 * n)
        request = estimate(history, "memory")[1]
    assert 4 * 300 * MIB < request < 4 * 300 * MIB * 1.15 * 1.06
    assert estimate(history, "cpu")[1] == 0


def test_an_old_kill_is_not_counted_again_after_a_restart():
    history = History(START)
    use(history, START, 100, 150 * MIB, killed(START - HOUR))
    assert estimate(history, "memory")[1] < 200 * MIB


def test_a_checkpoint_carries_the_estimates_to_a_process_that_starts_days_later():
    history = History(START)
    for n in range(300):
        use(history, START + n * 600, 100 + 7 * n % 900, GIB + n * MIB)
    ((_, checkpoint),) = history.unsaved(START + 3 * DAY)
    manifest = checkpoint_manifest(checkpoint)
    assert manifest["metadata"]["name"] == "web-main"
    assert max(manifest["status"]["cpuHistogram"]["bucketWeights"].values()) == 10_000
    successor = History(START + 9 * DAY)
    successor.restore(reread(manifest))
    assert [estimate(successor, name) for name in ("cpu", "memory")] == [
        estimate(history, name) for name in ("cpu", "memory")
    ]


def upstream_checkpoint(**cpu):
    """Its reference is up to 100 days back, so its weights are huge."""
    histogram = {"referenceTimestamp": "2026-10-20T00:00:00Z", "totalWeight": 200 * 2.0**87}
    status = {
        "version": "v3",
        "firstSampleStart": "2026-10-20T08:00:00Z",
        "lastSampleStart": "2027-01-15T08:00:00Z",
        "lastUpdateTime": None,
        "totalSamplesCount": 125_280,
        "cpuHistogram": histogram | {"bucketWeights": {"1": 10_000, "25": 2000}} | cpu,
        "memoryHistogram": {"referenceTimestamp": None},
    }
    return reread(
        {"metadata": {"name": "web-main"}, "spec": {"vpaObjectName": "web", "containerName": "main"}, "status": status}
    )


def test_upstreams_checkpoint_outweighs_a_few_new_samples_but_not_a_weeks():
    history = History(START)
    history.restore(upstream_checkpoint())
    use(history, START + 60, 1000, GIB)
    assert estimate(history, "cpu")[:2] == [22, 587]
    use(history, START + 14 * DAY, 1000, GIB)
    assert estimate(history, "cpu")[1] == 1168


@pytest.mark.parametrize(
    "fault", [{"bucketWeights": {"176": 1}}, {"totalWeight": -1}, {"referenceTimestamp": "2999-01-01T00:00:00Z"}]
)
def test_a_checkpoint_that_makes_no_sense_is_refused_whole(fault):
    history = History(START)
    with pytest.raises(ValueError, match=r"bucket|weight"):
        history.restore(upstream_checkpoint(**fault))
    assert not history.records[VPA]


def test_a_deleted_vpas_history_goes_after_ten_minutes_and_leaves_its_row_clean():
    history = History(START)
    use(history, START, 9000, GIB)
    assert [history.forget({}, START + seconds) for seconds in (0, 599, 600)] == [[], [], ["default/web-main"]]
    use(history, START + 660, 500, GIB, replace(POD, uid="new"))
    assert estimate(history, "cpu")[1] == 587
