"""What a stack declares so that its nodes can be replaced, interrupted and deleted without losing a pod."""

import json

import pulumi
import pytest

from reconciler.model.flags import parse_command_line
from reconciler.model.lifecycle import HOOK_NAME, HOOK_SECONDS
from reconciler.model.tags import read_tags
from tests.support.aws import events
from tests.support.pulumi_mocks import GROUP, TEMPLATE, Account, run_stack
from tests.support.simulated import deployment, minutes, simulated

OURS = {"k8s.io/cluster-autoscaler/running": "owned", "tidepool.io/pool": "work"}
GROUP_A, GROUP_B = (f"running.work-us-east-1{zone}-m6i.large" for zone in "ab")


def work(more=""):
    return f"{{instanceTypes: [m6i.large], zones: [a], maxSize: 5, {more}}}"


def tags_of(group):
    return {tag["key"]: tag["value"] for tag in group["tags"]}


def test_whatever_a_node_needs_is_deleted_after_the_guards_of_its_group(cluster_stack):
    for group in cluster_stack.all(GROUP):
        guard = cluster_stack.one("GroupGuard", group.name)
        assert [each["arn"] for each in guard["groups"]] == [f"arn:{group.name}"]
        assert {
            group,
            cluster_stack.one(TEMPLATE, group.name),
            cluster_stack.one("LifecycleHook", group.name),
            cluster_stack.one("InstanceProfile"),
            cluster_stack.one("AccessEntry", "nodes"),
            cluster_stack.one("aws:eks/cluster:Cluster"),  # It owns the security group.
            cluster_stack.one("NatGateway", "us-east-1a" if "us-east-1a" in group.name else "us-east-1b"),
            *(each for each in cluster_stack.all("RolePolicyAttachment") if "nodes" in each.name),
        } <= guard.prerequisites


def test_a_pools_guard_acts_once_its_new_groups_exist_and_before_any_old_one_goes(cluster_stack):
    guard = cluster_stack.one("PoolGuard", "system")
    assert {each for each in cluster_stack.all("GroupGuard") if "system" in each.name} < guard.prerequisites
    assert [(each["minSize"], each["maxSize"]) for each in guard["groups"]] == [(2, 5), (1, 5)]
    assert (guard["onDelete"], guard["patienceSeconds"], guard["profile"]) == ("drain", 600, "work")


def test_a_pool_that_goes_with_the_reconciler_is_drained_first(cluster_stack):
    joined = run_stack(
        f"cluster: {{name: running, existing: true}}\nautoscaler: {{image: a}}\npools: {{web: {work()}}}"
    )
    for declared in (cluster_stack, joined):
        needed = {declared.one(kind) for kind in ("Deployment", "RolePolicy", "ClusterRoleBinding")}
        assert needed <= declared.one("PoolGuard", "web").prerequisites


def test_the_teardown_guard_does_not_change_when_only_the_reconciler_is_removed():
    stack = """
        cluster: {name: demo, version: "1.36"}
        network: {subnetIds: [subnet-a, subnet-b]}
        pools: {system: {instanceTypes: [m6i.large], zones: [a], minSize: 1, maxSize: 2}}
        autoscaler: """
    before, after = (
        {guard.name: guard.inputs for guard in declared.all("TeardownGuard")}
        for declared in (run_stack(stack + "{image: a}"), run_stack(stack + "false"))
    )
    assert before == after != {}


def test_only_retiring_groups_that_the_stack_still_wants_are_reopened(pool_stack):
    retiring = OURS | {"tidepool.io/stack": "tidepool/test", "tidepool.io/retiring": "drain"}
    declared = pool_stack(work(), group_tags={GROUP_A: retiring, GROUP_B: retiring})
    assert declared.one("PoolGuard")["reopen"] == [GROUP_A]


def test_a_pool_may_detach_its_nodes_only_where_their_role_outlives_it(pool_stack):
    with pytest.raises(pulumi.RunError, match=r"pools\.work\.onDelete: .* set cluster\.nodeRole"):
        pool_stack(work("onDelete: detach"))
    pool = work("onDelete: detach, drainPatience: 30m")
    guard = run_stack(f"cluster: {{name: running, existing: true, nodeRole: mine}}\npools: {{work: {pool}}}").one(
        "PoolGuard"
    )
    assert (guard["onDelete"], guard["patienceSeconds"]) == ("detach", 1800)


def test_a_renamed_stack_stops_until_it_is_told_its_former_name():
    account = Account(group_tags={GROUP_A: OURS | {"tidepool.io/stack": "tidepool/old"}})
    stack = "cluster: {name: running, existing: true, %s}\npools: {work: " + work() + "}"
    with pytest.raises(pulumi.RunError, match=r"if this stack was renamed, .* cluster\.formerStack"):
        run_stack(stack % "", account)
    for name in ("old", "tidepool/old"):
        declared = run_stack(stack % f"formerStack: {name}", account)
        assert tags_of(declared.one(GROUP))["tidepool.io/stack"] == declared.one("PoolGuard")["stack"] == "tidepool/old"


