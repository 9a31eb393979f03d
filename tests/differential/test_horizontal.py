"""Tidepool's copy of the HPA's algorithm against the real kube-controller-manager.

Every autoscaler has a worker of its own, which the metrics API holds at the start of each sync until the test lets
them all go. So both sides see the same readings in the same order, however slow the machine is.
"""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from reconciler.core.horizontal.pacing import DOWN_WINDOW_SECONDS, History, within_bounds
from reconciler.core.horizontal.proposals import Observation, Scale
from reconciler.core.horizontal.sync import sync
from reconciler.model import manifests
from tests.differential.autoscalers import SHORT_SECONDS, SYNCS, Case
from tests.support.control_plane import ControlPlane
from tests.support.metrics_api import CUSTOM, EXTERNAL, RESOURCE, MetricsApi

pytestmark = pytest.mark.real

CASES = 120  # For each of the two settings of the controller manager.
TOLERANCE_GATE = "--feature-gates=HPAConfigurableTolerance=true"  # On by default from 1.35.
PODS = "/api/v1/namespaces/default/pods"
DEPLOYMENTS = "/apis/apps/v1/namespaces/default/deployments"
AUTOSCALERS = "/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers"


@pytest.fixture
def control_plane(tmp_path):
    with ControlPlane(tmp_path, [TOLERANCE_GATE]) as plane:
        yield plane


class Lockstep:
    def __init__(self, cases):
        self._cases = {case.name: (case, manifests.read(case.manifest).metrics) for case in cases}
        self._begun = Counter()
        self._allowed = 0
        self._arrived, self._moved = threading.Semaphore(0), threading.Condition()

    def answer(self, query):
        if query.api == RESOURCE:
            name, source = query.selector.removeprefix("app="), "Resource"
        else:
            name, source = query.path[-1], {"pods": "Pods", "services": "Object"}.get(query.path[0], "External")
        case, metrics = self._cases[name]
        metric = next(metric for metric in metrics if metric.source.endswith(source))
        if metric is metrics[0]:
            self._begun[name] += 1
            self._arrived.release()
            with self._moved:
                self._moved.wait_for(lambda: self._begun[name] <= self._allowed)
        return case.readings(metric, self._begun[name])[0]

    def await_all(self):
        """A worker that is back at the start has finished its last sync."""
        assert all(self._arrived.acquire(timeout=55) for _ in self._cases), "some autoscalers never asked for metrics"

    def allow(self, syncs):
        with self._moved:
            self._allowed = syncs
            self._moved.notify_all()


class Copy:
    def __init__(self, case, down_window_seconds):
        self.case, self.autoscaler, self._window_seconds = case, manifests.read(case.manifest), down_window_seconds
        self.replicas, self._history = case.replicas, History()
        self.was_out_of_bounds = within_bounds(self.autoscaler, self.replicas) != self.replicas

    def begin(self, now):
        """A count that is out of bounds is corrected without a look at the metrics."""
        if self.was_out_of_bounds:
            self._sync([Observation([])] * len(self.autoscaler.metrics), now)
        else:
            self._history = History(proposals=((now, self.replicas),))

    def step(self, number, now):
        self._sync([self.case.readings(metric, number)[1] for metric in self.autoscaler.metrics], now)

    def _sync(self, seen, now):
        scale = Scale(self.replicas, self.case.existing)
        self.autoscaler, self._history = sync(self.autoscaler, self._history, scale, seen, now, self._window_seconds)
        self.replicas = self.autoscaler.desired_replicas


def create(plane, case):
    plane.post(DEPLOYMENTS, case.deployment())
    plane.patch(f"{DEPLOYMENTS}/{case.name}/status", {"status": {"replicas": case.existing}})
    for pod in case.pods:
        plane.post(PODS, pod.manifest(case.name))
        plane.patch(f"{PODS}/{pod.name}/status", {"status": pod.status()})
        if pod.state["terminating"]:
            plane.delete(f"{PODS}/{pod.name}")
    plane.post(AUTOSCALERS, case.manifest)


def by_name(plane, path):
    return {item["metadata"]["name"]: item for item in plane.items(path)}


def check_statuses(plane, copies):
    """What the forecast reads is what the simulator writes, and our defaults are the API server's."""
    served = by_name(plane, AUTOSCALERS)
    for copy in copies:
        if copy.autoscaler.readings and not copy.was_out_of_bounds:
            assert manifests.read(served[copy.case.name]) == copy.autoscaler


@pytest.mark.parametrize("down_window_seconds", [DOWN_WINDOW_SECONDS, SHORT_SECONDS])
def test_every_sync_gives_the_replicas_that_the_real_controller_gives(control_plane, down_window_seconds):
    began_at = int(time.time())
    cases = [Case(f"case-{down_window_seconds}-{number}", began_at) for number in range(CASES)]
    copies, lockstep, moves = [Copy(case, down_window_seconds) for case in cases], Lockstep(cases), Counter()
    with MetricsApi(control_plane, lockstep.answer, (RESOURCE, CUSTOM, EXTERNAL)), ThreadPoolExecutor(4) as workers:
        list(workers.map(lambda case: create(control_plane, case), cases))
        control_plane.start_controllers(
            f"--concurrent-horizontal-pod-autoscaler-syncs={CASES}",
            "--horizontal-pod-autoscaler-sync-period=500ms",
            f"--horizontal-pod-autoscaler-downscale-stabilization={down_window_seconds}s",
            TOLERANCE_GATE,
            "--kube-api-qps=5000",
            "--kube-api-burst=5000",
            controllers=["horizontalpodautoscaling"],
        )
        lockstep.await_all()
        for copy in copies:
            copy.begin(time.time())
        for number in range(1, SYNCS + 1):
            time.sleep(SHORT_SECONDS + 0.05)
            for copy in copies:
                before = copy.replicas
                copy.step(number, time.time())
                moves.update((trait, copy.replicas > before) for trait in traits(copy) if copy.replicas != before)
            lockstep.allow(number)
            lockstep.await_all()
            real = {name: item["spec"]["replicas"] for name, item in by_name(control_plane, DEPLOYMENTS).items()}
            assert {copy.case.name: copy.replicas for copy in copies} == real, f"in sync {number}"
            if number == 1:
                check_statuses(control_plane, copies)
    assert {trait for trait, _ in moves} == TRAITS
    assert {trait for trait, rose in moves if not rose} >= {"Max Pods", "Max Percent", "Min Pods", "Min Percent"}
    assert bool(moves["no behavior", False]) == (down_window_seconds == SHORT_SECONDS)


TRAITS = {
    *(
        f"{source} {target}"
        for source in ("Resource", "ContainerResource")
        for target in ("Utilization", "AverageValue")
    ),
    *(f"{source} {target}" for source in ("Object", "External") for target in ("Value", "AverageValue")),
    *(f"{select} {unit}" for select in ("Max", "Min", "Disabled") for unit in ("Pods", "Percent")),
    "Pods AverageValue",
    "no behavior",
}


def traits(copy):
    behavior = copy.autoscaler.behavior
    yield from (f"{metric.source} {metric.target_type}" for metric in copy.autoscaler.metrics)
    if behavior is None:
        yield "no behavior"
    else:
        yield from (f"{rules.select} {one.type}" for rules in (behavior.up, behavior.down) for one in rules.policies)
