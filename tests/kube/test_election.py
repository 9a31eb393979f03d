import queue
import time
from contextlib import suppress

import pytest

from reconciler.kube.api import connect
from reconciler.kube.election import Elector
from reconciler.model import rbac
from tests.support import stock_permissions
from tests.support.control_plane import ApiError
from tests.support.scripted_api import PATIENCE_SECONDS

pytestmark = pytest.mark.xdist_group("kube-election")

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
LEASE = f"{LEASES}/cluster-autoscaler"
FOREVER = {"lease_seconds": 3600, "renew_deadline_seconds": 3000}


class Candidate(Elector):
    def __init__(self, api, identity, **options):
        self.changes = queue.Queue()
        options = FOREVER | {"retry_seconds": 0.05, "on_change": self.changes.put} | options
        super().__init__(api, "kube-system", "cluster-autoscaler", identity, **options)

    def next_change(self):
        return self.changes.get(timeout=PATIENCE_SECONDS)


@pytest.fixture
def plane(shared_control_plane):
    with suppress(ApiError):
        shared_control_plane.delete(LEASE)
    return shared_control_plane


@pytest.fixture
def enter(plane):
    candidates = []

    def start(identity, rules=(stock_permissions.CLUSTER_RULES, ()), **options):
        candidates.append(Candidate(connect(str(plane.kubeconfig_for(identity, *rules))), identity, **options))
        candidates[-1].start()
        return candidates[-1]

    yield start
    for candidate in candidates:
        candidate.stop()


def hold(plane, holder, seconds):
    spec = {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": "2001-01-01T00:00:00.000000Z"}
    plane.post(LEASES, {"metadata": {"name": "cluster-autoscaler"}, "spec": spec})


@pytest.mark.real
def test_a_standby_takes_over_from_a_clean_stop_without_waiting_for_expiry(plane, enter):
    first = enter("first", ((), rbac.namespace_rules()))
    assert first.next_change()
    second = enter("second")
    time.sleep(0.5)
    assert (first.is_leader(), second.is_leader()) == (True, False)
    first.stop()
    assert (first.is_leader(), first.next_change(), second.next_change()) == (False, False, True)
    spec = plane.get(LEASE)["spec"]
    assert (spec["holderIdentity"], spec["leaseTransitions"]) == (second.identity, 1)


@pytest.mark.real
def test_a_standby_takes_over_from_a_crashed_leader(plane, enter):
    hold(plane, "tidepool_crashed", 1)
    assert enter("standby").next_change()


@pytest.mark.real
def test_a_cluster_autoscaler_keeps_its_lease_whatever_its_clock_says_and_is_named_once(plane, enter, caplog):
    hold(plane, "cluster-autoscaler-5d9c", 3600)
    candidate = enter("standby")
    time.sleep(1)
    candidate.stop()
    assert candidate.changes.empty()
    assert plane.get(LEASE)["spec"]["holderIdentity"] == "cluster-autoscaler-5d9c"
    assert caplog.text.count("A Cluster Autoscaler (cluster-autoscaler-5d9c) holds") == 1


@pytest.mark.real
def test_a_leader_whose_lease_is_taken_stops_leading(plane, enter):
    leader = enter("leader")
    assert leader.next_change()
    plane.patch(LEASE, {"spec": {"holderIdentity": "tidepool_other"}})
    assert (leader.next_change(), leader.is_leader()) == (False, False)


@pytest.mark.real
def test_deleting_the_lease_does_not_make_two_leaders(plane, enter):
    leader = enter("leader", retry_seconds=1000)
    assert leader.next_change()
    standby = enter("standby")
    time.sleep(1)
    plane.delete(LEASE)
    time.sleep(0.5)
    assert (leader.is_leader(), standby.is_leader()) == (True, False)


def test_a_leader_whose_thread_hangs_stops_leading_by_the_deadline(server, scripted_api, monkeypatch):
    hung, released = queue.Queue(), queue.Queue()
    leader = Candidate(scripted_api, "leader", on_change=lambda leading: (hung.put(leading), released.get()))
    leader.start()
    server.next().answer({}, 404)
    server.next().answer({}, 201)
    assert hung.get(timeout=PATIENCE_SECONDS)
    assert leader.is_leader()
    with monkeypatch.context() as later:
        deadline = time.monotonic() + FOREVER["renew_deadline_seconds"]
        later.setattr(time, "monotonic", lambda: deadline)
        assert not leader.is_leader()


def test_losing_the_race_for_the_lease_is_not_leading(server, scripted_api):
    candidate = Candidate(scripted_api, "slow")
    candidate.start()
    server.next().answer({"spec": {}})
    server.next().answer({}, 409)
    retry = server.next()
    assert not candidate.is_leader()
    retry.hang_up()
    candidate.stop()


def test_a_renew_deadline_that_outlasts_the_lease_is_refused(scripted_api):
    with pytest.raises(ValueError, match="below its lease duration"):
        Elector(scripted_api, "kube-system", lease_seconds=10, renew_deadline_seconds=10)
