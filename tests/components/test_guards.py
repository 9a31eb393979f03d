"""The guards' providers, called as the engine calls them, against AWS over HTTP and a scripted reconciler."""

import base64
from functools import cache

import boto3
import dill
import pytest
from botocore.exceptions import ClientError
from pulumi.dynamic.dynamic import serialize_provider
from pulumi.output import Unknown

from components.guards import first_nodes, retirement
from components.guards.access import DeleteRefused
from components.guards.drain import GroupGuardProvider, PoolGuardProvider
from components.guards.teardown import TeardownGuardProvider
from reconciler.model.lifecycle import REPORT_TAG, RETIRING_TAG, Report
from tests.support.aws.cloud import ZONES, Group
from tests.support.guarded_cloud import ACCOUNT_ID, CLUSTER_ARN, GuardedCloud, GuardedServer

ACCESS = {"clusterArn": CLUSTER_ARN, "stack": "tidepool/main"}
BUDGET = "node-1: disruption budget shop/vault does not let shop/vault-0 go yet"
POOL, GROUP, TEARDOWN = PoolGuardProvider(), GroupGuardProvider(), TeardownGuardProvider()

cached_session = cache(boto3.Session)  # A new one takes a fifth of a second to load its models.


class World:
    """Also the guards' clock. Each time that they sleep, a minute passes and the reconciler takes a step."""

    def __init__(self, cloud):
        self.cloud, self.now, self.reconciler = cloud, 0, lambda groups: None

    def monotonic(self):
        return self.now

    def sleep(self, _):
        self.now += 60
        assert self.now < 7200, "the guard never gives up"
        self.reconciler([group for group in self.cloud.groups.values() if RETIRING_TAG in group.tags])

    def add(self, name, nodes=0, min_size=0, cluster="demo", **tags):
        tags = {f"tidepool.io/{key}": value for key, value in tags.items()}
        tags[f"k8s.io/cluster-autoscaler/{cluster}"] = "owned"
        group = Group(name, "m6i.large", ZONES[0], min_size, 50, nodes, tags=tags, protects_new_instances=True)
        self.cloud.groups[name] = group
        self.cloud.converge()
        return group

    def report(self, group, obstacle="", **counts):
        counts = {"nodes": len(group.live), "pods": len(group.live)} | counts
        group.tags[REPORT_TAG] = str(Report(at=self.now, obstacle=obstacle, **counts))

    def draining(self, groups):
        """One node a step, as a small disruption budget allows."""
        if busy := [group for group in groups if group.live]:
            self.cloud.terminate_instance_in_auto_scaling_group(True, busy[0].live[0].id)
        for group in groups:
            self.report(group)

    def blocked(self, groups):
        for group in groups:
            self.report(group, BUDGET)


@pytest.fixture
def world(monkeypatch):
    server = GuardedServer(GuardedCloud())
    world = World(server.cloud)
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    monkeypatch.setattr(boto3, "Session", cached_session)
    monkeypatch.setattr(retirement, "time", world)
    monkeypatch.setattr(first_nodes, "time", world)
    yield world
    server.stop()


def inputs(*groups, **more):
    listed = [
        {"arn": each.describe()["AutoScalingGroupARN"], "minSize": float(each.min_size), "maxSize": 50.0}
        for each in groups
    ]
    return ACCESS | {"pool": "web", "groups": listed, "patienceSeconds": 300.0, "reopen": []} | more


def state(group):
    return len(group.live), group.min_size, group.max_size, group.tags.keys() & {RETIRING_TAG, REPORT_TAG}


def test_a_pools_groups_close_together_and_the_delete_waits_for_the_last_node(world):
    groups = [world.add("a", nodes=8, min_size=2), world.add("b", nodes=1), world.add("c")]
    other, closed = world.add("other", nodes=1), []
    world.reconciler = lambda retiring: (closed.append(len(retiring)), world.draining(retiring))
    POOL.delete("web", inputs(*groups))
    assert set(closed) == {3}
    assert [state(group)[:3] for group in groups] == [(0, 0, 0)] * 3
    assert state(other) == (1, 0, 50, set())

    # Their own guards come next, and find nothing to wait for.
    finished_at = world.now
    GROUP.delete("a", inputs(groups[0]))
    assert world.now == finished_at


