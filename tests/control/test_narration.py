import pytest

from reconciler.control import narration
from reconciler.control.ports import Denied, Refused
from reconciler.model.nodes import Cause, Phase
from reconciler.model.plan import Hold, Kept, Nominate, Obstacle, Refusal, Withdraw
from tests.support.reports import NOW, TOO_BIG, done, evict, launch, mark, pod, pods, setback, terminate, unplaced

SENTENCES = {
    "Growing web-a from 4 to 6 nodes for pending pods (shop/web-0, shop/web-1, shop/web-2 and 7 more)": done(
        launch(2, pods(10))
    ),
    "Could not grow web-a: not allowed to SetDesiredCapacity": done(
        launch(), error=Denied("not allowed to SetDesiredCapacity")
    ),
    "Withdrew the launches that web-a has not filled": done(Withdraw(group="web-a")),
    "Making room for the pods of n1: it is not needed": done(mark(Phase.MAKING_ROOM)),
    "Draining n1: it is not needed (12% used)": done(mark(Phase.DRAINING, "12% used")),
    "Returned n1 to service (a pod arrived)": done(mark(None, "a pod arrived")),
    "Could not return n1 to service: gone": done(mark(None), error=Refused("gone")),
    "Evicted shop/web-1 from n1": done(evict()),
    "Terminated n1 (i-1) in web-a: it is not needed": done(terminate()),
    "Terminated i-1 in web-a: it never joined the cluster": done(terminate(Cause.NEVER_JOINED)),
}


@pytest.mark.parametrize(("sentence", "outcome"), SENTENCES.items(), ids=list(SENTENCES))
def test_an_outcome_reads_as_a_sentence(sentence, outcome):
    assert narration.describe(outcome) == sentence


@pytest.mark.parametrize("action", [Nominate(pod=pod(), node_name="n1"), mark(Phase.TERMINATING), launch(0)])
def test_small_steps_go_unsaid(action):
    assert narration.describe(done(action)) is None


def test_every_cause_has_words():
    assert set(narration.CAUSES) == set(Cause)


def test_a_setback_gives_the_error_and_the_wait():
    assert narration.describe_setback(setback()) == (
        "A launch in web-a failed (InsufficientInstanceCapacity: No m5); the group rests for 5m"
    )


def test_a_kept_node_says_why_and_for_how_long():
    kept = Kept(Hold.RECENTLY_BUSY, "it was busy just now", until=NOW + 90.2)
    assert narration.describe_kept("n1", kept, NOW) == ("Keeping n1 for 1m30s: it was busy just now")


def test_an_unplaced_pod_is_named_with_each_answer():
    assert narration.describe_unplaced(unplaced(pods(1))) == (
        "No group can help shop/web-0: needs 8 of cpu, has 2 (web-a)"
    )


def test_hundreds_of_refusals_fit_one_line_with_the_commonest_first():
    refusals = {f"a{number}": Refusal(Obstacle.TAINT, f"taint {number}") for number in range(200)}
    text = narration.describe_refusals(refusals | dict.fromkeys("vwxyz", TOO_BIG))
    assert text.startswith("needs 8 of cpu, has 2 (v, w, x and 2 more); taint 0 (a0); ")
    assert text.endswith("; other reasons in 196 groups")
