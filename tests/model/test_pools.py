from datetime import timedelta

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from reconciler.model.config import ConfigError
from reconciler.model.groups import Allowance
from reconciler.model.nodes import Taint
from reconciler.model.pools import Disk, PoolSpec, ScaleDown, check_system_pool, groups_of, parse_pools

ZONES = A, B, C = ["us-east-1a", "us-east-1b", "us-east-1c"]
TYPES = ["m6i.xlarge", "m6a.xlarge", "c6i.xlarge", "g5.xlarge"]


def pool(settings="", name="web"):
    given = {"instanceTypes": ["m6i.large"], "maxSize": 5} | yaml.safe_load(f"{{{settings}}}")
    return parse_pools({name: given})[name]


def names(spec, zones=ZONES):
    return {group.name for group in groups_of(spec, zones)}


def test_values_are_read_as_people_type_them():
    typed = pool(
        """instanceTypes: m6i.large, minSize: '1', maxSize: '4', autoscaling: 'False', labels: {ssd: true, gen: 3},
        taints: ['a=b:NoSchedule', {key: c, effect: NoExecute}], disk: {size: 100Gi}, disruptionBudget: 2, zones: ,
        scaleDown: {unneededTime: 5m, utilizationThreshold: '0.3'}"""
    )
    assert typed == PoolSpec(
        name="web",
        instance_types=("m6i.large",),
        min_size=1,
        max_size=4,
        autoscaling=False,
        labels={"ssd": "true", "gen": "3"},
        taints=(Taint("a", "b"), Taint("c", "", "NoExecute")),
        disk=Disk(size_gib=100),
        disruption_budget=Allowance(2),
        scale_down=ScaleDown(unneeded_time=timedelta(minutes=5), utilization_threshold=0.3),
    )


MISTAKES = {
    "max_size: 3": "pools.web.max_size: unknown key; did you mean maxSize?",
    "scaleDown: {unneeded: 5m}": "pools.web.scaleDown.unneeded: unknown key; did you mean unneededTime?",
    "scaleDown: {unneededTime: 10}": "pools.web.scaleDown.unneededTime: 10 is not a duration",
    "scaleDown: {unneededTime: 99999999999999h}": "pools.web.scaleDown.unneededTime: ",
    "scaleDown: {utilizationThreshold: 50}": "pools.web.scaleDown.utilizationThreshold: expected a share",
    "minSize: 6": "pools.web.minSize: 6 is above maxSize 5",
    "minSize: true": "pools.web.minSize: expected a whole number",
    "maxSize: null": "pools.web.maxSize: is required",
    "market: ondemand": "pools.web.market: 'ondemand' is not a choice; did you mean on-demand?",
    "instanceTypes: null": "pools.web.instanceTypes: is required",
    "instanceTypes: []": "pools.web.instanceTypes: is empty",
    "instanceTypes: [m6i.larg]": "pools.web.instanceTypes: 'm6i.larg' is not a known instance type; did you mean m6i.l",
    "instanceTypes: [m6i.large, m7g.large]": "pools.web.instanceTypes: mixes amd64 (m6i.large) and arm64 (m7g.large)",
    "instanceTypes: [m6i.large, m6i.large]": "pools.web.instanceTypes: m6i.large is listed twice",
    "labels: [a]": "pools.web.labels: expected a mapping",
    "labels: {v: 1.10}": "pools.web.labels.v: put the number in quotes",
    "labels: {a: 'b,c=d'}": "pools.web.labels.a: 'b,c=d' is not a valid value",
    'labels: {a: "b\\n"}': "pools.web.labels.a: 'b\\n' is not a valid value",
    "labels: {node-role.kubernetes.io/web: ''}": "pools.web.labels.node-role.kubernetes.io/web: a kubelet may not set",
    "labels: {kubernetes.io/arch: arm64}": "pools.web.labels.kubernetes.io/arch: is set on every node automatically",
    "taints: ['a:NoSchedule', 'b=c']": "pools.web.taints[1]: 'b=c' is not a taint; write key=value:Effect",
    "taints: ['a:NoSchedule', 'a:NoExecute']": "pools.web.taints: a is listed twice",
    "disk: {size: 8}": "pools.web.disk.size: is 8 GiB; give 20",
    "disk: {type: io2}": "pools.web.disk.iops: is required for io2",
    "disk: {iops: 300}": "pools.web.disk.iops: is 300; gp3 takes 3000 to 80000",
    "disk: {throughput: 9000}": "pools.web.disk.throughput: is 9000; gp3 takes 125 to 2000",
    "tags: {'aws:x': y}": "pools.web.tags.aws:x: this key is reserved",
    "tags: {tidepool.io/max-size: 9}": "pools.web.tags.tidepool.io/max-size: this key is reserved",
    f"labels: {{{'a' * 30}.com/{'b' * 60}: c}}": "pools.web: the group tag k8s.io/",
    "zones: [d]": "pools.web.zones: the cluster has no zone d; choose from us-east-1a",
}