def test_a_blocked_delete_names_the_cause_reopens_every_group_and_can_be_retried(world):
    busy, empty = world.add("a", nodes=2, min_size=1), world.add("b")
    props = inputs(busy, empty)
    world.reconciler = world.blocked
    with pytest.raises(DeleteRefused, match=f"delete a: .* blocked for 5m: {BUDGET}.*TIDEPOOL_FORCE_DELETE=web"):
        POOL.delete("web", props)
    assert (state(busy), state(empty)) == ((2, 1, 50, set()), (0, 0, 50, set()))

    world.reconciler = world.draining
    POOL.delete("web", props)
    assert not busy.live


def test_a_drain_that_is_often_blocked_but_keeps_moving_is_waited_for(world):
    group = world.add("a", nodes=3)

    def slowly(groups):
        if world.now % 240 == 0:
            world.draining(groups)
        world.blocked(groups)

    world.reconciler = slowly
    GROUP.delete("a", inputs(group))
    assert not group.live


def test_pods_that_come_and_go_on_a_blocked_node_are_not_progress(world):
    group = world.add("a", nodes=1)
    world.reconciler = lambda _: world.report(group, BUDGET, pods=1 + world.now % 120)
    with pytest.raises(DeleteRefused, match="blocked for 5m"):
        GROUP.delete("a", inputs(group))


def test_a_drain_that_names_no_obstacle_is_not_waited_for_without_end(world):
    group = world.add("a", nodes=1)
    world.reconciler = lambda _: world.report(group)
    with pytest.raises(DeleteRefused, match="no pod has left for 1h"):
        GROUP.delete("a", inputs(group))


@pytest.mark.parametrize("how", ["drain", "detach"])
def test_with_the_reconciler_down_nodes_stay_whatever_an_old_report_says(world, how):
    group = world.add("a", nodes=2)
    world.report(group, nodes=0, pods=0)
    with pytest.raises(DeleteRefused, match="the reconciler has not answered for 2m"):
        POOL.delete("web", inputs(group, onDelete=how))
    assert state(group) == (2, 0, 50, set())


def test_a_group_that_has_lost_its_tags_still_holds_up_its_delete(world):
    group = world.add("a", nodes=1)
    group.tags.clear()
    with pytest.raises(DeleteRefused):
        GROUP.delete("a", inputs(group))


def test_the_first_nodes_are_waited_for_through_failed_launches_and_a_lasting_failure_is_named(world):
    groups = [world.add("a", nodes=2, min_size=1), world.add("b", min_size=1), world.add("c")]
    props = ACCESS | {"groups": [group.name for group in groups]}
    world.cloud._record(groups[1], "Launching", "Failed", "over the vCPU limit")
    with pytest.raises(TimeoutError, match="b is still short of nodes after 10m: over the vCPU limit"):
        first_nodes.FirstNodesProvider().create(props)

    world.reconciler = lambda _: world.cloud._launch(groups[1], 1)
    first_nodes.FirstNodesProvider().create(props)
    assert len(groups[1].live) == 1


def test_an_empty_group_goes_without_a_reconciler_and_can_launch_no_more(world):
    group = world.add("a")
    group.desired = 2  # Sold out.
    GROUP.delete("a", inputs(group))
    assert (group.desired, group.max_size) == (0, 0)


def test_a_launch_that_lands_as_its_group_closes_is_waited_for(world):
    group = world.add("a")
    world.reconciler = lambda _: group.instances or world.cloud._launch(group, 1)
    with pytest.raises(DeleteRefused):
        GROUP.delete("a", inputs(group))


def test_an_instance_at_the_termination_hook_is_waited_for(world):
    group = world.add("a", nodes=1)
    group.hook, (instance,) = "tidepool-drain", group.instances
    world.cloud.terminate_instance_in_auto_scaling_group(True, instance.id)

    def letting_go(_):
        world.report(group)
        instance.held = world.now < 300

    world.reconciler = letting_go
    GROUP.delete("a", inputs(group))
    assert not instance.held