def test_a_terminated_instance_waits_at_a_hook_that_is_deleted_before_its_group(cluster_stack):
    hook, group = cluster_stack.one("LifecycleHook", "web"), cluster_stack.one(GROUP, "web")
    assert group in hook.prerequisites
    assert hook.inputs == {
        "name": HOOK_NAME,
        "autoscalingGroupName": group["name"],
        "lifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING",
        "heartbeatTimeout": HOOK_SECONDS,
        "defaultResult": "CONTINUE",
    }


def test_every_kind_of_notice_reaches_the_reconcilers_encrypted_queue_from_its_own_rule_only(cluster_stack):
    rule, queue, target = (cluster_stack.one(kind) for kind in ("EventRule", "Queue", "EventTarget"))
    pattern = json.loads(rule["eventPattern"])
    bodies = [make("i-1") for make in (events.warning, events.advice, events.hook, events.health)]
    for event in map(json.loads, [*bodies, events.state_change("i-1", "stopping")]):
        assert all(event[key] in values for key, values in pattern.items())
    assert (target["rule"], target["arn"], queue["sqsManagedSseEnabled"]) == (rule.name, f"arn:{queue.name}", True)
    statements = json.loads(cluster_stack.one("QueuePolicy")["policy"])["Statement"]
    (allowed,) = (each for each in statements if each["Effect"] == "Allow")
    assert allowed["Principal"] == {"Service": "events.amazonaws.com"}
    assert allowed["Condition"] == {"ArnEquals": {"aws:SourceArn": f"arn:{rule.name}"}}
    arguments = cluster_stack.one("Deployment")["spec"]["template"]["spec"]["containers"][0]["args"]
    assert parse_command_line(arguments).options.interruption_queue == queue.name


@pytest.mark.parametrize(
    ("setting", "resources"), [("https://sqs.example/123456789012/mine", ["arn:*:sqs:*:*:mine"]), ("", [])]
)
def test_a_queue_of_the_users_own_or_none_takes_the_place_of_a_new_one(setting, resources):
    autoscaler = f"{{image: a, settings: {{interruption-queue: '{setting}'}}}}"
    declared = run_stack(f"cluster: {{name: running, existing: true}}\nautoscaler: {autoscaler}")
    assert not declared.all("Queue") + declared.all("EventRule")
    statements = json.loads(declared.one("RolePolicy")["policy"])["Statement"]
    assert [each["Resource"] for each in statements if "sqs:ReceiveMessage" in each["Action"]] == resources


def launch_settings(declared):
    """A change to these makes a new version of the template, and so makes every instance outdated."""
    template = declared.one(TEMPLATE)
    return {key: value for key, value in template.inputs.items() if key not in template.ignored}


@pytest.fixture(scope="module")
def plain(pool_stack):
    return launch_settings(pool_stack(work()))


@pytest.mark.parametrize(
    "change", ["ami: ami-0abc", "labels: {a: b}", "taints: ['a:NoSchedule']", "disk: {size: 80}", "userData: echo"]
)
def test_a_change_to_the_node_changes_the_template_whose_version_the_group_names(pool_stack, plain, change):
    declared = pool_stack(work(change))
    assert launch_settings(declared) != plain
    assert declared.one(GROUP)["launchTemplate"]["version"].isdigit()


def test_tags_sizes_and_policies_replace_no_node(pool_stack, plain):
    changes = "tags: {team: ml}, minSize: 2, autoscaling: false, disruptionBudget: 3, scaleDown: {unneededTime: 1m}"
    assert launch_settings(pool_stack(work(changes).replace("maxSize: 5", "maxSize: 9"))) == plain


def test_lowering_the_size_of_a_fixed_pool_shrinks_it_drained(pool_stack):
    fixed = {"instanceTypes": ["m6i.large"], "autoscaling": False}
    sim = simulated({"work": fixed | {"minSize": 5}}, deployment("shop", replicas=4), zones="a", nodes={"work": 5})
    sim.run(minutes(1))
    group = pool_stack(json.dumps(fixed | {"minSize": 2, "zones": ["a"]})).one(GROUP)
    (name,) = sim.groups()
    most = group["maxSize"]
    sim.cloud.edit(name, policy=read_tags(name, tags_of(group)).policy, max_size=most, desired=most)
    sim.run(minutes(15))
    assert (sim.sizes(), len(sim.pods()), sim.pending()) == ({"work": 2}, 4, [])
    assert not sim.ledger.lost
