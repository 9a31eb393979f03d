import json

import pulumi
import pytest

from components import AutoscalerSpec, Cluster, ClusterSpec, PoolSpec, Subnets
from tests.support.pulumi_mocks import GROUP, TEMPLATE, Account, run_program, run_stack

EKS = "aws:eks/cluster:Cluster"
JOINING = "cluster: {name: running, existing: true}\npools: {work: {instanceTypes: [m6i.large], maxSize: 3}}"


def system_groups(declared):
    return {group for group in declared.all(GROUP) if "-system-" in group.name}


def test_a_node_can_become_ready_as_soon_as_it_boots(cluster_stack):
    needed = {
        *(cluster_stack.one("Addon", name) for name in ("vpc-cni", "kube-proxy", "pod-identity-agent")),
        cluster_stack.one("AccessEntry", "nodes"),
        *(each for each in cluster_stack.all("RolePolicyAttachment") if "nodes" in each.name),
        cluster_stack.one("Route", "public"),
        cluster_stack.one("Route", "nodes-us-east-1a"),
        cluster_stack.one("RouteTableAssociation", "nodes-us-east-1a"),
        cluster_stack.one("RouteTableAssociation", "public-us-east-1a"),
    }
    for name in ("system-us-east-1a", "web-us-east-1a"):
        assert needed <= cluster_stack.one(GROUP, name).prerequisites


@pytest.mark.parametrize("add_on", ["coredns", "metrics-server", "aws-ebs-csi-driver"])
def test_an_add_on_with_pods_comes_after_the_system_pool_and_before_the_reconciler(cluster_stack, add_on):
    resource = cluster_stack.one("Addon", add_on)
    assert len(system_groups(cluster_stack)) == 2
    assert {cluster_stack.one("FirstNodes"), *system_groups(cluster_stack)} <= resource.prerequisites
    assert resource in cluster_stack.one("Deployment").prerequisites


def test_the_guard_is_deleted_before_everything_else(cluster_stack):
    guard = cluster_stack.one("TeardownGuard", "demo")
    assert cluster_stack.one("HorizontalPodAutoscaler") in guard.prerequisites
    assert set(cluster_stack.all()) - guard.prerequisites == {guard}


def test_a_cluster_whose_reconciler_never_came_up_can_be_destroyed(cluster_stack):
    needed = cluster_stack.one("TeardownGuard", "early").prerequisites
    assert cluster_stack.one("PoolGuard", "system") in needed
    assert not needed & {cluster_stack.one(kind) for kind in ("FirstNodes", "Image", "Deployment")}


def test_the_control_plane_has_the_stacks_settings(cluster_stack):
    cluster = cluster_stack.one(EKS)
    assert (cluster["name"], cluster["version"]) == ("demo", "1.40")
    assert cluster["kubeSchedulerConfig"] == {"nodeResourcesFit": {"scoringStrategy": {"type": "MostAllocated"}}}
    assert cluster["accessConfig"]["authenticationMode"] == "API"
    assert {add_on["addonVersion"] for add_on in cluster_stack.all("Addon")} == {"default-for-1.40"}
    assert cluster_stack.one("AccessPolicyAssociation")["principalArn"] == "arn:aws:iam::123456789012:role/ops"


def test_the_volume_driver_has_a_role_of_its_own(cluster_stack):
    (identity,) = cluster_stack.one("Addon", "ebs")["podIdentityAssociations"]
    assert identity == {"roleArn": "arn:demo-ebs-csi", "serviceAccount": "ebs-csi-controller-sa"}
    (attachment,) = (each for each in cluster_stack.all("RolePolicyAttachment") if "EBS" in each["policyArn"])
    assert attachment["role"] == "demo-ebs-csi"


def test_the_kubeconfig_asks_for_a_token_and_stores_none(cluster_stack):
    (user,) = json.loads(cluster_stack.one("kubernetes")["kubeconfig"])["users"]
    assert user["user"].keys() == {"exec"}
    assert " ".join(user["user"]["exec"]["args"]).startswith("eks get-token --cluster-name demo --region us-east-1")
    assert user["user"]["exec"]["args"][-2:] == ["--profile", "work"]


def test_a_users_own_program_can_pass_subnets_that_do_not_exist_yet():
    def program():
        subnets = Subnets(by_zone={f"us-east-1{zone}": [pulumi.Output.from_input(f"mine-{zone}")] for zone in "ab"})
        system = PoolSpec(name="system", instance_types=("m6i.large",), zones=("b",), min_size=1, max_size=2)
        Cluster("main", ClusterSpec(name="own", version="1.36"), subnets, [system], AutoscalerSpec(image="mine:1"))

    declared = run_program(program)
    assert declared.one(EKS)["vpcConfig"]["subnetIds"] == ["mine-a", "mine-b"]
    assert declared.one(EKS)["tags"]["tidepool.io/node-subnets"] == "mine-a mine-b"
    assert declared.one(GROUP)["vpcZoneIdentifiers"] == ["mine-b"]


def test_a_stack_with_its_own_subnets_makes_no_network():
    declared = run_stack("""
        cluster: {name: demo, version: "1.36"}
        network: {subnetIds: [subnet-b, subnet-a2, subnet-a]}
        pools: {system: {instanceTypes: [m6i.large], minSize: 2, maxSize: 2}}
        autoscaler: false
    """)
    assert [group["vpcZoneIdentifiers"] for group in declared.all(GROUP)] == [["subnet-a", "subnet-a2"], ["subnet-b"]]
    assert not declared.all("Vpc") + declared.all("Deployment")


def test_a_pool_stack_adds_its_nodes_to_the_private_subnets_and_nothing_else():
    declared = run_stack(JOINING)
    assert [group["vpcZoneIdentifiers"] for group in declared.all(GROUP)] == [["subnet-a"], ["subnet-b"]]
    assert "/1.35/" in declared.all(TEMPLATE)[0]["imageId"]
    assert declared.one("AccessEntry")["type"] == "EC2_LINUX"
    assert not [each for kind in (EKS, "Addon", "Deployment", "TeardownGuard") for each in declared.all(kind)]


def test_a_pool_stack_uses_the_subnets_of_the_clusters_own_nodes():
    declared = run_stack(JOINING, Account(cluster={"tags": {"tidepool.io/node-subnets": "subnet-a2"}}))
    assert declared.one(GROUP)["vpcZoneIdentifiers"] == ["subnet-a2"]


def test_a_cluster_without_access_entries_takes_a_role_that_may_already_join():
    account = Account(cluster={"accessConfigs": [{"authenticationMode": "CONFIG_MAP"}]})
    with pytest.raises(pulumi.RunError, match=r"cluster\.nodeRole: running takes no access entries"):
        run_stack(JOINING, account)
    declared = run_stack(JOINING.replace("true", "true, nodeRole: 'arn:aws:iam::1:role/path/workers'"), account)
    assert declared.one("InstanceProfile")["role"] == "workers"
    assert not declared.all("AccessEntry")
