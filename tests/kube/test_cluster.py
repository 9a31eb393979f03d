import secrets

import pytest

from reconciler.control.ports import Denied, Event, Eviction, PortError, Refused, Throttled
from reconciler.kube.api import connect
from reconciler.kube.cluster import KubeCluster
from reconciler.kube.marks import EXCLUSION_LABEL
from reconciler.model import names, rbac
from reconciler.model.manifests import read
from reconciler.model.nodes import Cause, Phase, Removal
from tests.support import stock_permissions

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("kube-cluster")]

NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
STATUS = "/api/v1/namespaces/kube-system/configmaps/cluster-autoscaler-status"
ROLES = {
    "stock": (stock_permissions.CLUSTER_RULES, stock_permissions.NAMESPACE_RULES),
    "least": (rbac.CLUSTER_RULES, rbac.namespace_rules()),
}
MAKING_ROOM, DRAINING, TERMINATING = (Removal(cause=Cause.UNDERUSED, phase=phase, since=1.8e9 + 0.1) for phase in Phase)


@pytest.fixture(scope="module")
def plane(shared_control_plane):
    return shared_control_plane


def cluster_as(plane, name, *rules):
    return KubeCluster(connect(str(plane.kubeconfig_for(name, *rules))), "kube-system", "cluster-autoscaler-status")


@pytest.fixture(scope="module", params=list(ROLES))
def cluster(plane, request):
    return cluster_as(plane, request.param, *ROLES[request.param])


def add_node(plane, labels=None, **spec):
    metadata = {"generateName": "node-", "labels": {"zone": "a"} | (labels or {}), "annotations": {"note": "kept"}}
    return read(plane.post(NODES, {"metadata": metadata, "spec": spec}))


def add_pod(plane, node_name="", name=""):
    name = name or f"pod-{secrets.token_hex(4)}"
    spec = {"nodeName": node_name, "containers": [{"name": "main", "image": "main"}]}
    made = plane.post(PODS, {"metadata": {"name": name, "labels": {"app": name}}, "spec": spec})
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    return read(plane.patch(f"{PODS}/{name}/status", {"status": running}) if node_name else made)


def add_budget(plane, pod, **status):
    spec = {"minAvailable": 1, "selector": {"matchLabels": pod.shape.labels}}
    name = plane.post(BUDGETS, {"metadata": {"generateName": "budget-"}, "spec": spec})["metadata"]["name"]
    plane.patch(f"{BUDGETS}/{name}/status", {"status": {"observedGeneration": 1} | status})


def settings_of(plane, node):
    manifest = plane.get(f"{NODES}/{node.name}")
    return manifest["spec"], manifest["metadata"]["labels"], manifest["metadata"]["annotations"]


def test_a_node_is_closed_only_from_draining_on_and_is_released_as_it_was(plane, cluster):
    node = add_node(plane, taints=[{"key": "gpu", "effect": "NoSchedule"}], podCIDR="127.1.0.0/24")
    before = settings_of(plane, node)
    node = cluster.mark(node, MAKING_ROOM, cordon=True)
    assert (node.removal, node.cordoned, len(node.taints)) == (MAKING_ROOM, False, 1)
    for removal in (DRAINING, TERMINATING):
        node = cluster.mark(node, removal, cordon=True)
        assert (node.removal, node.cordoned, EXCLUSION_LABEL in node.labels) == (removal, True, True)
        assert [taint.key for taint in node.taints] == ["gpu", names.REMOVAL_TAINT]
    assert cluster.mark(node, None, cordon=True) == read(plane.get(f"{NODES}/{node.name}"))
    assert settings_of(plane, node) == before


def test_a_node_is_cordoned_only_if_asked(plane, cluster):
    assert not cluster.mark(add_node(plane), DRAINING, cordon=False).cordoned


def test_somebody_elses_cordon_and_exclusion_are_never_undone(plane, cluster):
    node = add_node(plane, {EXCLUSION_LABEL: ""}, unschedulable=True)
    before = settings_of(plane, node)
    cluster.mark(cluster.mark(node, DRAINING, cordon=True), None, cordon=True)
    assert settings_of(plane, node) == before


def test_a_cordon_set_again_by_somebody_else_during_a_drain_is_theirs(plane, cluster):
    node = cluster.mark(add_node(plane), DRAINING, cordon=True)
    for cordoned in (None, True):
        plane.patch(f"{NODES}/{node.name}", {"spec": {"unschedulable": cordoned}})
    assert cluster.mark(node, None, cordon=True).cordoned


def test_releasing_a_node_lifts_cluster_autoscalers_taints(plane, cluster):
    taints = [{"key": names.REMOVAL_TAINT, "effect": "NoSchedule"}]
    node = add_node(plane, taints=[*taints, {"key": names.CANDIDATE_TAINT, "effect": "PreferNoSchedule"}])
    assert cluster.mark(node, None, cordon=True).taints == ()


@pytest.mark.parametrize(
    "annotations",
    [
        {"cluster-autoscaler.kubernetes.io/scale-down-disabled": "true"},
        {"tidepool.io/removal": '{"cause": "dead", "phase": "terminating", "since": 1}'},
        {"tidepool.io/removal": "malformed"},
    ],
)
def test_a_mark_is_refused_when_the_node_has_changed_or_gone(plane, cluster, annotations):
    node = add_node(plane)
    plane.patch(f"{NODES}/{node.name}", {"metadata": {"annotations": annotations}})
    before = settings_of(plane, node)
    with pytest.raises(Refused, match=node.name):
        cluster.mark(node, DRAINING, cordon=True)
    assert settings_of(plane, node) == before
    plane.delete(f"{NODES}/{node.name}")
    with pytest.raises(Refused, match="not found"):
        cluster.mark(node, DRAINING, cordon=True)


