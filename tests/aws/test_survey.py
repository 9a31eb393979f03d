import pytest
from botocore.stub import Stubber

from reconciler.aws.discovery import parse_discovery
from reconciler.aws.survey import AwsSurvey

ROLE = "arn:aws:iam::123456789012:role/tidepool"


@pytest.fixture
def survey(aws):
    aws.ports.append(AwsSurvey(parse_discovery(["asg:tag=ours"], [])))
    return aws.ports[-1]


def test_only_what_can_remove_our_nodes_is_a_rival(aws, survey):
    policies = [{"PolicyName": "cpu"}, {"PolicyName": "off", "Enabled": False}]
    schedules = [{"ScheduledActionName": "night", "DesiredCapacity": 0}, {"ScheduledActionName": "warm", "MinSize": 3}]
    for name in ("web", "theirs"):
        aws.add(name, policies=policies, schedules=schedules)
    rivals = survey.policies(["web"]) + survey.schedules(["web"])
    assert [(rival.group, rival.name) for rival in rivals] == [("web", "cpu"), ("web", "night")]


def test_the_role_is_found_by_pod_identity_and_tried_in_the_simulator(aws, survey):
    """The stubs check each request and reply against AWS's own model of the API."""
    aws.add(tags={"k8s.io/cluster-autoscaler/demo": "owned"})
    results = [
        {"EvalActionName": "a:Allowed", "EvalDecision": "allowed"},
        {"EvalActionName": "a:Denied", "EvalDecision": "implicitDeny"},
        {"EvalActionName": "a:Unsure", "EvalDecision": "implicitDeny", "MissingContextValues": ["aws:SourceVpc"]},
    ]
    with Stubber(survey._api._client("eks")) as eks, Stubber(survey._api._client("iam")) as iam:
        where = {"clusterName": "demo", "namespace": "kube-system", "serviceAccount": "tidepool"}
        eks.add_response("list_pod_identity_associations", {"associations": [{"associationId": "a-1"}]}, where)
        eks.add_response("describe_pod_identity_association", {"association": {"roleArn": ROLE}})
        iam.add_response("simulate_principal_policy", {"EvaluationResults": results})
        assert survey.pod_identity_role("web", "kube-system", "tidepool") == ROLE
        assert survey.denied_actions(ROLE, "web") == ["a:Denied"]
