import time

import pytest

from reconciler.aws.failures import classify
from reconciler.control.ports import Denied, PortError, Refused, Throttled
from tests.support.aws.cloud import ZONES
from tests.support.aws.wire import AwsError
from tests.support.processes import NOTHING_LISTENS


def test_repeating_a_launch_s_token_repeats_the_answer_and_not_the_launch(aws):
    group, port = aws.add(), aws.port()
    aws.cloud.replies_to_lose["LaunchInstances"] = 1
    with pytest.raises(PortError):
        port.launch("web", 2, "token")
    launched = port.launch("web", 2, "token")
    assert launched.instances == [(instance.id, "m6i.large") for instance in group.instances]
    assert (len(group.instances), launched.error_code) == (2, "")


def test_a_sold_out_launch_says_so_at_once(aws):
    aws.add(sold_out=True)
    launched = aws.port().launch("web", 2, "token")
    assert (launched.instances, launched.error_code) == ([], "InsufficientInstanceCapacity")
    assert "do not have sufficient" in launched.error_message


def test_a_launch_that_ec2_does_not_authorize_is_a_denial_and_not_a_lack_of_capacity(aws):
    aws.cloud.launch_instances = lambda **_: {"Errors": [{"ErrorCode": "UnauthorizedOperation", "ErrorMessage": "no"}]}
    with pytest.raises(Denied, match="AWS says: no"):
        aws.port().launch("web", 2, "token")


def test_a_short_launch_is_an_error_even_if_aws_gives_none(aws):
    aws.cloud.launch_instances = lambda **_: {"Instances": [{"InstanceType": "m6i.large", "InstanceIds": ["i-1"]}]}
    launched = aws.port().launch("web", 3, "token")
    assert (launched.error_code, launched.error_message) == ("LaunchFailed", "AWS launched 1 of 3 instances")


def test_a_group_that_cannot_launch_synchronously_refuses_and_can_still_be_resized(aws):
    group, port = aws.add(described={"AvailabilityZones": ZONES}), aws.port()
    with pytest.raises(Refused, match="several zones"):
        port.launch("web", 1, "token")
    port.set_desired("web", 4)
    assert group.desired == 4


@pytest.mark.parametrize(("decrement", "desired"), [(True, 2), (False, 3)])
def test_a_termination_is_sent_once_though_its_reply_is_lost(aws, monkeypatch, decrement, desired):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "5")
    group = aws.add(desired=3)
    aws.cloud.replies_to_lose["TerminateInstanceInAutoScalingGroup"] = 1
    with pytest.raises(PortError) as caught:
        aws.port().terminate(group.instances[0].id, decrement=decrement)
    assert not isinstance(caught.value, Refused)
    assert (group.desired, len(group.live), aws.cloud.calls["TerminateInstanceInAutoScalingGroup"]) == (desired, 2, 1)


def test_a_read_is_tried_twice_and_no_more(aws):
    port = aws.port()
    aws.cloud.replies_to_lose["DescribeAutoScalingGroups"] = 3
    with pytest.raises(PortError):
        port.groups()
    assert port.groups() == []
    assert aws.cloud.calls["DescribeAutoScalingGroups"] == 4


def test_protection_covers_more_instances_than_one_call_takes(aws):
    group, port = aws.add(desired=120, max_size=120), aws.port()
    port.protect("web", [instance.id for instance in group.instances[1:]], protected=True)
    assert [instance.protected for instance in port.groups()[0].instances] == [False] + [True] * 119


@pytest.mark.parametrize(
    ("code", "status", "kind"),
    [
        ("AccessDenied", 403, Denied),
        ("Throttling", 400, Throttled),
        ("RequestLimitExceeded", 503, Throttled),
        ("ValidationError", 400, Refused),
        ("IdempotentCallInProgress", 400, PortError),
        ("ServiceUnavailable", 503, PortError),
    ],
)
def test_an_error_names_the_action_and_says_whether_it_may_have_taken_effect(aws, code, status, kind):
    def fail(**_):
        raise AwsError(code, "no", status)

    aws.cloud.launch_instances = fail
    with pytest.raises(PortError, match="autoscaling:LaunchInstances") as caught:
        aws.port().launch("web", 1, "token")
    assert type(caught.value) is kind


def test_a_call_that_never_connected_certainly_did_nothing(aws, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", NOTHING_LISTENS)
    with pytest.raises(Throttled, match="Could not connect"):
        aws.port().set_desired("web", 1)


def test_either_variable_gives_the_region_and_its_absence_is_explained(aws, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    assert aws.port().groups() == []
    monkeypatch.delenv("AWS_REGION")
    with pytest.raises(Refused, match="set AWS_REGION"):
        aws.port()


def test_a_failed_launch_is_reported_until_a_later_one_succeeds(aws):
    group, port, began = aws.add(desired=1), aws.port(), time.time() - 1
    group.sold_out, group.desired = True, 3
    aws.cloud.converge()
    port.terminate(group.instances[0].id, decrement=True)
    failure = port.launch_failure("web", since=began)
    assert (failure.key, failure.code) == ("web", "InsufficientInstanceCapacity")
    assert port.launch_failure("web", since=failure.at) is None
    group.sold_out = False
    aws.cloud.converge()
    assert port.launch_failure("web", since=began) is None


@pytest.mark.parametrize(
    ("message", "code"),
    [
        ("There is no Spot capacity available that matches your request.", "InsufficientInstanceCapacity"),
        ("Could not launch Spot Instances. UnfulfillableCapacity - Unable to", "UnfulfillableCapacity"),
        ("You have requested more vCPU capacity than your current vCPU limit of 32 allows", "VcpuLimitExceeded"),
        ("Max spot instance count exceeded. Launching EC2 instance failed.", "MaxSpotInstanceCountExceeded"),
        ("There are not enough free addresses in subnet 'subnet-1'", "InsufficientFreeAddressesInSubnet"),
        ("Your requested type is not supported in your requested Availability Zone", "Unsupported"),
        ("The key pair 'old' does not exist.", "LaunchFailed"),
    ],
)
def test_an_activity_s_message_gives_its_code(message, code):
    assert classify(message) == code
