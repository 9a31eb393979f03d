import pytest

from reconciler.control.ports import Denied, PortError, Refused, Throttled
from reconciler.simulation.faults import Killed
from reconciler.simulation.kubelets import NOT_READY
from reconciler.simulation.ledger import Ending
from tests.support.simulated import budget, deployment, pool

GROUP = "web-us-east-1a-m6i.large"


def test_a_node_registers_unready_and_then_turns_ready(unmanaged):
    sim = unmanaged(boot_seconds=100)
    sim.cloud.launch(GROUP, 1, "token")
    sim.run(74)
    assert sim.nodes() == []
    sim.run(2)
    assert [(node.ready, node.taints) for node in sim.nodes()] == [(False, (NOT_READY,))]
    sim.run(24)
    assert [(node.ready, node.taints) for node in sim.nodes()] == [(True, ())]


def test_a_repeated_token_repeats_the_answer_and_not_the_launch(unmanaged):
    sim = unmanaged()
    assert sim.cloud.launch(GROUP, 2, "token") == sim.cloud.launch(GROUP, 2, "token")
    with pytest.raises(Refused, match="IdempotentParameterMismatch"):
        sim.cloud.launch(GROUP, 3, "token")
    assert sim.sizes() == {"web": 2}


def test_a_group_keeps_to_its_bounds(unmanaged):
    sim = unmanaged(pools={"system": pool(minSize=1, maxSize=1)}, zones="a")
    (group,) = sim.cloud.groups()
    for call in (
        lambda: sim.cloud.set_desired(group.name, group.max_size + 1),
        lambda: sim.cloud.launch(group.name, group.max_size, "token"),
        lambda: sim.cloud.terminate(group.instances[0].id, decrement=True),
    ):
        with pytest.raises(Refused, match="outside"):
            call()
    assert sim.cloud.groups() == [group]


def test_a_sold_out_group_fails_at_once_or_in_an_activity_and_keeps_trying(unmanaged):
    sim = unmanaged()
    sim.faults.sold_out.add(GROUP)
    began = sim.agenda.now
    assert sim.cloud.launch(GROUP, 1, "token").error_code == "InsufficientInstanceCapacity"
    sim.cloud.set_desired(GROUP, 2)
    assert sim.cloud.launch_failure(GROUP, began) is None
    sim.run(5)
    assert sim.cloud.launch_failure(GROUP, began).code == "InsufficientInstanceCapacity"
    assert sim.cloud.launch_failure(GROUP, sim.agenda.now) is None
    sim.faults.sold_out.clear()
    sim.run(60)
    assert (sim.sizes(), sim.cloud.launch_failure(GROUP, began)) == ({"web": 2}, None)


@pytest.mark.parametrize(("protected", "lost"), [(False, 2), (True, 0)])
def test_a_launch_that_lands_as_it_is_withdrawn_kills_the_oldest_unprotected_node(unmanaged, protected, lost):
    sim = unmanaged(deployment("shop", 2), budget("shop", maxUnavailable=1), nodes={"web": 1}, adopted=True)
    sim.run(10)
    sim.cloud.protect(GROUP, [sim.nodes()[0].instance_id], protected=protected)
    sim.faults.lands_on_withdrawal.add(GROUP)
    sim.cloud.set_desired(GROUP, 2)
    sim.cloud.set_desired(GROUP, 1)
    sim.run(10)
    assert [loss.ending for loss in sim.ledger.lost] == [Ending.SURPLUS] * lost
    assert [breach.budget for breach in sim.ledger.breaches] == ["default/shop"] * bool(lost)


def test_terminating_twice_decrements_twice(unmanaged):
    sim = unmanaged(nodes={"web": 3}, zones="a", adopted=True)
    for _ in range(2):
        sim.cloud.terminate("i-00003", decrement=True)
    sim.run(10)
    assert [instance.state for instance in sim.cloud.truth[GROUP].instances] == ["leaving", "live", "leaving"]
    sim.run(60)
    assert (
        [instance.id for instance in sim.cloud.truth[GROUP].instances]
        == [node.instance_id for node in sim.cluster.store.nodes.values()]
        == ["i-00002"]
    )


def test_an_instance_terminated_without_a_decrement_is_replaced(unmanaged):
    sim = unmanaged(nodes={"web": 1})
    sim.cloud.terminate("i-00001", decrement=False)
    sim.run(70)
    assert [node.name for node in sim.nodes()] == ["node-2"]


def test_an_instance_that_never_joins_is_still_paid_for(unmanaged):
    sim = unmanaged()
    sim.faults.never_joins.add(GROUP)
    sim.cloud.launch(GROUP, 1, "token")
    sim.run(3600)
    assert (sim.sizes(), sim.nodes()) == ({"web": 1}, [])


def test_stale_reads_show_each_write_that_much_later(unmanaged):
    sim = unmanaged()
    sim.faults.stale_seconds = 10
    seen = []
    for desired in (1, 2, 3, 3, 3):
        sim.cloud.set_desired(GROUP, desired)
        seen.append(sim.cloud.groups([GROUP])[0].desired)
        sim.run(5)
    assert seen == [0, 0, 1, 2, 3]


@pytest.mark.parametrize(
    ("fault", "value", "error", "desired"),
    [
        ("denied", {"set_desired"}, Denied, 0),
        ("throttle_chance", 1, Throttled, 0),
        ("lost_reply_chance", 1, PortError, 1),
        ("calls_until_kill", 1, Killed, 1),
    ],
)
def test_a_failed_call_takes_effect_unless_it_was_refused(unmanaged, fault, value, error, desired):
    sim = unmanaged()
    setattr(sim.faults, fault, value)
    with pytest.raises(error):
        sim.cloud.set_desired(GROUP, 1)
    assert sim.cloud.truth[GROUP].desired == desired
