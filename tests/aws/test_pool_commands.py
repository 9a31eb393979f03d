import pytest
from click.testing import CliRunner

from reconciler.cli.main import main
from reconciler.model.tags import cluster_tag


def tidepool(words):
    return CliRunner().invoke(main, ["pool", *words.split()])


def declare(aws, cluster="shop"):
    tags = {"tidepool.io/pool": "web", "tidepool.io/min-size": "1", "tidepool.io/max-size": "6"}
    return [aws.add(f"{cluster}.web-{zone}", tags=tags | {cluster_tag(cluster): "owned"}, desired=2) for zone in "ab"]


def settings(aws):
    return [(group.policy.autoscaling, group.policy.pool_size, group.desired) for group in aws.port().groups()]


def test_a_pool_is_held_resized_and_let_go_by_tags_alone(aws):
    declare(aws)
    assert "held at 4 nodes" in tidepool("autoscaling web off").output
    assert "`pulumi up --refresh` forgets this size" in tidepool("resize web 3").output
    assert "already off" in tidepool("autoscaling web off").output
    assert settings(aws) == [(False, 3, 2)] * 2
    assert tidepool("autoscaling web on").exit_code == 0
    assert settings(aws) == [(True, None, 2)] * 2


@pytest.mark.parametrize(
    ("before", "words", "advice"),
    [
        ("", "resize web 3", "would not stick. Run `tidepool pool autoscaling web off` first"),
        ("autoscaling web off", "resize web 7", "may have 1 to 6 nodes; for 7, change minSize and maxSize"),
        ("autoscaling web off", "resize web 0", "may have 1 to 6 nodes"),
        ("", "resize wbe 3", "us-east-1 has no pool or Auto Scaling group named 'wbe'"),
        ("", "autoscaling shop.web-a off", "has no pool"),
        ("", "autoscaling web off --cluster other", "cluster other in us-east-1 has no pool"),
    ],
)
def test_a_mistake_is_explained_and_changes_nothing(aws, before, words, advice):
    groups = declare(aws)
    if before:
        tidepool(before)
    tags = [dict(group.tags) for group in groups]
    result = tidepool(words)
    assert (result.exit_code, [group.tags for group in groups]) == (2, tags)
    assert advice in result.output


def test_two_clusters_pools_of_one_name_are_told_apart(aws):
    declare(aws, "shop")
    declare(aws, "staging")
    assert "shop and staging each have a pool web" in tidepool("autoscaling web off").output
    tidepool("autoscaling web off --cluster staging")
    assert [autoscaling for autoscaling, _, _ in settings(aws)] == [True, True, False, False]


def test_an_adopted_group_is_rolled_on_request_unless_eks_manages_it(aws):
    aws.add("old")
    assert not aws.read().rolls
    assert "pulumi" not in tidepool("rollout old on").output
    assert aws.read().rolls
    aws.add("managed", tags={"eks:nodegroup-name": "apps"})
    assert "update-nodegroup-version" in tidepool("rollout managed on").output


def test_a_missing_permission_is_named(aws):
    declare(aws)
    aws.cloud.denied.add("CreateOrUpdateTags")
    result = tidepool("autoscaling web off")
    assert result.exit_code == 1
    assert "autoscaling:CreateOrUpdateTags is not allowed" in result.output
    assert "reconciler's" not in result.output
