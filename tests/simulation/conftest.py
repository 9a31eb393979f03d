import pytest

from tests.support.simulated import simulated


@pytest.fixture
def unmanaged():
    """Builds a simulation with no reconciler, so that the test is the only one to call the ports."""

    def build(*manifests, pools=None, **options):
        sim = simulated(pools, *manifests, **options)
        sim.process.kill(None)
        return sim

    return build
