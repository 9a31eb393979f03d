from random import Random

import pytest

from reconciler.core.layout import Layout
from reconciler.core.scoring import scores
from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed
from reconciler.model.manifests import read
from reconciler.model.nodes import Node
from reconciler.model.pods import Pod
from tests.support.world import ZONES, World

pytestmark = pytest.mark.real
APPS = {"small": (250, 256), "hungry": (1500, 1536), "roomy": (500, 6144), "even": (1000, 4096)}


def listed(world, path, kind):
    return [read(item | {"kind": kind}, warn=pytest.fail) for item in world.api.items(path)]


def test_the_scheduler_picks_a_node_that_has_the_top_score(tmp_path):
    draw, state = Random(0), ClusterState()
    with World(tmp_path) as world:
        world.pool("compute", "c6i.4xlarge", ZONES, size=(0, 1, 1))
        world.pool("memory", "r6i.2xlarge", ZONES[:2], size=(0, 2, 2))
        for app, requests in APPS.items():
            world.deploy(app, 1, *requests)
        world.until(world.all_running, "the first pods to run")
        state.apply(Changed(Node, listed(world, "/api/v1/nodes", "Node")))
        state.apply(Changed(Pod, listed(world, "/api/v1/pods", "Pod")))

        for app in draw.choices(list(APPS), k=30):
            world.scale(app, len(world.pods(app)) + 1)
            world.until(world.all_running, "the next pod to run")
            (pod,) = [pod for pod in listed(world, "/api/v1/pods", "Pod") if pod.key not in state.all(Pod)]
            layout = Layout(state)
            points = scores(layout, pod.shape, layout.fitting_rows(pod.shape))
            by_node = dict(zip(layout.fitting_nodes(pod.shape), points, strict=True))
            assert by_node[pod.node_name] == points.max(), by_node
            state.apply(Changed(Pod, [pod]))
