import time

import boto3
import msgspec
import pytest

from reconciler.aws.descriptions import Description, decode_reply
from reconciler.control.ports import Throttled
from reconciler.model import names
from reconciler.model.machines import allocatable, find_machine
from reconciler.model.nodes import Taint
from reconciler.model.pools import PoolSpec, groups_of
from reconciler.model.quantities import GIB
from reconciler.model.tags import LABEL_PREFIX, RESOURCE_PREFIX, TAINT_PREFIX
from tests.support.aws.cloud import ZONES

MANAGED = {"eks:cluster-name": "demo", "eks:nodegroup-name": "apps"}


def types(*listed, **more):
    return [{"InstanceType": name} | more for name in listed]


def attributes(cores, memory_mib):
    return {"InstanceRequirements": {"VCpuCount": {"Min": cores}, "MemoryMiB": {"Min": memory_mib}}}


def disks(**sizes_gib):
    devices = [{"DeviceName": f"/dev/{name}", "Ebs": {"VolumeSize": size}} for name, size in sizes_gib.items()]
    return {"BlockDeviceMappings": devices}


def test_a_declared_group_reads_back_as_it_was_declared(aws):
    pool = PoolSpec(
        name="batch", instance_types=["m6i.xlarge", "m6a.xlarge"], market="spot", max_size=9, taints=["a=b:NoExecute"]
    )
    (spec,) = groups_of(pool, ZONES[:1])
    aws.add(spec.name, tags=spec.tags("demo"), spot=True, overrides=types(*spec.instance_types), max_size=spec.max_size)
    assert msgspec.structs.replace(aws.read(), template_version="") == spec.empty_group("demo")


def test_our_decoder_agrees_with_botocore_s(aws):
    awkward = {"a<b>&\"'": "</member><Instances>é\U0001f30a", "empty": ""}
    aws.add("plain", desired=2, tags=awkward, protects_new_instances=True)
    aws.add("mixed", overrides=[*types("m5.large", WeightedCapacity="2"), attributes(2, 4096)], spot=True)
    aws.add("old", desired=1, launch_configuration=True, described={"SuspendedProcesses": [{"ProcessName": "Launch"}]})
    client = boto3.Session().client("autoscaling")
    expected = client.describe_auto_scaling_groups()["AutoScalingGroups"]
    client.meta.events.register("before-parse", decode_reply)
    decoded = client.describe_auto_scaling_groups()["AutoScalingGroups"]
    assert decoded == msgspec.convert(expected, tuple[Description, ...], strict=False)
    assert decoded[0].tag_values.items() >= awkward.items()


@pytest.mark.parametrize("launch_configuration", [False, True])
def test_an_empty_group_is_predicted_from_what_it_launches(aws, launch_configuration):
    aws.add(instance_type="g5.xlarge", spot=True, launch_configuration=launch_configuration)
    group = aws.read()
    assert (group.instance_types, group.market, group.cores, group.unusable) == (("g5.xlarge",), "spot", 4, "")
    assert group.template.allocatable[names.GPU] == 1
    assert group.launches_synchronously is not launch_configuration


def test_lifecycle_states_say_which_instances_count(aws):
    expected = {
        "Pending:Wait": "live",
        "InService": "live",
        "ReplacingRootVolume": "live",
        "Terminating:Retained": "leaving",
        "Detaching": "aside",  # It goes on running, so its pods need no room.
        "Standby": "aside",
        "Quarantined": "aside",
        "Warmed:Pending": "aside",
        "NewToUs": "aside",
    }
    for instance, state in zip(aws.add(desired=len(expected)).instances, expected, strict=True):
        instance.state = state
    assert [instance.state for instance in aws.read().instances] == list(expected.values())


@pytest.mark.parametrize(
    "traits", [{}, {"version_alias": "$Latest"}, {"launch_configuration": True}, {"overrides": types("m6i.large")}]
)
def test_after_a_new_version_only_the_old_instances_are_outdated(aws, traits):
    group, port = aws.add(desired=1, **traits), aws.port()
    (before,) = port.groups()
    group.template_version, group.desired = 2, 2
    aws.cloud.converge()
    (after,) = port.groups()
    assert [instance.outdated for instance in (*before.instances, *after.instances)] == [False, True, False]
    assert before.template_version != after.template_version


