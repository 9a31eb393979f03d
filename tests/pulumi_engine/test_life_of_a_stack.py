"""The example stack, from its first `up` to `destroy`. The tests share that one stack, and the last destroys it."""

import json
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import yaml

from reconciler.aws.cloud import AwsCloud
from reconciler.aws.discovery import parse_discovery
from tests.support.aws.cloud import Cloud
from tests.support.kubelets import ZONE, Kubelets
from tests.support.processes import Child, free_port, loopback_environment
from tests.support.pulumi_nodes import Nodes, labels_and_taints
from tests.support.pulumi_offline.engine import CHECKOUT, COMMAND_SECONDS, CommandFailed, offline_project
from tests.support.pulumi_offline.moto_server import FIRST_IMAGE, SECOND_IMAGE
from tests.support.world import APPS, PATIENCE_SECONDS, QUICK_SCALE_DOWN, pod_template

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("pulumi")]

EXAMPLE = (CHECKOUT / "Pulumi.example.yaml").read_text()
# The cheapest place for a small pod of the web tier, until it is deleted.
OLD_POOL = "    old: {instanceTypes: [m6i.large], zones: [a], maxSize: 1, labels: {tier: web}, drainPatience: 12s}\n"
OLD_GROUP = "demo.old-us-east-1a-m6i.large"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
SYSTEM_SIZES = {"demo.system-us-east-1a-m6i.large": 1, "demo.system-us-east-1b-m6i.large": 1}
POOL_STACK = """
config:
  aws:region: us-east-1
  tidepool:cluster: {name: demo, existing: true}
  tidepool:pools:
    gpu:
      instanceTypes: [g5.xlarge]
      zones: [b]
      market: spot-with-fallback
      maxSize: "2"
      labels: {trusted: true, generation: 3}
      disk: {size: 200, throughput: 250}
      kmsKey: alias/disks
      tags: {team: ml}
      userData: echo hello
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory, shared_control_plane):
    with offline_project(tmp_path_factory.mktemp("pulumi"), shared_control_plane) as project:
        yield project


@pytest.fixture(scope="module")
def stack(project):
    stack = project.stack("demo", EXAMPLE + OLD_POOL)
    stack.up()
    return stack


def groups(project):
    described = project.aws.client("autoscaling").describe_auto_scaling_groups()["AutoScalingGroups"]
    return {group["AutoScalingGroupName"]: group for group in described}


def sizes(project):
    return {name: group["DesiredCapacity"] for name, group in groups(project).items() if group["DesiredCapacity"]}


def instance_ids(project):
    return {instance["InstanceId"] for group in groups(project).values() for instance in group["Instances"]}


def launch_data(project, group_name):
    template = groups(project)[group_name]["LaunchTemplate"]
    versions = project.aws.client("ec2").describe_launch_template_versions(
        LaunchTemplateId=template["LaunchTemplateId"], Versions=[template["Version"]]
    )
    return versions["LaunchTemplateVersions"][0]["LaunchTemplateData"]


def allowed_actions(project):
    iam = project.aws.client("iam")
    (role,) = (each["RoleName"] for each in iam.list_roles()["Roles"] if "autoscaler" in each["RoleName"])
    policy = iam.get_role_policy(RoleName=role, PolicyName="tidepool")["PolicyDocument"]
    return {action for statement in policy["Statement"] for action in statement["Action"]}


def start_reconciler(project, api, log_path):
    """As the Deployment would, with only its timers shortened."""
    pod = api.get(f"{APPS}/kube-system/deployments/tidepool")["spec"]["template"]["spec"]
    container, _webhook = pod["containers"]
    outside_a_pod = (
        f"--kubeconfig={api.kubeconfig_for(pod['serviceAccountName'])}",
        f"--address=127.0.0.1:{free_port()}",
    )
    environment = {name: value for name, value in loopback_environment(project.aws.url).items() if "REGION" not in name}
    environment |= {each["name"]: each["value"] for each in container["env"]} | {"AWS_ACCESS_KEY_ID": "reconciler"}
    command = [sys.executable, *container["command"][1:], *container["args"], *outside_a_pod, *QUICK_SCALE_DOWN]
    return Child(command, log_path, environment)


class Running:
    """The cluster at work: its scheduler, controllers and nodes, and the reconciler that the stack deployed."""

    def __init__(self, project, api, log_path):
        self.api, self._project, self._nodes = api, project, Nodes(api, project.aws)
        self.kubelets = Kubelets(api, Cloud())  # They run the pods; the nodes come from moto.
        self.kubelets.start()
        api.start_scheduler()
        api.start_controllers()
        self.reconciler = start_reconciler(project, api, log_path)

    def until(self, holds, seconds=PATIENCE_SECONDS):
        deadline = time.monotonic() + seconds
        while not holds():
            assert self.reconciler.alive, self.reconciler.log()
            assert time.monotonic() < deadline, f"{sizes(self._project)}\n{self.reconciler.log()}"
            self._nodes.sync()
            time.sleep(0.5)

    def during(self, command):
        with ThreadPoolExecutor() as pool:
            outcome = pool.submit(command)
            self.until(outcome.done, COMMAND_SECONDS)
        return outcome.result()

    def deploy(self, app, cpu_milli, memory_mib, selector):
        template = pod_template(app, cpu_milli, memory_mib, nodeSelector=selector)
        spec = {"replicas": 1, "selector": {"matchLabels": {"app": app}}, "template": template}
        self.api.post(f"{APPS}/default/deployments", {"metadata": {"name": app}, "spec": spec})
        self.until(lambda: self.hosts(f"app={app}"))

    def hosts(self, selector):
        """The node of each running pod, by the pod's name."""
        pods = self.api.items(f"/api/v1/pods?labelSelector={selector}&fieldSelector=status.phase=Running")
        return {pod["metadata"]["name"]: pod["spec"]["nodeName"] for pod in pods}

    def node(self, name):
        return self.api.get(f"/api/v1/nodes/{name}")


