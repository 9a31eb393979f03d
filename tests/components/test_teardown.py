import boto3
import pytest

from components.teardown import TeardownGuardProvider, TeardownRefused
from tests.support.pulumi_offline.engine import Moto

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("teardown")]

OTHER_ACCOUNT = "210987654321"


@pytest.fixture(scope="module", autouse=True)
def _aws(tmp_path_factory):
    with Moto(tmp_path_factory.mktemp("moto")) as aws, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", aws.url)
        yield


def add_group(cluster, **tags):
    client, name = boto3.Session().client("autoscaling"), f"{cluster}-{tags}"
    client.create_launch_configuration(LaunchConfigurationName=name, ImageId="ami-12c6146b", InstanceType="m5.large")
    keyed = {f"tidepool.io/{key}": value for key, value in tags.items()} | {f"k8s.io/cluster-autoscaler/{cluster}": ""}
    client.create_auto_scaling_group(
        AutoScalingGroupName=name,
        LaunchConfigurationName=name,
        AvailabilityZones=["us-east-1a"],
        MinSize=0,
        MaxSize=1,
        Tags=[{"Key": key, "Value": value} for key, value in keyed.items()],
    )


def delete_guard(account="123456789012", **more):
    arn = f"arn:aws:eks:us-east-1:{account}:cluster/demo"
    TeardownGuardProvider().delete(arn, {"clusterArn": arn, "stack": "tidepool/main", **more})


def test_only_this_clusters_pools_in_other_stacks_refuse_a_teardown():
    add_group("demo", pool="system", stack="tidepool/main")
    add_group("demo")
    add_group("other", pool="web", stack="tidepool/other")
    delete_guard()

    add_group("demo", pool="gpu", stack="tidepool/ml")
    add_group("demo", pool="ci", stack="builds/prod")
    with pytest.raises(TeardownRefused, match=r"stacks: ci \(stack builds/prod\), gpu \(stack tidepool/ml\)\."):
        delete_guard()


def test_it_looks_only_with_credentials_for_the_clusters_account():
    with pytest.raises(TeardownRefused, match=f"demo is in account {OTHER_ACCOUNT}, but these credentials"):
        delete_guard(OTHER_ACCOUNT)
    delete_guard(OTHER_ACCOUNT, assumeRoles=[{"roleArn": f"arn:aws:iam::{OTHER_ACCOUNT}:role/deploy"}])
