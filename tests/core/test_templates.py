"""A real node's word beats the launch template's."""

from msgspec.structs import replace

from reconciler.model.changes import Changed
from reconciler.model.groups import Group, Instance
from reconciler.model.names import HOSTNAME, MEMORY, ZONE
from reconciler.model.nodes import Node, Taint
from reconciler.model.pods import Pod
from tests.support.planned import Planned
from tests.support.simulated import bare_pod

GIB = 2**30


def with_a_full_node(*, labels=None, taints=(), memory_gib=7, **options):
    """The first group is adopted, and has one node."""
    cluster = Planned(**options)
    group = next(iter(cluster.state.all(Group).values()))
    instance = Instance(id="i-1", instance_type="m6i.large")
    cluster.put(replace(group, desired=1, instances=(instance,), policy=replace(group.policy, declared=False)))
    labels = {**group.template.labels, HOSTNAME: "one", **(labels or {})}
    allocatable = {**group.template.allocatable, MEMORY: int(memory_gib * GIB)}
    cluster.put(Node(name="one", instance_id="i-1", labels=labels, taints=taints, allocatable=allocatable))
    cluster.apply(bare_pod("filler", cpu="1900m", nodeName="one"))
    cluster.step()
    return cluster


def buys_for(cluster, **pod):
    before = cluster.nodes_asked_for()
    cluster.apply(bare_pod("wanted", **pod))
    return cluster.nodes_asked_for() > before


def test_memory_that_a_real_node_showed_is_counted_on():
    assert not buys_for(Planned(), memory="7300Mi")
    assert buys_for(with_a_full_node(memory_gib=7.2), memory="7300Mi")


def test_memory_that_a_real_node_lacked_is_not():
    assert buys_for(Planned(), memory="6Gi")
    assert not buys_for(with_a_full_node(memory_gib=5), memory="6Gi")


def test_a_label_that_no_tag_declares_is_learnt_and_outlives_the_node():
    cluster = with_a_full_node(labels={"disk": "fast"})
    group = next(iter(cluster.state.all(Group).values()))
    cluster.put(replace(group, desired=0, instances=()))
    cluster.now += 60
    assert buys_for(cluster, nodeSelector={"disk": "fast"})


def test_a_new_template_version_forgets_what_was_learnt():
    cluster = with_a_full_node(labels={"disk": "fast"})
    group = next(iter(cluster.state.all(Group).values()))
    cluster.put(replace(group, template_version="next", instances=(replace(group.instances[0], outdated=True),)))
    assert not buys_for(cluster, nodeSelector={"disk": "fast"})


def test_a_taint_that_the_node_came_with_is_learnt():
    assert not buys_for(with_a_full_node(taints=(Taint("dedicated"),)))


def test_a_taint_that_was_added_later_is_not():
    cluster = with_a_full_node()
    cluster.put(replace(cluster.state.all(Node)["one"], taints=(Taint("maintenance"),)))
    cluster.now += 60
    assert buys_for(cluster)


def test_a_status_taint_is_not():
    assert buys_for(with_a_full_node(taints=(Taint("busy"),), status_taints=("busy",)))


def with_a_fresh_node(without_label):
    cluster = with_a_full_node()
    node = cluster.state.all(Node)["one"]
    labels = {key: value for key, value in node.labels.items() if key != without_label}
    cluster.put(replace(node, labels=labels, ready_changed_at=cluster.now))
    cluster.state.apply(Changed(Pod, removed=["default/filler"]))
    return cluster


def test_a_label_that_is_late_buys_no_second_node_and_neither_does_one_that_never_comes():
    cluster = with_a_fresh_node(without_label=ZONE)
    assert not buys_for(cluster, nodeSelector={ZONE: "us-east-1a"})
    assert not cluster.plan.unplaced
    cluster.now += 600
    assert cluster.nodes_asked_for() == 1
    assert cluster.plan.unplaced
