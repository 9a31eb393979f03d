"""Calls that get no answer, and reads that lag."""

import pytest

from reconciler.control.ports import PortError
from reconciler.model.plan import Terminate, Withdraw
from tests.support.simulated import deployment, minutes, simulated


def terminations(sim):
    return [each for each in sim.outcomes if isinstance(each.action, Terminate)]


@pytest.mark.parametrize("handed_over", [False, True])
def test_growing_a_group_after_terminations_that_never_arrived_kills_no_busy_node(monkeypatch, handed_over):
    def time_out(*_, **__):
        raise PortError("timed out")

    sim = simulated(
        None, deployment("shop", cpu="1500m"), nodes={"web": 3}, zones="a", adopted=True, unneeded_seconds=0
    )
    with monkeypatch.context() as patch:
        patch.setattr(sim.cloud, "terminate", time_out)
        assert sim.run_until(lambda: len(terminations(sim)) == 2)
    if handed_over:
        sim.process.stop()
    sim.scale("Deployment/shop", 2)
    sim.run(minutes(3))
    assert (sim.ledger.lost, sim.pending(), len(sim.nodes()), len(sim.ledger.launches)) == ([], [], 2, 1)
    assert [each.error for each in terminations(sim)[2:]] == [None, None]


@pytest.mark.parametrize("stale_seconds", [0, 12])
def test_a_termination_whose_reply_was_lost_is_confirmed_once(stale_seconds):
    sim = simulated(None, nodes={"web": 1}, unneeded_seconds=0)
    sim.faults.replies_to_lose["terminate"], sim.faults.stale_seconds = 1, stale_seconds
    sim.run(minutes(2))
    assert [bool(each.error) for each in terminations(sim)] == [True, False]
    assert sim.faults.calls["terminate"] == 1


def test_a_launch_is_not_withdrawn_because_an_earlier_instance_never_joined():
    sim = simulated(None, deployment("shop", cpu="1500m"), zones="a", adopted=True, provision_seconds=100)
    sim.faults.never_joins.update(sim.groups())
    sim.run(95)
    sim.faults.never_joins.clear()
    sim.faults.stale_seconds = 12
    sim.scale("Deployment/shop", 2)
    sim.run(70)
    assert not any(isinstance(each.action, Withdraw) for each in sim.outcomes)
    assert len(sim.nodes()) == len(sim.ledger.terminations) == 1
