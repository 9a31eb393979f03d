"""The HPA's algorithm on worked examples. tests/differential checks it against the real controller."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from reconciler.core.horizontal.pacing import History
from reconciler.core.horizontal.proposals import Measured, Observation, Scale
from reconciler.core.horizontal.sync import sync
from reconciler.model import manifests
from reconciler.model.horizontal import Behavior, HorizontalAutoscaler, Metric, RatePolicy, Rules
from tests.support.vertical import cpu_hpa

NOW = 10_000
CPU = Metric(source="Resource", name="cpu", target_type="Utilization", target=50)
QUEUE = Metric(source="External", name="queue", target_type="AverageValue", target=1)
AT_ONCE = Behavior(down=replace(Behavior().down, window_seconds=0))
PENDING = Measured(request=100, phase="Pending", ready=False)
UNSAMPLED = Measured(request=100)


def using(*percents):
    return [Measured(value=percent, request=100) for percent in percents]


def autoscaler(*metrics, behavior=AT_ONCE, **bounds):
    bounds = {"max_replicas": 100} | bounds
    return HorizontalAutoscaler(key="web", workload="web", metrics=metrics, behavior=behavior, **bounds)


def synced(hpa, replicas, *seen):
    return sync(hpa, History(), Scale(replicas, replicas), seen, NOW)[0].desired_replicas


def course(behavior, replicas, queues, **bounds):
    """The replicas after each of several syncs, 15 s apart."""
    hpa, history, counts = autoscaler(QUEUE, behavior=behavior, **bounds), History(), []
    for index, queue in enumerate(queues):
        hpa, history = sync(hpa, history, Scale(replicas, replicas), [Observation([], queue)], NOW + 15 * index)
        counts.append(replicas := hpa.desired_replicas)
    return counts


PODS = {
    "two pods at 95% of a 50% target give four": (using(95, 95), 4),
    "the tolerance holds": (using(54, 54), 2),
    "just beyond it does not": (using(56, 56), 3),
    "pending pods count as idle on a rise": ([*using(90, 90), PENDING, PENDING], 4),
    "pending pods do not count on a fall": ([*using(20, 20), PENDING, PENDING], 1),
    "a pod with no sample counts as full on a fall": ([*using(10, 10, 10), UNSAMPLED], 3),
    "a pod with no request fails the metric": ([*using(95), Measured(value=95)], 2),
}


@pytest.mark.parametrize(("pods", "expected"), PODS.values(), ids=list(PODS))
def test_replicas_from_cpu(pods, expected):
    assert synced(autoscaler(CPU), len(pods), Observation(pods)) == expected


def test_a_failed_metric_allows_a_rise_and_forbids_a_fall():
    hpa, failed = autoscaler(CPU, QUEUE), Observation([])
    assert synced(hpa, 2, Observation(using(95, 95)), failed) == 4
    assert synced(hpa, 2, Observation(using(5, 5)), failed) == 2


def test_a_workload_at_zero_is_left_alone_unless_its_autoscaler_may_put_it_there():
    assert synced(autoscaler(QUEUE), 0, Observation([], 3)) == 0
    assert synced(autoscaler(QUEUE, min_replicas=0), 0, Observation([], 3)) == 3


def test_without_a_behavior_replicas_double_and_fall_after_five_minutes():
    counts = course(None, 1, [20] + [2] * 21)
    assert (counts[:4], counts[19:]) == ([4, 8, 16, 20], [20, 2, 2])


def test_a_rate_is_measured_from_the_start_of_its_period():
    slow = Behavior(up=Rules(policies=(RatePolicy("Pods", 3, 60),)))
    assert course(slow, 2, [3, 4, 20, 20, 20, 20, 20]) == [3, 4, 5, 5, 6, 7, 8]


@given(st.lists(st.integers(0, 500), max_size=30), st.sampled_from([None, Behavior(), AT_ONCE]))
def test_replicas_stay_within_their_bounds_and_at_most_double(queues, behavior):
    counts = course(behavior, 5, queues, min_replicas=3, max_replicas=40)
    assert all(3 <= after <= min(max(2 * before, before + 4), 40) for before, after in pairwise([5, *counts]))


def test_a_stored_target_goes_by_its_amount_whatever_type_it_claims():
    manifest = cpu_hpa("web", 50)
    manifest["metadata"]["uid"] = "stored"
    manifest["spec"]["metrics"][0]["resource"]["target"]["type"] = "Value"
    assert manifests.read(manifest).metrics == (CPU,)