def test_an_instance_of_a_type_no_longer_listed_is_outdated(aws):
    aws.add(desired=1, overrides=types("m6a.large"))
    assert aws.read().instances[0].outdated


def test_resizing_changes_no_version_and_reads_no_template_again(aws):
    group, port = aws.add(), aws.port()
    (before,) = port.groups()
    group.desired = 3
    aws.cloud.converge()
    (after,) = port.groups()
    assert (after.desired, len(after.live), after.template_version) == (3, 3, before.template_version)
    assert aws.cloud.calls["DescribeLaunchTemplateVersions"] == 1


def test_a_moving_version_is_followed_and_outlasts_a_failed_read(aws, monkeypatch):
    monkeypatch.setattr("reconciler.aws.templates._MOVING_SECONDS", 0)
    group, port = aws.add(version_alias="$Default"), aws.port()
    port.groups()
    group.instance_type, group.template_version = "c6i.large", 2
    assert port.groups()[0].instance_types == ("c6i.large",)
    aws.cloud.replies_to_lose["DescribeLaunchTemplateVersions"] = 99
    assert port.groups()[0].instance_types == ("c6i.large",)


def test_a_mixed_group_promises_the_least_of_its_types(aws):
    aws.add(overrides=types("c6i.2xlarge", "r6i.xlarge"))
    group = aws.read()
    assert (group.cores, group.memory_bytes, group.template.allocatable[names.CPU]) == (4, 16 * GIB, 3920)
    assert names.INSTANCE_TYPE not in group.template.labels


@pytest.mark.parametrize(
    ("base", "percent", "market", "synchronous"),
    [(0, 0, "spot", True), (2, 100, "on-demand", True), (2, 0, "spot", False), (0, 50, "on-demand", False)],
)
def test_only_a_group_of_one_market_launches_synchronously(aws, base, percent, market, synchronous):
    split = {"OnDemandBaseCapacity": base, "OnDemandPercentageAboveBaseCapacity": percent}
    aws.add(overrides=types("m6i.large"), distribution=split)
    group = aws.read()
    assert (group.market, group.launches_synchronously) == (market, synchronous)


def test_a_group_of_several_zones_is_predicted_in_the_first(aws):
    aws.add(described={"AvailabilityZones": ZONES[::-1]})
    group = aws.read()
    assert (group.zones, group.template.labels[names.ZONE]) == (tuple(ZONES), ZONES[0])
    assert not group.launches_synchronously


@pytest.mark.parametrize(
    "traits",
    [
        {"overrides": [attributes(4, 16384)]},
        {"template_data": attributes(4, 16384)},
        {
            "overrides": [attributes(0, 0)],
            "tags": {RESOURCE_PREFIX + "cpu": "3920m", RESOURCE_PREFIX + "memory": "9Gi"},
        },
    ],
)
def test_types_chosen_by_attributes_are_predicted_from_their_minimums_or_from_tags(aws, traits):
    aws.add(desired=1, **traits)
    group = aws.read()
    assert (group.unusable, group.cores, group.template.allocatable[names.CPU]) == ("", 4, 3920)
    assert group.usd_per_hour > 0.1
    assert not group.instances[0].outdated


