import pytest
from hypothesis import given
from hypothesis import strategies as st

from reconciler.model import names
from reconciler.model.manifests import KINDS, read
from reconciler.model.nodes import Cause, Node, Phase, Removal, Taint
from reconciler.model.objects import AttachLimits, Claim, StorageClass, Volume
from reconciler.model.selectors import NOTHING, Requirement

PRIORITIES = {"name": "cluster-autoscaler-priority-expander"}
IN_ZONE_A = (Requirement(names.ZONE, "In", ("a",)),)


def value(kind, metadata=None, warn=pytest.fail, **body):
    return read({"kind": kind, "metadata": {"name": "x"} | (metadata or {})} | body, warn)


def test_a_node_is_read_whole():
    removal = '{"cause": "underused", "phase": "draining", "since": 5}'
    metadata = {"resourceVersion": "7", "labels": {"a": "b"}, "annotations": {"tidepool.io/removal": removal}}
    spec = {"providerID": "aws:///us-east-1a/i-0abc", "unschedulable": True, "taints": [{"key": "gpu"}]}
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "1970-01-01T00:02:00Z"}
    status = {"allocatable": {"cpu": "1930m", "memory": "1Ki"}, "capacity": {"cpu": 2}, "conditions": [ready]}
    assert value("Node", metadata, spec=spec, status=status) == Node(
        name="x",
        version=7,
        instance_id="i-0abc",
        labels={"a": "b"},
        taints=(Taint("gpu"),),
        allocatable={"cpu": 1930, "memory": 1024},
        ready_changed_at=120,
        cordoned=True,
        removal=Removal(cause=Cause.UNDERUSED, phase=Phase.DRAINING, since=5),
    )


@pytest.mark.parametrize("provider_id", ["", "aws:///us-east-1a/0f3/fargate-ip-10-0-0-1", "kind://docker/i-1"])
def test_only_an_ec2_node_has_an_instance_id(provider_id):
    assert value("Node", spec={"providerID": provider_id}).instance_id == ""


@pytest.mark.parametrize(
    "name", ["cluster-autoscaler.kubernetes.io/scale-down-disabled", "karpenter.sh/do-not-disrupt"]
)
@pytest.mark.parametrize(("text", "protected", "warned"), [("true", True, 0), ("false", False, 0), ("yes", True, 1)])
def test_a_node_is_protected_unless_its_annotation_says_false(name, text, protected, warned):
    warnings = []
    assert value("Node", {"annotations": {name: text}}, warnings.append).protected == protected
    assert len(warnings) == warned


@pytest.mark.parametrize(
    ("metadata", "cpu", "cause"),
    [({"annotations": {"tidepool.io/removal": "soon"}}, 2, "tidepool.io/removal"), ({}, "two", "'two'")],
)
def test_a_malformed_node_keeps_its_instance_id(metadata, cpu, cause):
    warnings = []
    node = value(
        "Node", metadata, warnings.append, spec={"providerID": "aws:///a/i-1"}, status={"capacity": {"cpu": cpu}}
    )
    assert node.instance_id == "i-1"
    assert cause in node.malformed
    assert cause in warnings[0]


@pytest.mark.parametrize("host_network", [False, True])
def test_a_daemon_set_has_the_tolerations_that_its_controller_adds(host_network):
    shape = value("DaemonSet", spec={"template": {"spec": {"hostNetwork": host_network}}}).shape

    def tolerates(key):
        return any(toleration.tolerates(Taint(key)) for toleration in shape.tolerations)

    assert shape.daemon
    assert tolerates(names.CORDON_TAINT)
    assert tolerates("node.kubernetes.io/network-unavailable") == host_network
    assert not tolerates("gpu")


@pytest.mark.parametrize(("observed", "allowed"), [(2, 3), (1, 0)])
def test_a_budget_allows_nothing_while_its_status_lags(observed, allowed):
    status = {"observedGeneration": observed, "disruptionsAllowed": 3}
    assert value("PodDisruptionBudget", {"generation": 2}, status=status).disruptions_allowed == allowed


@pytest.mark.parametrize(
    ("policy", "healthy", "desired", "goes"),
    [(None, 2, 2, True), (None, 1, 2, False), (None, 0, 0, False), ("AlwaysAllow", 0, 2, True)],
)
def test_a_budget_lets_unready_pods_go_by_its_policy(policy, healthy, desired, goes):
    spec, status = {"unhealthyPodEvictionPolicy": policy}, {"currentHealthy": healthy, "desiredHealthy": desired}
    assert value("PodDisruptionBudget", spec=spec, status=status).lets_unready_go == goes