@pytest.mark.parametrize(("settings", "message"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_mistake_names_its_key_and_the_fix(settings, message):
    with pytest.raises(ConfigError) as caught:
        groups_of(pool(settings), ZONES)
    assert str(caught.value).startswith(message)


def test_a_pool_built_in_python_is_converted_and_checked_alike():
    assert PoolSpec(name="a", instance_types=["m5.large"], max_size=1, taints=["b:NoSchedule"]).taints == (Taint("b"),)
    with pytest.raises(ConfigError, match="minSize: 2 is above maxSize 1"):
        PoolSpec(name="a", instance_types=["m5.large"], min_size=2, max_size=1)


def test_a_pool_may_have_as_many_labels_as_leave_room_among_its_groups_tags():
    def labelled(count):
        return pool(f"labels: { {f'key{n}': 'x' for n in range(count)} }")

    assert len(groups_of(labelled(35), ZONES)[0].tags("demo")) == 47
    with pytest.raises(ConfigError, match="remove 1 of its labels, taints or tags"):
        labelled(36)


def test_spot_types_of_one_shape_share_a_group_and_come_before_their_fall_backs():
    spec = pool("instanceTypes: [m6i.xlarge, c6i.xlarge, m6a.xlarge], market: spot-with-fallback, zones: [b]")
    assert [(group.name, group.instance_types, group.policy.type_rank) for group in groups_of(spec, ZONES)] == [
        ("web-us-east-1b-spot-4c-16g", ("m6i.xlarge", "m6a.xlarge"), 0),
        ("web-us-east-1b-spot-4c-8g", ("c6i.xlarge",), 1),
        ("web-us-east-1b-m6i.xlarge", ("m6i.xlarge",), 3),
        ("web-us-east-1b-c6i.xlarge", ("c6i.xlarge",), 4),
        ("web-us-east-1b-m6a.xlarge", ("m6a.xlarge",), 5),
    ]


@given(st.permutations(TYPES), st.integers(1, 4), st.permutations(ZONES), st.integers(1, 3))
def test_adding_or_reordering_types_and_zones_renames_no_group(types, type_count, zones, zone_count):
    def spec(listed):
        return PoolSpec(name="web", instance_types=listed, market="spot-with-fallback", max_size=1)

    assert names(spec(types[:type_count]), zones[:zone_count]) <= names(spec(TYPES))


def test_only_the_system_pool_has_a_real_minimum_and_every_group_has_room_to_surge():
    settings = "instanceTypes: [m6i.large, c6i.large], minSize: 4, maxSize: 10"
    system, web = groups_of(pool(settings, "system"), ZONES[::-1]), groups_of(pool(settings), ZONES)
    assert [group.min_size for group in system] == [2, 0, 1, 0, 1, 0]
    assert {(group.min_size, group.max_size, group.policy.pool_min_nodes) for group in web} == {(0, 12, 4)}


def test_a_fixed_size_pool_needs_no_maximum():
    group = groups_of(pool("autoscaling: false, minSize: 3, maxSize: null"), ZONES)[0].empty_group("demo")
    assert (group.policy.autoscaling, group.policy.pool_max_nodes, group.max_size) == (False, 3, 4)


def test_a_type_gets_groups_only_where_it_is_offered_and_must_be_offered_somewhere():
    offered = {A: {"m6i.large"}, B: set(), C: set()}
    assert [group.zone for group in groups_of(pool(), ZONES, offered)] == [A]
    with pytest.raises(ConfigError, match="large is not offered in us-east-1b, us-east-1c"):
        groups_of(pool("zones: [b, c]"), ZONES, offered)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("web", "minSize: 1", "needs a pool named system"),
        ("system", "minSize: 0", "pools.system.minSize"),
        ("system", "minSize: 1, market: spot", "pools.system.market"),
        ("system", "minSize: 1, taints: ['a:NoSchedule']", "pools.system.taints"),
    ],
)
def test_a_new_cluster_needs_a_system_pool_that_can_run_the_reconciler(name, settings, message):
    check_system_pool({"system": pool("minSize: 1, taints: ['CriticalAddonsOnly:NoSchedule']", "system")})
    with pytest.raises(ConfigError, match=message):
        check_system_pool({name: pool(settings, name)})