def test_a_denied_call_fails_the_delete_and_reopens_the_group(world):
    group = world.add("a", nodes=1, min_size=1)
    world.cloud.denied.add("UpdateAutoScalingGroup")
    with pytest.raises(ClientError, match="UpdateAutoScalingGroup"):
        GROUP.delete("a", inputs(group))
    assert state(group) == (1, 1, 50, set())


def test_force_is_for_the_named_pools_and_for_one_command(world, monkeypatch):
    group = world.add("a", nodes=2)
    props, world.reconciler = inputs(group), world.blocked
    monkeypatch.setenv("TIDEPOOL_FORCE_DELETE", "webhooks")
    with pytest.raises(DeleteRefused):
        POOL.delete("web", props)

    monkeypatch.setenv("TIDEPOOL_FORCE_DELETE", "batch, web")
    began = world.now
    POOL.delete("web", props)
    GROUP.delete("a", props)
    assert (group.tags[RETIRING_TAG], len(group.live)) == ("force", 2)
    assert retirement.FORCE_SECONDS <= world.now - began < 2 * retirement.FORCE_SECONDS

    monkeypatch.delenv("TIDEPOOL_FORCE_DELETE")
    with pytest.raises(DeleteRefused):
        GROUP.delete("a", props)


def test_nodes_are_detached_only_once_they_are_back_in_service(world):
    group = world.add("a", nodes=25, min_size=3)
    ids = [instance.id for instance in group.live]

    def untainting(_):
        assert world.now > 120 or not world.cloud.detached
        world.report(group, nodes=int(world.now < 120), pods=0)

    world.reconciler = untainting
    POOL.delete("web", inputs(group, onDelete="detach"))
    assert (world.cloud.detached, group.desired) == (ids, 0)


def test_an_update_drains_only_the_groups_that_it_drops_even_in_a_pool_that_detaches(world):
    old, kept, new = world.add("old", nodes=2), world.add("kept", nodes=1), world.add("new")
    world.reconciler = world.draining
    POOL.update("web", inputs(old, kept, onDelete="detach"), inputs(kept, new, onDelete="detach"))
    assert (len(old.live), world.cloud.detached) == (0, [])
    assert (state(kept), state(new)) == ((1, 0, 50, set()), (0, 0, 50, set()))


def test_an_update_that_drops_no_group_calls_nothing(world):
    group = world.add("a", nodes=1)
    POOL.update("web", inputs(group), inputs(group, patienceSeconds=1.0))
    assert not world.cloud.calls


def test_a_group_that_a_killed_delete_left_closed_is_reopened_once_it_is_wanted_again(world):
    group = world.add("a", nodes=1, min_size=1)
    olds = inputs(group)

    def killed(groups):
        world.blocked(groups)
        raise SystemExit

    world.reconciler = killed
    with pytest.raises(SystemExit):
        POOL.delete("web", olds)
    assert state(group) == (1, 0, 50, {RETIRING_TAG, REPORT_TAG})

    news = olds | {"reopen": ["a"]}
    assert POOL.diff("web", olds, news).changes
    outs = POOL.update("web", olds, news).outs
    assert state(group) == (1, 1, 50, set())
    assert not POOL.diff("web", outs, olds).changes


def test_a_groups_guard_goes_with_its_group_and_leaves_a_successor_of_the_same_name_alone(world):
    group = world.add("a", nodes=1)
    olds = inputs(group)
    assert GROUP.diff("a", olds, olds | {"groups": Unknown()}).replaces
    assert not GROUP.diff("a", olds, olds | {"groups": [olds["groups"][0] | {"maxSize": 9.0}]}).replaces

    group.described["AutoScalingGroupARN"] = olds["groups"][0]["arn"].replace(":0:", ":1:")
    assert GROUP.diff("a", olds, inputs(group)).replaces
    GROUP.delete("a", olds)
    assert state(group) == (1, 0, 50, set())


