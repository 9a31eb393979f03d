import json

import pytest

from reconciler.model.flags import parse_command_line
from reconciler.model.permissions import GROUP_ACTIONS, QUEUE_ACTIONS, READ_ACTIONS, REPORT_ACTIONS
from tests.support.pulumi_mocks import DIGEST, GROUP, TEMPLATE, run_stack

ALONE = """
cluster: {name: running, existing: true}
autoscaler:
  image: registry.example/tidepool:1
  nodeSelector: {role: system}
  memory: 1Gi
  settings:
    consolidate: false
    expander: [priority, price]
    startup-taint: [example.com/a, $(HOME)]
    max-nodes-total: 200
    scale-down-utilization-threshold: 0.65
    leader-elect-resource-name: mine
"""


@pytest.fixture(scope="module")
def alone():
    return run_stack(ALONE)


def pod_of(declared):
    return declared.one("Deployment")["spec"]["template"]["spec"]


def configuration_of(declared):
    as_the_kubelet_passes_them = [each.replace("$$", "$") for each in pod_of(declared)["containers"][0]["args"]]
    return parse_command_line(as_the_kubelet_passes_them)


def test_the_policy_allows_the_reconcilers_calls_and_changes_only_this_clusters_groups(cluster_stack):
    """tests/aws/test_permissions.py holds these tables to the calls that the reconciler makes."""
    ours = {"Null": {"aws:ResourceTag/k8s.io/cluster-autoscaler/demo": "false"}}
    one_tag = {"ForAllValues:StringEquals": {"aws:TagKeys": "tidepool.io/retirement-report"}}
    fleet = {"Effect": "Allow", "Action": ["ec2:CreateFleet"]}  # A prerequisite of LaunchInstances.
    parts = ("fleet", "image", "instance", "network-interface", "security-group", "subnet", "volume")
    assert json.loads(cluster_stack.one("RolePolicy")["policy"])["Statement"] == [
        {"Effect": "Allow", "Action": list(READ_ACTIONS), "Resource": "*"},
        {"Effect": "Allow", "Action": list(GROUP_ACTIONS), "Resource": "*", "Condition": ours},
        fleet | {"Resource": "arn:*:ec2:*:*:launch-template/*", "Condition": ours},
        fleet | {"Resource": [f"arn:*:ec2:*:*:{kind}/*" for kind in parts]},
        {"Effect": "Allow", "Action": list(REPORT_ACTIONS), "Resource": "*", "Condition": ours | one_tag},
        {"Effect": "Allow", "Action": list(QUEUE_ACTIONS), "Resource": f"arn:{cluster_stack.one('Queue').name}"},
    ]
    assert all(action.split(":")[1].startswith(("Describe", "Get")) for action in READ_ACTIONS)
    assert not [each for each in cluster_stack.all("RolePolicyAttachment") if each["role"] == "demo-autoscaler"]
    for group in cluster_stack.all(GROUP):
        assert "k8s.io/cluster-autoscaler/demo" in [tag["key"] for tag in group["tags"]]
        assert "k8s.io/cluster-autoscaler/demo" in cluster_stack.one(TEMPLATE, group.name)["tags"]


def test_its_pods_start_only_once_they_have_their_rights(cluster_stack):
    rights = ("PodIdentityAssociation", "RolePolicy", "ServiceAccount", "RoleBinding", "ClusterRoleBinding")
    assert {cluster_stack.one(kind) for kind in rights} <= cluster_stack.one("Deployment").prerequisites
    assert cluster_stack.one("Queue") not in cluster_stack.one("PodIdentityAssociation").prerequisites


def test_it_is_built_for_the_system_pool_and_deployed_by_digest(cluster_stack):
    image, pod = cluster_stack.one("Image"), pod_of(cluster_stack)
    assert (image["platforms"], image["buildOnPreview"]) == (["linux/arm64"], False)
    assert image.secret_inputs == {"registries"}
    assert pod["containers"][0]["image"] == f"registry.example/tidepool@{DIGEST}"
    assert pod["nodeSelector"].items() >= {"tidepool.io/pool": "system", "kubernetes.io/arch": "arm64"}.items()


def test_it_runs_unprivileged_watched_and_protected(cluster_stack):
    pod = pod_of(cluster_stack)
    container, _webhook = pod["containers"]
    assert pod["securityContext"]["runAsNonRoot"]
    assert container["securityContext"]["readOnlyRootFilesystem"]
    assert pod["priorityClassName"] == "system-cluster-critical"
    assert container["livenessProbe"]["httpGet"] == {"path": "/health-check", "port": container["ports"][0]["name"]}
    assert container["ports"][0]["containerPort"] == configuration_of(cluster_stack).options.address[1]
    budget = cluster_stack.one("PodDisruptionBudget")["spec"]
    assert (budget["selector"], budget["maxUnavailable"]) == (cluster_stack.one("Deployment")["spec"]["selector"], 1)


def test_a_replica_waits_for_a_second_zone_only_where_one_is_sure_to_come(cluster_stack, alone):
    spreads = [pod_of(declared)["topologySpreadConstraints"][0] for declared in (cluster_stack, alone)]
    assert [spread["minDomains"] for spread in spreads] == [2, 1]


def test_it_consolidates_unless_told_not_to(cluster_stack, alone):
    assert configuration_of(cluster_stack).settings.consolidate
    assert not configuration_of(alone).settings.consolidate


def test_the_stacks_settings_reach_the_reconciler_as_written(alone):
    settings = configuration_of(alone).settings
    assert (settings.expanders, settings.startup_taints) == (("priority", "price"), ("example.com/a", "$(HOME)"))
    assert (settings.max_nodes_total, settings.utilization_threshold) == (200, 0.65)
    assert "--startup-taint=$$(HOME)" in pod_of(alone)["containers"][0]["args"]
    assert ["mine"] in [rule.get("resourceNames") for rule in alone.one("rbac.authorization.k8s.io/v1:Role")["rules"]]


def test_alone_with_a_ready_image_it_adds_only_itself_to_the_cluster(alone):
    assert {each.type for each in alone.all() if each.type.startswith(("aws:", "docker"))} == {
        "aws:iam/role:Role",
        "aws:iam/rolePolicy:RolePolicy",
        "aws:eks/podIdentityAssociation:PodIdentityAssociation",
        "aws:cloudwatch/eventRule:EventRule",
        "aws:cloudwatch/eventTarget:EventTarget",
        "aws:sqs/queue:Queue",
        "aws:sqs/queuePolicy:QueuePolicy",
    }
    assert pod_of(alone)["containers"][0]["image"] == "registry.example/tidepool:1"
    assert pod_of(alone)["nodeSelector"] == {"kubernetes.io/os": "linux", "role": "system"}
    assert configuration_of(alone).options.auto_discovery == (
        "asg:tag=k8s.io/cluster-autoscaler/enabled,k8s.io/cluster-autoscaler/running",
    )
