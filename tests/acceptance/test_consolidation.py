import pytest

from tests.support.world import QUICK_SCALE_DOWN

pytestmark = pytest.mark.real


def test_two_nodes_over_half_full_make_way_for_one_cheaper_node(world):
    world.pool("memory", "r6i.xlarge", size=(0, 2, 2))
    world.place("web", 2, 2100)
    world.place("cache", 2, 700)
    world.pool("compute", "c6i.2xlarge", size=(0, 0, 2))
    world.start_autoscaler(*QUICK_SCALE_DOWN, "--consolidate")

    world.shrinks_to({"compute-a": 1})

    assert len(world.kubelets.evicted) == 4
    assert len(world.cloud.grown_at) == 1