@pytest.mark.parametrize(("selector", "expected"), [(None, NOTHING), ({}, ())])
def test_a_null_budget_selector_matches_nothing_and_an_empty_one_everything(selector, expected):
    assert value("PodDisruptionBudget", spec={"selector": selector}).selector == expected


def test_a_malformed_budget_blocks_its_namespace():
    spec = {"selector": {"matchExpressions": [{"key": "a", "operator": "Like"}]}}
    budget = value("PodDisruptionBudget", {"namespace": "shop"}, [].append, spec=spec, status={"disruptionsAllowed": 9})
    assert (budget.namespace, budget.selector, budget.disruptions_allowed) == ("shop", (), 0)


def test_a_claim_is_read_whole():
    metadata = {"annotations": {"volume.kubernetes.io/selected-node": "a"}}
    spec = {"volumeName": "pv", "storageClassName": "gp3", "accessModes": ["ReadWriteOncePod"]}
    assert value("PersistentVolumeClaim", metadata, spec=spec) == Claim(
        key="default/x", volume="pv", storage_class="gp3", selected_node="a", single_pod=True
    )


def test_a_volume_is_pinned_by_its_node_affinity():
    term = {"matchExpressions": [{"key": names.ZONE, "operator": "In", "values": ["a"]}]}
    spec = {"csi": {"driver": "efs"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}}}
    assert value("PersistentVolume", spec=spec) == Volume(key="x", driver="efs", node_terms=(IN_ZONE_A,))


def test_an_in_tree_volume_has_the_ebs_driver_and_zone_labels():
    metadata = {"labels": {"failure-domain.beta.kubernetes.io/zone": "a__b"}}
    assert value("PersistentVolume", metadata, spec={"awsElasticBlockStore": {}}) == Volume(
        key="x", driver=names.EBS_DRIVER, zone_labels=(Requirement(names.ZONE, "In", ("a", "b")),)
    )


def test_a_storage_class_is_read_whole():
    assert value("StorageClass", provisioner="kubernetes.io/no-provisioner") == StorageClass(key="x")
    assert value(
        "StorageClass",
        provisioner="kubernetes.io/aws-ebs",
        volumeBindingMode="WaitForFirstConsumer",
        allowedTopologies=[{"matchLabelExpressions": [{"key": names.ZONE, "values": ["a"]}]}],
    ) == StorageClass(key="x", driver=names.EBS_DRIVER, waits_for_consumer=True, node_terms=(IN_ZONE_A,))


def test_only_drivers_with_a_count_have_attach_limits():
    drivers = [{"name": "ebs", "allocatable": {"count": 25}}, {"name": "efs"}]
    assert value("CSINode", spec={"drivers": drivers}) == AttachLimits(key="x", volumes_by_driver={"ebs": 25})


def test_a_namespace_is_labelled_with_its_name():
    assert value("Namespace", {"labels": {"a": "b"}}).labels == {"a": "b", "kubernetes.io/metadata.name": "x"}


def test_priorities_map_numbers_to_patterns():
    text = "\ufeff10:\r\n  - .*spot.*\r\n'50': [a, b]\r\n"
    assert value("ConfigMap", PRIORITIES, data={"priorities": text}).patterns == {10: (".*spot.*",), 50: ("a", "b")}


@pytest.mark.parametrize("text", [None, "", "10: [", "high: [a]", "10: a", "10: ['(']", "10:\n- *spot*"])
def test_malformed_priorities_have_no_patterns(text):
    warnings = []
    assert value("ConfigMap", PRIORITIES, warnings.append, data={"priorities": text}).patterns == {}
    [warning] = warnings
    assert "\n" not in warning


def test_other_kinds_and_other_config_maps_are_not_read():
    assert value("Service") is None
    assert value("ConfigMap") is None


FIELDS = st.sampled_from(
    ["containers", "resources", "requests", "cpu", "nodeName", "template", "spec", "selector", "taints", "drivers"]
)
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 2**70) | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from(KINDS), JUNK, JUNK, JUNK)
def test_no_object_is_too_malformed_to_read(kind, labels, spec, status):
    result = value(kind.name, {"labels": labels}, [].append, spec=spec, status=status)
    assert isinstance(result, kind.value) or (
        result is None and kind.name not in ("Pod", "Node", "PodDisruptionBudget")
    )
