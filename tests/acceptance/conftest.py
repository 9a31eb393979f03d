import pytest

from tests.support.world import World


@pytest.fixture
def world(tmp_path_factory):
    """A fresh cluster and cloud. Whatever the test is about, no pod may lose its node and nothing may crash."""
    with World(tmp_path_factory.mktemp("world")) as world:
        yield world
    logs = "".join(f"--- {path.name}\n{path.read_text()}" for path in sorted(world.folder.glob("autoscaler-*.log")))
    print(logs)  # Shown only when the test fails.
    assert world.kubelets.killed == []
    assert "Traceback" not in logs
