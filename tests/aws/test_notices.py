import pytest

from reconciler.aws.notices import read_notices
from tests.support.aws.events import advice, event, health, hook, state_change, warning

CASES = {
    "a warning": (warning("i-1"), [("i-1", "warning", 0)]),
    "advice": (advice("i-1"), [("i-1", "advice", 0)]),
    "a hook": (hook("i-1"), [("i-1", "ending", 0)]),
    "an instance that stops": (state_change("i-1", "stopping"), [("i-1", "ending", 0)]),
    "an instance that starts": (state_change("i-1", "running"), []),
    "maintenance": (health("i-1", "i-2"), [("i-1", "maintenance", 1798880400), ("i-2", "maintenance", 1798880400)]),
    "maintenance with no time": (health("i-1", startTime="soon"), [("i-1", "maintenance", 0)]),
    "maintenance in no year": (health("i-1", startTime=f"1 Jan {10**20} 09:00:00 GMT"), [("i-1", "maintenance", 0)]),
    "maintenance that is over": (health("i-1", statusCode="closed"), []),
    "an issue that is not maintenance": (health("i-1", eventTypeCategory="issue"), []),
    "another service's maintenance": (health("i-1", service="RDS"), []),
    "another kind of event": (event("aws.s3", "Object Created", {"instance-id": "i-1"}), []),
    "a warning with no instance": (warning(""), []),
}


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=list(CASES))
def test_an_event_is_read(body, expected):
    notices = read_notices("m1", body)
    assert [(notice.instance_id, notice.kind, notice.due_at) for notice in notices] == expected
    assert len({notice.key for notice in notices}) == len(notices)


@pytest.mark.parametrize("body", ["", "hello", "[]", "{}", warning(7), event("aws.ec2", "Anything", None)])
def test_what_is_not_an_event_is_a_value_error(body):
    with pytest.raises(ValueError, match=r"Expected|JSON|truncated|missing"):
        read_notices("m1", body)


def test_a_message_that_is_nested_too_deeply_is_a_value_error():
    """Any other error would end each leader in turn, for as long as the queue keeps the message."""
    with pytest.raises(ValueError, match=r"recursion|missing"):
        read_notices("m1", '{"other":' + "[" * 100_000 + "]" * 100_000 + "}")
