"""What someone who ran Cluster Autoscaler brings along: its policy, its flags, and tags typed by hand."""

import pytest

from tests.support.stock_permissions import DENIED_AWS_ACTIONS
from tests.support.world import QUICK_SCALE_DOWN, TEMPLATE_TAG

pytestmark = pytest.mark.real
USUAL_FLAGS = ("--v=4", "--stderrthreshold=info", "--skip-nodes-with-local-storage=false", "--expander=least-waste")


def test_the_stock_policy_and_flags_scale_up_and_down_with_one_line_for_each_missing_permission(world):
    world.cloud.denied.update(DENIED_AWS_ACTIONS)
    world.pool("web", "m6i.large")
    world.pool("batch", "m6i.large", spot=True)
    autoscaler = world.start_autoscaler(*USUAL_FLAGS, *QUICK_SCALE_DOWN)

    world.deploy("web", 2, 1500, nodeSelector={"pool": "web"})
    world.settles_at({"web-a": 2})
    world.deploy("batch", 1, 1500, nodeSelector={"pool": "batch"})
    world.settles_at({"web-a": 2, "batch-a": 1})
    world.scale("web", 0)
    world.shrinks_to({"batch-a": 1})
    world.cloud.groups["batch-a"].sold_out = True
    world.scale("batch", 2)
    world.until(lambda: world.cloud.calls["SetInstanceProtection"], "a try at withdrawing the launch safely")
    world.hold(2)

    tried = {action for action in DENIED_AWS_ACTIONS if world.cloud.calls[action]}
    assert tried >= {"LaunchInstances", "GetProducts", "SetInstanceProtection"}
    assert {action: len(autoscaler.lines_with(action)) for action in tried} == dict.fromkeys(tried, 1)


def test_a_malformed_tag_or_annotation_gets_one_warning_and_stops_nothing_else(world):
    bad_tag = f"{TEMPLATE_TAG}/resources/memory"
    bad_annotation = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
    world.pool("typo", "m6i.large", tags={bad_tag: "plenty"})
    world.pool("web", "m6i.large")
    world.strand("odd", 1, 1500, annotations={bad_annotation: "soon"}, nodeSelector={"pool": "web"})
    world.strand("web", 1, 1500, nodeSelector={"pool": "web"})
    autoscaler = world.start_autoscaler("--scan-interval=1s")

    world.settles_at({"web-a": 2})

    assert len(autoscaler.lines_with(bad_tag)) == 1
    assert len(autoscaler.lines_with("pod-scale-up-delay")) == 1