def test_the_pods_on_a_node_are_its_unfinished_ones(plane, cluster):
    node_name = add_node(plane).name
    running, finished, _ = add_pod(plane, node_name), add_pod(plane, node_name), add_pod(plane, "elsewhere")
    plane.patch(f"{PODS}/{finished.name}/status", {"status": {"phase": "Failed"}})
    assert cluster.pods_on(node_name) == [running]


def test_an_eviction_starts_with_the_grace_given(plane, cluster):
    pod = add_pod(plane, "a")
    assert cluster.evict(pod, 7) == Eviction.STARTED
    assert plane.get(f"{PODS}/{pod.name}")["metadata"]["deletionGracePeriodSeconds"] == 7


def test_a_pod_that_is_gone_does_not_cost_its_namesake(plane, cluster):
    pod = add_pod(plane, "a")
    plane.delete(f"{PODS}/{pod.name}")
    assert cluster.evict(pod, 30) == Eviction.GONE
    add_pod(plane, "a", pod.name)
    assert cluster.evict(pod, 30) == Eviction.GONE
    assert "deletionTimestamp" not in plane.get(f"{PODS}/{pod.name}")["metadata"]


UNCONFIRMED = {f"pod-{number}": "2027-01-01T00:00:00Z" for number in range(2001)}


@pytest.mark.parametrize(
    "status",
    [{}, {"observedGeneration": 0, "disruptionsAllowed": 1}, {"disruptionsAllowed": 1, "disruptedPods": UNCONFIRMED}],
    ids=["spent", "stale", "too many unconfirmed"],
)
def test_a_budget_blocks_an_eviction(plane, cluster, status):
    pod = add_pod(plane, "a")
    add_budget(plane, pod, **status)
    assert cluster.evict(pod, 30) == Eviction.BLOCKED


def test_a_pod_under_two_budgets_is_refused_for_good(plane, cluster):
    pod = add_pod(plane, "a")
    for _ in range(2):
        add_budget(plane, pod, disruptionsAllowed=1)
    with pytest.raises(Refused, match="more than one PodDisruptionBudget"):
        cluster.evict(pod, 30)


@pytest.mark.parametrize(("status", "error"), [(429, Throttled), (500, PortError)])
def test_a_busy_server_is_not_taken_for_a_budget(server, scripted_api, meanwhile, status, error):
    pod = read({"kind": "Pod", "metadata": {"name": "web"}})
    call = meanwhile(KubeCluster(scripted_api, "kube-system", "status").evict, pod, 30)
    server.next().answer(b"Busy", status)
    assert isinstance(call.exception(), error)
    assert isinstance(call.exception(), Refused) == (status == 429)


def test_a_missing_permission_is_named(plane):
    with pytest.raises(Denied, match='create resource "pods/eviction"'):
        cluster_as(plane, "nobody").evict(add_pod(plane, "a"), 30)


def test_a_pod_is_nominated_moved_and_withdrawn(plane, cluster):
    pod = add_pod(plane)
    for node_name in ("a", "b", ""):
        cluster.nominate(pod, node_name)
        pod = read(plane.get(f"{PODS}/{pod.name}"))
        assert pod.nominated_node == node_name


@pytest.mark.parametrize("change", ["preempting", "bound", "replaced", "gone"])
def test_a_pod_that_has_moved_on_is_not_nominated(plane, cluster, change):
    pod = add_pod(plane)
    path = f"{PODS}/{pod.name}"
    if change == "preempting":
        plane.patch(f"{path}/status", {"status": {"nominatedNodeName": "theirs"}})
    elif change == "bound":
        plane.post(f"{path}/binding", {"metadata": {"name": pod.name}, "target": {"name": "theirs"}})
    else:
        plane.delete(path)
    if change == "replaced":
        add_pod(plane, name=pod.name)
    with pytest.raises(Refused, match=r"has been bound|not found"):
        cluster.nominate(pod, "ours")


def test_events_name_their_subject(plane, cluster):
    pod, node = add_pod(plane), add_node(plane)
    for subject in (pod, node, None):
        cluster.record(Event(subject=subject, reason=pod.name, message="Something happened", type="Warning"))
    events = plane.items(f"/api/v1/events?fieldSelector=reason={pod.name},type=Warning")
    assert {(event["involvedObject"]["kind"], event["involvedObject"]["name"]) for event in events} == {
        ("Pod", pod.name),
        ("Node", node.name),
        ("ConfigMap", "cluster-autoscaler-status"),
    }


def test_the_status_carries_the_memory_to_the_next_leader(plane, cluster):
    assert cluster.recall() == ""
    cluster.publish("first", "one")
    plane.patch(STATUS, {"metadata": {"labels": {"team": "a"}}})
    cluster.publish("second", "two")
    written = plane.get(STATUS)
    assert (written["data"]["status"], written["metadata"]["labels"], cluster.recall()) == (
        "second",
        {"team": "a"},
        "two",
    )
    assert "cluster-autoscaler.kubernetes.io/last-updated" in written["metadata"]["annotations"]
    cluster.publish(None, "three")
    assert plane.get(STATUS)["data"] == {"memory": "three"}
    plane.delete(STATUS)
