import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.model.groups import Allowance, NodeTemplate, Policy
from reconciler.model.labels import EFFECTS
from reconciler.model.machines import find_machine
from reconciler.model.nodes import Taint
from reconciler.model.prediction import build_group
from reconciler.model.tags import LABEL_PREFIX, OPTION_PREFIX, RESOURCE_PREFIX, TAINT_PREFIX, read_tags, write_tags

words = st.text("ab1", min_size=1, max_size=4)
keys = words | words.map("example.com/{}".format)
counts, shares, switches = st.integers(0, 999), st.none() | st.floats(0, 1), st.none() | st.booleans()
policies = st.builds(
    Policy,
    pool=words,
    declared=st.just(True),
    pool_min_nodes=counts,
    pool_max_nodes=st.none() | counts,
    autoscaling=st.booleans(),
    type_order=st.sampled_from(["cheapest", "listed"]),
    type_rank=counts,
    retry=st.sampled_from(["immediate", "incremental"]),
    utilization_threshold=shares,
    gpu_utilization_threshold=shares,
    unneeded_seconds=st.none() | counts,
    unready_seconds=st.none() | counts,
    ignore_daemon_utilization=switches,
    consolidate=switches,
    disruption_budget=st.none() | st.builds(Allowance, st.integers(0, 100), st.booleans()),
)
taints = st.builds(Taint, keys, st.just("") | words, st.sampled_from(EFFECTS))
templates = st.builds(
    NodeTemplate,
    labels=st.dictionaries(keys, st.just("") | words, max_size=3),
    taints=st.lists(taints, max_size=1).map(tuple),
    allocatable=st.dictionaries(st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**40) | st.just(2**30)),
)


def predict(tags=None, zone="us-east-1a"):
    group, _ = build_group(name="g", zones=[zone], machines=[find_machine("m7g.large")], tags=tags or {}, max_size=1)
    return group.template


@given(policies, templates)
def test_written_tags_read_back(policy, template):
    reading = read_tags("group", write_tags(policy, template))
    assert (reading.policy, reading.template, reading.warnings) == (policy, template, ())


@given(st.sampled_from([LABEL_PREFIX, TAINT_PREFIX, RESOURCE_PREFIX, OPTION_PREFIX]), st.text(min_size=1), st.text())
def test_any_hint_is_either_understood_or_warned_of(prefix, name, value):
    reading = read_tags("group", {prefix + name: value})
    template = reading.template
    assert len(template.labels) + len(template.taints) + len(template.allocatable) + len(reading.warnings) == 1


def test_cluster_autoscaler_s_tags_describe_an_adopted_group():
    reading = read_tags(
        "old",
        {
            "k8s.io/cluster-autoscaler/node-template/label/example.com/tier": "web ",
            "k8s.io/cluster-autoscaler/node-template/taint/gpu": "true:NoSchedule",
            "k8s.io/cluster-autoscaler/node-template/resources/ephemeral-storage": "100G",
            "k8s.io/cluster-autoscaler/node-template/autoscaling-options/scaledownunneededtime": "5m0s",
            "Team": "a b",
        },
    )
    assert reading.policy == Policy(pool="old", unneeded_seconds=300)
    assert reading.template == NodeTemplate(
        labels={"example.com/tier": "web"}, taints=(Taint("gpu", "true"),), allocatable={"ephemeral-storage": 10**11}
    )


@pytest.mark.parametrize(
    ("key", "value", "vital"),
    [
        (RESOURCE_PREFIX + "memory", "8GB", False),
        (OPTION_PREFIX + "scaledownutilizationthreshold", "50", False),
        (OPTION_PREFIX + "scaledownunneeded", "5m", False),
        ("tidepool.io/retry", "never", False),
        ("tidepool.io/max-size", "-1", True),
        ("tidepool.io/autoscaling", "flase", True),
        (TAINT_PREFIX + "gpu", "true:NoSchedul", True),
    ],
)
def test_a_malformed_tag_is_skipped_and_stops_the_group_only_if_it_was_a_restraint(key, value, vital):
    reading = read_tags("group", {key: value, LABEL_PREFIX + "sound": "yes"})
    (warning,) = reading.warnings
    assert key in warning
    assert (reading.policy, reading.template.labels) == (Policy(pool="group"), {"sound": "yes"})
    assert reading.unusable == (warning if vital else "")


def test_a_predicted_node_has_the_labels_that_aws_and_the_ebs_driver_add():
    assert predict(zone="us-west-2-lax-1a").labels.items() >= {
        ("topology.kubernetes.io/region", "us-west-2"),
        ("topology.ebs.csi.aws.com/zone", "us-west-2-lax-1a"),
        ("failure-domain.beta.kubernetes.io/zone", "us-west-2-lax-1a"),
        ("node.kubernetes.io/instance-type", "m7g.large"),
        ("kubernetes.io/arch", "arm64"),
    }


def test_tags_outrank_what_the_type_implies():
    template = predict({RESOURCE_PREFIX + "pods": "110", LABEL_PREFIX + "kubernetes.io/os": "windows"})
    assert (template.allocatable["pods"], template.allocatable["cpu"]) == (110, 1930)
    assert template.labels["beta.kubernetes.io/os"] == "windows"
