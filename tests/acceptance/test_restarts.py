from datetime import UTC, datetime

import pytest

from tests.support.aws.cloud import ZONES
from tests.support.kubelets import STOP_SECONDS
from tests.support.world import QUICK_SCALE_DOWN

pytestmark = pytest.mark.real
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
ELECTED = (
    "--leader-elect=true",
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=4s",
    "--leader-elect-retry-period=500ms",
)


def lease_holder(world):
    leases = world.api.items(f"{LEASES}?fieldSelector=metadata.name=cluster-autoscaler")
    return leases and leases[0]["spec"].get("holderIdentity")


def give_lease(world, holder, seconds):
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    spec = {"holderIdentity": holder, "leaseDurationSeconds": seconds, "renewTime": now}
    world.api.patch(f"{LEASES}/cluster-autoscaler", {"spec": spec})


def test_a_restart_while_nodes_boot_buys_nothing_twice(world):
    world.pool("web", "m6i.large", ZONES)
    world.strand("web", 4, 1500)
    world.start_autoscaler(boot_seconds=600)
    world.until(lambda: world.nodes_paid_for() == 4, "the launches")
    asked = world.sizes()

    world.kill_autoscaler()
    world.forget_status()
    world.start_autoscaler(boot_seconds=600)
    world.await_autoscaler()
    world.hold(2, lambda: world.sizes() == asked, "it bought more")

    world.kubelets.boot_seconds = 0
    world.settles_at(asked)


def test_a_successor_finishes_a_drain(world):
    world.pool("web", "m6i.xlarge", size=(1, 2, 5))
    world.place("web", 2, 500, annotations={STOP_SECONDS: "5"})
    world.start_autoscaler(*QUICK_SCALE_DOWN)
    world.until(lambda: any(pod.stopping for pod in world.pods("web")), "an eviction")

    world.kill_autoscaler()
    world.start_autoscaler()  # Its timers are too long for it to choose a node by itself.

    world.shrinks_to({"web-a": 1})
    assert not world.tainted_nodes()


def test_of_two_replicas_one_acts_and_the_other_takes_over(world):
    world.pool("web", "m6i.large")
    leader = world.start_autoscaler(*ELECTED)
    world.until(lambda: lease_holder(world), "a leader")
    first_holder = lease_holder(world)
    standby = world.start_autoscaler(*ELECTED)
    world.until(standby.healthy, "the standby to be healthy")
    world.deploy("web", 2, 1500)
    world.settles_at({"web-a": 2})
    assert standby.metric("cluster_autoscaler_scaled_up_nodes_total") == 0

    world.kill_autoscaler(leader)
    world.scale("web", 3)

    world.settles_at({"web-a": 3})
    assert lease_holder(world) != first_holder


def test_a_leader_that_loses_its_lease_stops_acting_until_it_has_it_again(world):
    world.pool("web", "m6i.large")
    world.start_autoscaler(*ELECTED, "--scan-interval=1s")
    world.await_autoscaler()

    give_lease(world, "another", seconds=3600)
    world.hold(4)  # Its renew deadline: the longest that it may go on believing that it leads.
    world.strand("web", 1, 1500)
    world.hold(3, lambda: not world.cloud.grown_at, "it launched without the Lease")

    give_lease(world, "", seconds=1)
    world.settles_at({"web-a": 1})


def test_scaling_goes_on_after_the_api_server_restarts(world):
    world.pool("web", "m6i.large")
    autoscaler = world.start_autoscaler(*QUICK_SCALE_DOWN)
    world.deploy("web", 1, 1500)
    world.settles_at({"web-a": 1})

    world.api.restart_api()

    world.scale("web", 2)
    world.settles_at({"web-a": 2})
    world.scale("web", 0)
    world.shrinks_to({})
    assert autoscaler.healthy()
