import pytest

from reconciler.core.audit.groups import judge_groups
from reconciler.core.audit.rights import judge_actions, judge_rights, rights_wanted
from reconciler.core.audit.workloads import judge_workloads
from reconciler.core.fleet import survey
from reconciler.core.memory import Memory
from reconciler.core.situation import Situation
from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed
from reconciler.model.groups import Instance
from reconciler.model.manifests import read
from reconciler.model.nodes import Node, Taint
from reconciler.model.options import Options
from reconciler.model.settings import Settings
from tests.support.reports import NOW, group
from tests.support.simulated import bare_pod

MEMBER = Instance(id="i-1", instance_type="m5.large", protected=True)


def state_of(*values):
    state = ClusterState()
    for value in values:
        state.apply(Changed(type(value), [value]))
    return state


def findings(*values):
    state, memory = state_of(*values), Memory()
    fleet = survey(state, memory.lasting, Settings(), NOW)
    return list(judge_groups(Situation(state, fleet, memory, Settings(), NOW)))


GROUPS = {
    "a sound group": ({"instances": (MEMBER,)}, []),
    "two zones": ({"zones": ("a", "b")}, ["spans-zones"]),
    "types of one shape": ({"instance_types": ("m5.large", "m6i.large")}, []),
    "types that differ in memory": ({"instance_types": ("m5.large", "r5.large")}, ["mixed-shapes"]),
    "types that differ in architecture": ({"instance_types": ("m6i.large", "m6g.large")}, ["mixed-shapes"]),
    "an unprotected instance": ({"instances": (Instance(id="i-1", instance_type=""),)}, ["unprotected-instances"]),
    "a suspended group": ({"unusable": "its Launch process is suspended"}, ["unusable-group"]),
}


@pytest.mark.parametrize(("traits", "checks"), GROUPS.values(), ids=list(GROUPS))
def test_groups_are_judged(traits, checks):
    assert [finding.check for finding in findings(group("web", **traits))] == checks


def test_a_group_that_can_empty_needs_tags_for_its_taints_and_for_the_labels_that_pods_select():
    node = Node(name="n1", instance_id="i-1", labels={"team": "ml", "unused": "x"}, taints=(Taint("gpu", "yes"),))
    pod = read(bare_pod("train", nodeSelector={"team": "ml"}))
    (finding,) = findings(group("web", instances=(MEMBER,)), node, pod)
    prefix = "k8s.io/cluster-autoscaler/node-template"
    assert finding.fix == f"Tag it {prefix}/label/team=ml and {prefix}/taint/gpu=yes:NoSchedule"
    assert findings(group("web", instances=(MEMBER,), min_size=1), node, pod) == []


def test_an_instance_in_no_group_is_pointed_out_unless_karpenter_owns_it():
    owned = Node(name="n2", instance_id="i-2", labels={"karpenter.sh/nodepool": "default"})
    assert [finding.subject for finding in findings(Node(name="n1", instance_id="i-1"), owned)] == ["n1"]


RESOURCES = {
    "nothing": ({}, ["container main requests no cpu or memory"]),
    "limits alone, which become requests": ({"limits": {"cpu": "1", "memory": "1Gi"}}, []),
    "four times": ({"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"cpu": "10", "memory": "4Gi"}}, []),
    "five times": (
        {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "5Gi"}},
        ["container main requests 1Gi of memory and may use 5Gi"],
    ),
}


@pytest.mark.parametrize(("resources", "problems"), RESOURCES.values(), ids=list(RESOURCES))
def test_a_workload_is_judged_once_however_many_pods_it_has(resources, problems):
    owners = [{"kind": "StatefulSet", "name": "db", "uid": "1", "controller": True}]
    spec = {"containers": [{"name": "main", "resources": resources}]}
    pods = [{"kind": "Pod", "metadata": {"name": f"db-{n}", "ownerReferences": owners}, "spec": spec} for n in "01"]
    state = state_of(*map(read, pods))
    assert [(f.subject, f.problem) for f in judge_workloads(state)] == [("StatefulSet default/db", p) for p in problems]
    assert list(judge_workloads(state, "another")) == []


def test_only_a_missing_permission_that_stops_scaling_is_an_error():
    denied = [right for right in rights_wanted(Options()) if right.resource in ("pods/eviction", "deployments")]
    actions = ["autoscaling:SetDesiredCapacity", "pricing:GetProducts"]
    found = [*judge_rights("kube-system/ca", denied, Options()), *judge_actions("arn:aws:iam::1:role/ca", actions)]
    assert [(finding.severity, finding.problem.partition("without ")[2]) for finding in found] == [
        ("error", "pods/eviction (create)"),
        ("advice", "deployments.apps (list, watch)"),
        ("error", "autoscaling:SetDesiredCapacity"),
        ("advice", "pricing:GetProducts"),
    ]
