import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.model.quantities import parse_amount
from reconciler.model.tags import read_tags
from tests.support.pulumi_mocks import GROUP, TEMPLATE
from tests.support.pulumi_nodes import allocatable_of, labels_and_taints, node_config

IMAGES = "image at /aws/service/eks/optimized-ami/1.35/amazon-linux-2023"


def tags_of(group):
    return {tag["key"]: tag["value"] for tag in group["tags"]}


def test_by_default_a_node_is_private_encrypted_and_closed(cluster_stack):
    template = cluster_stack.one(TEMPLATE, "web")
    assert template["metadataOptions"].items() >= {"httpTokens": "required", "httpPutResponseHopLimit": 1}.items()
    assert template["blockDeviceMappings"][0]["ebs"]["encrypted"] == "true"
    (interface,) = template["networkInterfaces"]
    assert (interface["associatePublicIpAddress"], interface["securityGroups"]) == ("false", ["sg-c1"])
    assert "keyName" not in template.inputs
    assert template["tagSpecifications"][0]["tags"]["kubernetes.io/cluster/demo"] == "owned"


def test_nothing_but_the_reconciler_sizes_a_group_or_ends_its_nodes(cluster_stack):
    for group in cluster_stack.all(GROUP):
        assert not {"desiredCapacity", "instanceRefresh", "capacityRebalance", "maxInstanceLifetime"} & {*group.inputs}
        assert group["protectFromScaleIn"]
        assert group["suspendedProcesses"] == ["AZRebalance"]
        assert group["waitForCapacityTimeout"] == "0"  # The provider would wait for the size that it last saw.


def test_only_the_system_pools_minimum_is_the_groups_own(cluster_stack):
    assert {group["name"]: group["minSize"] for group in cluster_stack.all(GROUP)} == {
        "demo.system-us-east-1a-m7g.large": 2,
        "demo.system-us-east-1b-m7g.large": 1,
        "demo.web-us-east-1a-m6i.xlarge": 0,
    }
    assert read_tags("", tags_of(cluster_stack.one(GROUP, "web"))).policy.pool_min_nodes == 1


def test_the_node_that_boots_is_the_one_that_the_tags_predict(pool_stack):
    declared = pool_stack("""{
        instanceTypes: [m6i.xlarge], zones: [a], maxSize: "5", labels: {trusted: true, generation: 3},
        taints: ["batch=true:NoSchedule", "slow:PreferNoSchedule"]}""")
    user_data, predicted = declared.one(TEMPLATE)["userData"], read_tags("", tags_of(declared.one(GROUP))).template
    labels, taints = labels_and_taints(user_data)
    assert labels == {
        "trusted": "true",
        "generation": "3",
        "tidepool.io/pool": "work",
        "tidepool.io/market": "on-demand",
    }
    assert predicted.labels == labels | {"topology.ebs.csi.aws.com/zone": "us-east-1a"}
    assert [(each.key, each.value, each.effect) for each in predicted.taints] == [(*each.values(),) for each in taints]
    booted = {name: parse_amount(name, amount) for name, amount in allocatable_of(user_data, 4, 16_384).items()}
    assert (predicted.allocatable["cpu"], predicted.allocatable["pods"]) == (booted["cpu"], booted["pods"])
    assert 0.95 * booted["memory"] < predicted.allocatable["memory"] <= booted["memory"]
    assert node_config(user_data)["cluster"] == {
        "name": "running",
        "apiServerEndpoint": "https://cluster.example",
        "certificateAuthority": "Y2E=",
        "cidr": "172.20.0.0/16",
    }


def test_spot_types_of_one_shape_share_a_group_and_fall_back_to_one_each(pool_stack):
    declared = pool_stack(
        "{instanceTypes: [m6i.large, m6a.large], market: spot-with-fallback, maxSize: 5}",
        not_offered={"m6a.large": ["us-east-1b"]},
    )
    launches = {}
    for group in declared.all(GROUP):
        if policy := group.inputs.get("mixedInstancesPolicy"):
            assert policy["instancesDistribution"]["onDemandPercentageAboveBaseCapacity"] == 0
            launches[group["name"]] = [each["instanceType"] for each in policy["launchTemplate"]["overrides"]]
        else:
            launches[group["name"]] = declared.one(TEMPLATE, group.name)["instanceType"]
    assert launches == {
        "running.work-us-east-1a-spot-2c-8g": ["m6i.large", "m6a.large"],
        "running.work-us-east-1a-m6i.large": "m6i.large",
        "running.work-us-east-1a-m6a.large": "m6a.large",
        "running.work-us-east-1b-spot-2c-8g": ["m6i.large"],
        "running.work-us-east-1b-m6i.large": "m6i.large",
    }