def test_a_teardown_waits_for_nothing_and_excuses_only_its_own_stack(world):
    group = world.add("a", nodes=2, pool="web", stack="tidepool/main")
    TEARDOWN.delete(CLUSTER_ARN, ACCESS)
    POOL.delete("web", inputs(group, onDelete="detach"))
    GROUP.delete("a", inputs(group))
    assert (world.now, state(group)) == (0, (2, 0, 50, set()))
    with pytest.raises(DeleteRefused):
        GROUP.delete("a", inputs(group, stack="tidepool/ml"))
    with pytest.raises(DeleteRefused):
        POOL.update("web", inputs(group), inputs())


def test_the_up_after_an_interrupted_teardown_arms_the_guards_again(world):
    group = world.add("a", nodes=1)
    TEARDOWN.delete(CLUSTER_ARN, ACCESS)
    TEARDOWN.create(ACCESS)
    with pytest.raises(DeleteRefused):
        GROUP.delete("a", inputs(group))


def test_nothing_is_waited_for_once_the_cluster_is_gone(world):
    group = world.add("a", nodes=1)
    world.cloud.cluster_tags = None
    TEARDOWN.delete(CLUSTER_ARN, ACCESS)
    GROUP.delete("a", inputs(group))
    assert world.now == 0


def test_only_this_clusters_pools_in_other_stacks_refuse_a_teardown_which_leaves_no_mark(world):
    world.add("own", pool="system", stack="tidepool/main")
    world.add("adopted")
    world.add("elsewhere", cluster="other", pool="web", stack="tidepool/other")
    world.add("gpu", pool="gpu", stack="tidepool/ml")
    world.add("ci", pool="ci", stack="builds/prod")
    with pytest.raises(DeleteRefused, match=r"stacks: ci \(stack builds/prod\), gpu \(stack tidepool/ml\)\."):
        TEARDOWN.delete(CLUSTER_ARN, ACCESS)
    assert not world.cloud.cluster_tags


@pytest.mark.parametrize("provider", [POOL, GROUP, TEARDOWN], ids=["pool", "group", "teardown"])
def test_a_guard_looks_only_with_credentials_for_the_clusters_account(world, provider):
    other = "210987654321"
    props = inputs(clusterArn=CLUSTER_ARN.replace(ACCOUNT_ID, other))
    with pytest.raises(DeleteRefused, match=f"demo is in account {other}, but these credentials"):
        provider.delete("", props)
    provider.delete("", props | {"assumeRoles": [{"roleArn": f"arn:aws:iam::{other}:role/deploy", "duration": "1h"}]})


# What stacks have in their state. Add to this, and never change it.
STORED = {
    "PoolGuardProvider": ("gASVNAAAAAAAAACMF2NvbXBvbmVudHMuZ3VhcmRzLmRyYWlulIwRUG9vbEd1YXJkUHJvdmlkZXKUk5QpgZQu"),
    "GroupGuardProvider": ("gASVNQAAAAAAAACMF2NvbXBvbmVudHMuZ3VhcmRzLmRyYWlulIwSR3JvdXBHdWFyZFByb3ZpZGVylJOUKYGULg=="),
    "TeardownGuardProvider": (
        "gASVOwAAAAAAAACMGmNvbXBvbmVudHMuZ3VhcmRzLnRlYXJkb3dulIwVVGVhcmRvd25HdWFyZFByb3ZpZGVylJOUKYGULg=="
    ),
}


@pytest.mark.parametrize("name", STORED)
def test_a_guard_that_an_earlier_release_stored_runs_todays_code(world, name):
    provider = dill.loads(base64.b64decode(STORED[name]))
    assert type(provider) in map(type, (POOL, GROUP, TEARDOWN))
    assert len(serialize_provider(provider)) < 200  # A name, and no code.
    world.add("a", nodes=1, pool="web", stack="tidepool/ml")
    arn = f"arn:aws:autoscaling:us-east-1:{ACCOUNT_ID}:autoScalingGroup:0:autoScalingGroupName/a"
    stored = {"pool": "web", "groups": [{"arn": arn, "minSize": 0.0, "maxSize": 5.0}], "patienceSeconds": 600.0}
    with pytest.raises(DeleteRefused):
        provider.delete("", {"clusterArn": CLUSTER_ARN, "stack": "tidepool/main", "__provider": STORED[name]} | stored)
