import math

import pytest

from tests.support.stock_permissions import DENIED_AWS_ACTIONS
from tests.support.world import QUICK_SCALE_DOWN

pytestmark = pytest.mark.real


@pytest.mark.parametrize("denied", [(), DENIED_AWS_ACTIONS], ids=["launching at once", "by desired capacity"])
def test_a_sold_out_pool_gives_way_to_the_next(world, denied):
    world.cloud.denied.update(denied)
    world.pool("cheap", "m6i.large", spot=True, sold_out=True)
    world.pool("dear", "m6i.xlarge")
    world.start_autoscaler()

    world.deploy("web", 1, 1500, 6000)

    world.shrinks_to({"dear-a": 1})
    assert world.events("FailedToScaleUpGroup")


@pytest.mark.parametrize("denied", [{"LaunchInstances"}, DENIED_AWS_ACTIONS], ids=["protected", "unprotected"])
def test_a_launch_that_lands_as_it_is_withdrawn_costs_no_busy_node(world, denied):
    world.pool("cheap", "m6i.large", size=(0, 1, 5), restocks_on_withdrawal=True)
    world.pool("dear", "m6i.xlarge")
    world.place("busy", 1, 1500)
    busy = world.running("busy")
    world.cloud.groups["cheap-a"].sold_out = True
    world.cloud.denied.update(denied)
    world.start_autoscaler("--scan-interval=1s")

    world.deploy("web", 1, 1500, 6000)

    world.until(world.all_running, "the pod to run")
    world.hold(4, lambda: world.running("busy") == busy, "the busy pod lost its node")


def test_an_instance_that_never_joins_is_replaced_from_another_pool(world):
    world.pool("broken", "m6i.large", never_joins=True)
    world.pool("sound", "m6i.xlarge")
    world.start_autoscaler("--max-node-provision-time=8s")

    world.deploy("web", 1, 1500, 6000)

    world.shrinks_to({"sound-a": 1})
    assert world.cloud.calls["TerminateInstanceInAutoScalingGroup"]


def test_throttling_only_delays_a_launch(world):
    world.pool("web", "m6i.large")
    world.start_autoscaler()
    world.await_autoscaler()
    world.cloud.throttled_until = math.inf
    world.deploy("web", 2, 1500)
    world.until(lambda: world.cloud.calls["LaunchInstances"], "a launch to be refused")
    world.hold(4)

    world.cloud.throttled_until = 0

    world.settles_at({"web-a": 2})


@pytest.mark.parametrize(
    ("action", "denied"),
    [("LaunchInstances", ()), ("SetDesiredCapacity", DENIED_AWS_ACTIONS)],
    ids=["launch", "resize"],
)
def test_a_lost_reply_to_a_launch_buys_no_second_node(world, action, denied):
    world.pool("web", "m6i.large")
    world.strand("web", 2, 1500)
    world.cloud.denied.update(denied)
    world.cloud.replies_to_lose[action] = 1
    world.start_autoscaler()

    world.settles_at({"web-a": 2})

    assert world.cloud.replies_to_lose[action] == 0


def test_a_lost_reply_to_a_termination_shrinks_the_group_once(world):
    world.pool("web", "m6i.large", size=(0, 3, 5))
    world.place("web", 2, 1500)
    world.cloud.replies_to_lose["TerminateInstanceInAutoScalingGroup"] = 1
    world.start_autoscaler(*QUICK_SCALE_DOWN)

    world.until(lambda: world.sizes() != {"web-a": 3}, "the empty node to go")

    world.hold(5, lambda: world.sizes() == {"web-a": 2}, "the group shrank twice")
    assert world.cloud.calls["TerminateInstanceInAutoScalingGroup"] == 1