def test_a_pools_own_launch_settings_reach_its_template(pool_stack):
    declared = pool_stack("""{
        instanceTypes: [m6i.large], zones: [a], maxSize: 1, keyPair: ops, kmsKey: alias/disks, securityGroups: [sg-0a],
        disk: {size: 200Gi, iops: 6000, throughput: 250}, tags: {team: data}, userData: echo hello}""")
    template, grant = declared.one(TEMPLATE), declared.one("Grant")
    disk = {"volumeSize": 200, "iops": 6000, "throughput": 250, "kmsKeyId": "arn:alias/disks"}
    assert template["blockDeviceMappings"][0]["ebs"].items() >= disk.items()
    assert grant in template.prerequisites
    assert grant["granteePrincipal"].endswith("AWSServiceRoleForAutoScaling")
    assert (template["keyName"], template["networkInterfaces"][0]["securityGroups"]) == ("ops", ["sg-c1", "sg-0a"])
    assert [each["resourceType"] for each in template["tagSpecifications"] if "team" in each["tags"]] == ["volume"]
    for_instances = [(tag["key"], tag["value"]) for tag in declared.one(GROUP)["tags"] if tag["propagateAtLaunch"]]
    assert for_instances == [("team", "data")]
    assert template.secret_inputs == {"userData"}


def test_the_key_that_aws_manages_is_given_no_grant(pool_stack):
    declared = pool_stack("{instanceTypes: [m6i.large], zones: [a], maxSize: 1, kmsKey: alias/aws/ebs}")
    assert declared.one(TEMPLATE)["blockDeviceMappings"][0]["ebs"]["kmsKeyId"] == "arn:alias/aws/ebs"
    assert not declared.all("Grant")


IMAGE_CASES = {
    "x86": ("[m6i.large]", f"{IMAGES}/x86_64/standard/recommended/image_id", True),
    "Arm": ("[m7g.large]", f"{IMAGES}/arm64/standard/recommended/image_id", True),
    "always the newest": ("[m6i.large], ami: latest", f"{IMAGES}/x86_64/standard/recommended/image_id", False),
    "a release": (
        "[m6i.large], ami: v20261201",
        f"{IMAGES}/x86_64/standard/amazon-eks-node-al2023-x86_64-standard-1.35-v20261201/image_id",
        False,
    ),
    "the user's own": ("[m6i.large], ami: ami-0abc", "ami-0abc", False),
}


@pytest.mark.parametrize(("chosen", "image", "is_held"), IMAGE_CASES.values(), ids=list(IMAGE_CASES))
def test_the_image_suits_the_machine_and_is_held_unless_one_is_named(pool_stack, chosen, image, is_held):
    declared = pool_stack(f"{{instanceTypes: {chosen}, zones: [a], maxSize: 1}}")
    assert declared.one(TEMPLATE)["imageId"] == image
    assert [each.ignored for each in declared.all("Parameter")] == [["insecureValue"]] * is_held
    assert not declared.all("DaemonSet")


def test_gpu_types_get_nvidias_image_and_device_plugin(pool_stack):
    declared = pool_stack("{instanceTypes: [g5.xlarge, m6i.large], zones: [a], maxSize: 1, taints: ['gpu:NoSchedule']}")
    assert "/nvidia/" in declared.one(TEMPLATE, "g5")["imageId"]
    assert "/standard/" in declared.one(TEMPLATE, "m6i")["imageId"]
    pod = declared.one("DaemonSet")["spec"]["template"]["spec"]
    assert (pod["nodeSelector"], pod["tolerations"]) == ({"tidepool.io/pool": "work"}, [{"operator": "Exists"}])


@pytest.fixture(scope="module")
def whole_pool(pool_stack):
    return pool_stack("{instanceTypes: [m6i.large, c6i.large, r6i.large], maxSize: 9, labels: {a: x, b: y}}")


@settings(max_examples=4)
@given(
    types=st.lists(st.sampled_from(["m6i.large", "c6i.large", "r6i.large"]), min_size=1, max_size=2, unique=True),
    zones=st.lists(st.sampled_from("ab"), min_size=1, unique=True),
)
def test_dropping_or_reordering_types_and_zones_renames_no_group_and_rolls_no_node(
    pool_stack, whole_pool, types, zones
):
    part = pool_stack(f"{{instanceTypes: {types}, zones: {zones}, maxSize: 9, labels: {{b: y, a: x}}}}")
    assert len(part.all(GROUP)) == len(types) * len(zones)
    for group in part.all(GROUP):
        assert group["name"] == whole_pool.one(GROUP, group.name)["name"]
        assert part.one(TEMPLATE, group.name).inputs == whole_pool.one(TEMPLATE, group.name).inputs
