"""A new leader, and the last one's memory."""

import pytest

from tests.support.simulated import deployment, minutes, simulated


def test_a_crash_does_not_restart_a_timer():
    sim = simulated(None, nodes={"web": 1})
    sim.run(minutes(9))
    sim.process.kill()
    assert sim.run_until(lambda: sim.ledger.terminations, minutes(2))


def test_a_crash_does_not_end_a_back_off():
    sim = simulated(None, deployment("shop"), zones="a")
    sim.faults.sold_out.update(sim.groups())
    sim.run(30)
    sim.process.kill()
    sim.run(minutes(4))
    assert sim.faults.calls["launch"] == 1


@pytest.mark.parametrize("failures", [1, 1000])
def test_it_does_not_repeat_a_launch_that_reads_do_not_show_yet(failures):
    sim = simulated(None, deployment("shop", cpu="1500m"), zones="a")
    sim.faults.stale_seconds = 12
    sim.run(1)
    sim.faults.replies_to_lose["recall"] = failures
    sim.process.stop()
    sim.run(30)
    assert len(sim.ledger.launches) == 1
    sim.scale("Deployment/shop", 2)
    sim.run(2)
    assert len(sim.ledger.launches) == 2


def test_it_does_not_wait_for_a_memory_that_it_may_not_read():
    sim = simulated(None, deployment("shop", cpu="1500m"))
    sim.faults.denied.add("recall")
    sim.run(1)
    assert len(sim.ledger.launches) == 1