@pytest.mark.parametrize(
    ("traits", "reason"),
    [
        ({"overrides": types("m6i.large", WeightedCapacity="2")}, "not counted in instances"),
        ({"described": {"DesiredCapacityType": "vcpu"}}, "not counted in instances"),
        ({"overrides": [attributes(0, 0)]}, "node-template/resources/cpu"),
        ({"described": {"SuspendedProcesses": [{"ProcessName": "Launch"}]}}, "suspended"),
        ({"described": {"Status": "Delete in progress"}}, "Delete in progress"),
        ({"template_data": None}, "does not exist"),
        ({"template_data": None, "launch_configuration": True}, "does not exist"),
        ({"instance_type": "z0.none"}, "InvalidInstanceType"),
        ({"tags": {TAINT_PREFIX + "gpu": "true"}}, "is not a taint"),
    ],
)
def test_a_group_that_cannot_be_predicted_is_left_alone_with_one_warning(aws, caplog, traits, reason):
    aws.add("odd", desired=1, **traits)
    aws.add("sound")
    port = aws.port()
    port.groups()
    odd, sound = port.groups()
    assert reason in odd.unusable
    assert (len(odd.live), odd.live[0].outdated, sound.unusable) == (1, False, "")
    assert caplog.messages == [f"Group odd is left alone: {odd.unusable}"]


@pytest.mark.parametrize(
    ("mappings", "disk_gib", "slots"),
    [({}, 20, 25), (disks(xvda=100), 100, 25), (disks(xvda=100, xvdb=500), 100, 24), (disks(xvda=4, xvdb=80), 80, 24)],
)
def test_pods_storage_is_on_the_root_disk_or_bottlerocket_s_data_disk(aws, mappings, disk_gib, slots):
    aws.add(template_data=mappings)
    template = aws.read().template
    assert template.allocatable[names.DISK] == allocatable(find_machine("m6i.large"), disk_gib)[names.DISK]
    assert template.attach_limits == {names.EBS_DRIVER: slots}


def test_ec2_is_asked_only_about_types_that_the_bundled_table_lacks(aws):
    aws.cloud.instance_types["m99g.large"] = aws.cloud.instance_types["m7g.large"] | {"InstanceType": "m99g.large"}
    aws.add("known", "m7g.large")
    aws.add("new", "m99g.large")
    known, new = aws.port().groups()
    assert new.template.allocatable == known.template.allocatable
    assert aws.cloud.calls["DescribeInstanceTypes"] == 1


def test_without_leave_to_read_templates_running_instances_stand_in(aws, caplog):
    aws.cloud.denied.add("DescribeLaunchTemplateVersions")
    aws.add("empty")
    aws.add("running", desired=1)
    empty, running = aws.port().groups()
    assert "ec2:DescribeLaunchTemplateVersions is not allowed" in empty.unusable
    assert (running.unusable, running.instance_types, running.live[0].outdated) == ("", ("m6i.large",), False)
    assert sum("predicted from their running instances" in line for line in caplog.messages) == 1


def test_a_managed_node_group_gets_its_labels_and_taints_from_eks(aws):
    aws.cloud.node_groups["apps"] = {
        "labels": {"team": "eks", "tier": "web"},
        "taints": [{"key": "gpu", "effect": "PREFER_NO_SCHEDULE"}],
        "tags": {RESOURCE_PREFIX + "example.com/fpga": "2"},
    }
    aws.add(tags=MANAGED | {LABEL_PREFIX + "team": "tag"})
    template = aws.read().template
    assert template.labels.items() >= {"team": "tag", "tier": "web", "eks.amazonaws.com/nodegroup": "apps"}.items()
    assert (template.taints, template.allocatable["example.com/fpga"]) == ((Taint("gpu", "", "PreferNoSchedule"),), 2)


def test_without_leave_to_ask_eks_managed_groups_still_scale(aws, caplog):
    aws.cloud.denied.add("DescribeNodegroup")
    aws.add("one", tags=MANAGED, spot=True)
    aws.add("two", tags=MANAGED | {"eks:nodegroup-name": "more"})
    groups = aws.port().groups()
    seen = [(group.unusable, group.template.labels["eks.amazonaws.com/capacityType"]) for group in groups]
    assert seen == [("", "SPOT"), ("", "ON_DEMAND")]
    assert ["eks:DescribeNodegroup is not allowed" in line for line in caplog.messages] == [True]


def test_a_throttled_read_fails_whole_and_the_next_succeeds(aws):
    aws.add()
    port = aws.port()
    aws.cloud.throttled_until = time.time() + 60
    with pytest.raises(Throttled):
        port.groups()
    aws.cloud.throttled_until = 0
    assert len(port.groups()) == 1