@pytest.fixture(scope="class")
def running(project, stack, shared_control_plane, tmp_path_factory):
    running = Running(project, shared_control_plane, tmp_path_factory.mktemp("reconciler") / "log")
    yield running
    running.reconciler.kill()


def outdated_groups(project):
    """As the reconciler sees them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", project.aws.url)
        with closing(AwsCloud(parse_discovery(["asg:tag=k8s.io/cluster-autoscaler/demo"], []))) as cloud:
            return {group.name for group in cloud.groups() if any(each.outdated for each in group.instances)}


def test_a_bad_stack_file_fails_with_one_line_and_makes_nothing(project):
    # The unquoted version is no mistake.
    typo = project.stack("typo", EXAMPLE.replace('"1.36"', "1.30").replace("market: spot", "zones: [f]"))
    with pytest.raises(CommandFailed, match=r"tidepool:pools\.batch\.zones: the cluster has no zone f") as failure:
        typo.up()
    assert "Traceback" not in str(failure.value)
    assert not [urn for urn in typo.resources() if "aws:" in urn and "providers" not in urn]


def test_up_makes_every_group_and_starts_only_the_system_pool(project, stack):
    pools = Counter(name.removeprefix("demo.").split("-")[0] for name in groups(project))
    assert pools == {"system": 3, "web": 6, "batch": 3, "old": 1}
    assert sizes(project) == SYSTEM_SIZES
    assert json.loads(stack.run("stack", "output", "kubeconfig"))["current-context"] == "demo"


def test_a_second_preview_shows_no_change_even_after_a_new_image_is_released(project, stack):
    project.aws.release_image()
    assert stack.changes() == {}


class TestTheDeployedReconciler:
    def test_it_grows_the_right_group_and_shrinks_it_again(self, project, running):
        replicas = "app.kubernetes.io/name=tidepool"
        running.until(lambda: len(running.hosts(replicas)) == 2)
        zones = {running.node(name)["metadata"]["labels"][ZONE] for name in running.hosts(replicas).values()}
        assert zones == {"us-east-1a", "us-east-1b"}

        # Of the web tier's types, only m6i.xlarge has this much memory.
        running.deploy("shop", 3000, 12_000, {"tier": "web", ZONE: "us-east-1c"})
        assert sizes(project) == SYSTEM_SIZES | {"demo.web-us-east-1c-m6i.xlarge": 1}
        running.api.delete(f"{APPS}/default/deployments/shop")
        running.until(lambda: sizes(project) == SYSTEM_SIZES)

    def test_a_pool_is_deleted_only_once_its_pods_may_leave_and_have_room(self, project, stack, running):
        running.deploy("vault", 1200, 1000, {"tier": "web"})
        assert sizes(project) == SYSTEM_SIZES | {OLD_GROUP: 1}
        budget = {"selector": {"matchLabels": {"app": "vault"}}, "minAvailable": 1}
        running.api.post(BUDGETS, {"metadata": {"name": "vault"}, "spec": budget})
        before = running.hosts("app=vault")
        stack.configure(EXAMPLE)

        with pytest.raises(CommandFailed, match=f"cannot delete {OLD_GROUP}: .*disruption budget default/vault"):
            running.during(stack.up)
        assert running.hosts("app=vault") == before
        assert "tidepool.io/retiring" not in [tag["Key"] for tag in groups(project)[OLD_GROUP]["Tags"]]

        running.api.delete(f"{BUDGETS}/vault")
        running.during(stack.up)
        assert OLD_GROUP not in groups(project)
        running.until(lambda: running.hosts("app=vault").keys() - before.keys())
        assert [pod.node for pod in running.kubelets.evicted if pod.app == "vault"] == list(before.values())

        running.api.delete(f"{APPS}/default/deployments/vault")
        running.until(lambda: sizes(project) == SYSTEM_SIZES)

    def test_its_rights_covered_all_of_that(self, project, running):
        called = project.aws.calls_by("reconciler")
        assert {"autoscaling:TerminateInstanceInAutoScalingGroup", "sqs:ReceiveMessage"} <= called
        assert called <= allowed_actions(project)
        assert "forbidden" not in running.reconciler.log().lower()


def test_an_edit_changes_only_what_it_names_and_keeps_the_reconcilers_sizes(project, stack):
    grown = "demo.web-us-east-1b-m6i.xlarge"
    project.aws.client("autoscaling").set_desired_capacity(AutoScalingGroupName=grown, DesiredCapacity=4)
    spot = "demo.batch-us-east-1a-spot-8c-32g"
    nodes_before, groups_before = instance_ids(project), groups(project)
    config = yaml.safe_load(EXAMPLE)["config"]
    pools = config["tidepool:pools"]
    config["tidepool:cluster"]["zones"] = ["d", "b", "a", "c"]
    pools["system"] |= {"minSize": 5, "maxSize": 6, "ami": "latest"}
    pools["web"] |= {"instanceTypes": ["c6i.xlarge", "m6i.xlarge"], "labels": {"tier": "front"}, "maxSize": 40}
    pools["batch"] |= {"instanceTypes": ["m6a.2xlarge", "m5.2xlarge"], "maxSize": 60, "tags": {"team": "ml"}}
    project.aws.release_image()
    stack.configure(config)

    stack.run("refresh", "--yes", "--skip-preview")
    stack.up()

    system = {f"demo.system-us-east-1{zone}-m6i.large": 1 + (zone == "a") for zone in "abcd"}
    assert sizes(project) == system | {grown: 4}
    assert nodes_before < instance_ids(project)
    arns = {group["AutoScalingGroupARN"] for group in groups(project).values()}
    assert {group["AutoScalingGroupARN"] for group in groups_before.values()} < arns
    assert labels_and_taints(launch_data(project, grown)["UserData"])[0]["tier"] == "front"
    assert launch_data(project, "demo.web-us-east-1d-m6i.xlarge")["ImageId"] == FIRST_IMAGE
    assert launch_data(project, "demo.system-us-east-1a-m6i.large")["ImageId"] == SECOND_IMAGE
    assert outdated_groups(project) == {grown, *SYSTEM_SIZES}
    before, after = (each[spot]["MixedInstancesPolicy"]["LaunchTemplate"] for each in (groups_before, groups(project)))
    assert before["LaunchTemplateSpecification"] == after["LaunchTemplateSpecification"]

    # The control plane was made in zone a.
    config["tidepool:cluster"]["zones"] = ["b", "c", "d"]
    stack.configure(config)
    changes = stack.changes()
    assert changes.keys() == {"update", "delete"}
    assert all("us-east-1a" in name for name in changes["delete"])


@pytest.fixture(scope="module")
def pool_stack(project, stack):
    kms = project.aws.client("kms")
    kms.create_alias(AliasName="alias/disks", TargetKeyId=kms.create_key()["KeyMetadata"]["KeyId"])
    pool_stack = project.stack("gpu", POOL_STACK)
    pool_stack.up()
    return pool_stack


def test_a_group_that_is_replaced_loses_its_guard_first(pool_stack):
    (urn,) = (each for each in pool_stack.resources() if each.endswith("Group::demo-gpu-us-east-1b-g5.xlarge"))
    steps = json.loads(pool_stack.run("preview", "--json", "--show-replacement-steps", "--replace", urn))["steps"]
    deleted = [step["urn"].split("::")[2].rpartition(":")[2] for step in steps if step["op"] == "delete-replaced"]
    assert deleted == ["GroupGuard", "LifecycleHook", "Group"]


def test_destroy_waits_for_other_stacks_pools_and_then_leaves_nothing(project, stack, pool_stack, shared_control_plane):
    labels, _ = labels_and_taints(launch_data(project, "demo.gpu-us-east-1b-g5.xlarge")["UserData"])
    assert (labels["trusted"], labels["generation"]) == ("true", "3")
    assert shared_control_plane.get(f"{APPS}/kube-system/daemonsets/nvidia-device-plugin-gpu")

    resources, nodes = stack.resources(), instance_ids(project)
    with pytest.raises(CommandFailed, match=r"demo still has pools of other stacks: gpu \(stack tidepool/gpu\)"):
        stack.destroy()
    assert (stack.resources(), instance_ids(project)) == (resources, nodes)

    pool_stack.destroy()
    assert all(each["ProtectedFromScaleIn"] for group in groups(project).values() for each in group["Instances"])
    stack.destroy()
    running = project.aws.client("ec2").describe_instances(
        Filters=[{"Name": "instance-state-name", "Values": ["running"]}]
    )
    assert not running["Reservations"]
    assert not groups(project)
    assert not project.aws.client("eks").list_clusters()["clusters"]
    assert not project.aws.client("sqs").list_queues().get("QueueUrls")
    assert not project.aws.client("iam").list_roles()["Roles"]
