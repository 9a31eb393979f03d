"""Calls that get no answer, and reads that lag."""

import pytest

from reconciler.control.ledger import Ledger
from reconciler.control.ports import PortError
from reconciler.control.resizing import Resizer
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


def sold_out_group():
    """An adopted group with a busy node, and a resizer in place of the loop."""
    sim = simulated(None, deployment("shop"), nodes={"web": 1}, zones="a", adopted=True)
    sim.process.kill(None)
    (name,) = sim.groups()
    sim.faults.sold_out.add(name)
    sim.cloud.resize(name, 2)
    return sim, name, Resizer(sim.cloud, Ledger(), lambda: sim.agenda.now, lambda _: None)


def test_protection_whose_reply_was_lost_is_taken_off_again():
    sim, name, resizer = sold_out_group()
    sim.faults.replies_to_lose["protect"] = 1
    with pytest.raises(PortError):
        resizer.withdraw(name)
    resizer.withdraw(name)
    sim.run(20)
    assert resizer.owed() == [name]
    resizer.unprotect(name)
    assert [instance.protected for instance in sim.cloud.truth[name].live] == [False]


def test_a_withdrawal_does_not_trust_protection_that_has_just_been_taken_off():
    sim, name, resizer = sold_out_group()
    resizer.withdraw(name)
    sim.cloud.resize(name, 2)
    sim.run(20)
    sim.faults.stale_seconds = 12
    resizer.unprotect(name)
    sim.faults.lands_on_withdrawal.add(name)
    resizer.withdraw(name)
    sim.run(10)
    assert (sim.ledger.lost, len(sim.ledger.terminations)) == ([], 1)
