"""Buying for replicas that do not exist yet. Each replica here fills a node."""

import pytest

from reconciler.core.replicas import STALL_SECONDS
from reconciler.model.changes import Changed
from reconciler.model.groups import Group
from reconciler.model.workloads import Quota
from tests.support.planned import NOW, Planned, timestamp
from tests.support.simulated import manifest, template

FAILING = {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}
GATE = {"schedulingGates": [{"name": "wait"}]}


def workload(kind, name="web", *, owner=None, status=None, pod=None, **spec):
    references = [{"kind": "Deployment", "name": owner, "uid": f"Deployment/{owner}", "controller": True}]
    found = manifest(kind, name, spec={"template": template(name, **{"cpu": "1500m"} | (pod or {}))} | spec)
    found["metadata"] |= {"uid": f"{kind}/{name}", "ownerReferences": references if owner else []}
    return found | {"status": status or {}}


def sibling(kind, name="web", *, number=0, age_seconds=0, **pod):
    parts = template(name, **{"cpu": "1500m"} | pod)
    owner = {"kind": kind, "name": name, "uid": f"{kind}/{name}", "controller": True}
    made = {"name": f"{name}-{number}", "ownerReferences": [owner], "creationTimestamp": timestamp(NOW - age_seconds)}
    return parts | {"kind": "Pod", "metadata": parts["metadata"] | made}


def quota(used=None, **hard):
    return manifest("ResourceQuota", "cap", spec={"hard": hard}, status={"used": used or {}})


def replica_set(**fields):
    return workload("ReplicaSet", **{"replicas": 10} | fields)


def begun(kind="ReplicaSet", **fields):
    return workload(kind, **{"replicas": 10} | fields), sibling(kind)


CASES = {
    "a template alone is good for one node": ([workload("Deployment", replicas=10)], 1),
    "each template is good for one": ([workload("Deployment", name, replicas=10) for name in "abc"], 3),
    "a Deployment and its ReplicaSet are one template": (
        [workload("Deployment", replicas=10), replica_set(owner="web")],
        1,
    ),
    "a real sibling vouches for the rest": (begun(), 10),
    "a Deployment is ahead of its ReplicaSet": ([workload("Deployment", replicas=12), *begun(owner="web")], 12),
    "an old sibling does not vouch": ([replica_set(), sibling("ReplicaSet", age_seconds=600)], 2),
    "the sibling shows what admission does": ([replica_set(), sibling("ReplicaSet", cpu="900m")], 5),
    "a gate that admission adds": ([replica_set(), sibling("ReplicaSet", **GATE)], 0),
    "a gate in the template": ([replica_set(pod=GATE)], 0),
    "a priority class, which may be expendable": ([replica_set(pod={"priorityClassName": "spare"})], 0),
    "failed admission": (begun(status=FAILING), 1),
    "failed admission, under a Deployment": (
        [workload("Deployment", replicas=12), *begun(owner="web", status=FAILING)],
        1,
    ),
    "a paused Deployment": ([workload("Deployment", replicas=10, paused=True)], 0),
    "a rollout's surge, and no more": (
        [
            workload("Deployment", replicas=4),
            *begun(name="web", owner="web", replicas=2),
            replica_set(name="old", owner="web", replicas=3),
            *(sibling("ReplicaSet", "old", number=n) for n in range(3)),
        ],
        5,
    ),
    "a quota on pods": ([*begun(), quota(pods="3")], 3),
    "a quota on requests": ([*begun(), quota(cpu="6100m")], 4),
    "a quota that others have used": ([*begun(), quota({"pods": "7"}, pods="9")], 3),
    "a quota on limits that the template does not state": ([*begun(), quota(**{"limits.cpu": "100"})], 1),
    "a ReplicationController": (begun("ReplicationController"), 10),
    "an ordered StatefulSet": (begun("StatefulSet"), 1),
    "a parallel StatefulSet": (begun("StatefulSet", podManagementPolicy="Parallel"), 10),
    "a Job's parallelism": (begun("Job", parallelism=6), 6),
    "a Job near its end": (begun("Job", parallelism=6, completions=10, status={"succeeded": 8}), 2),
    "a Job that is backing off": (begun("Job", parallelism=6, status={"failed": 1}), 1),
    "a suspended Job": ([workload("Job", parallelism=6, suspend=True)], 0),
}


@pytest.mark.parametrize(("manifests", "nodes"), CASES.values(), ids=list(CASES))
def test_nodes_bought(manifests, nodes):
    assert Planned(*manifests).nodes_asked_for() == nodes


def test_nothing_is_bought_ahead_when_quotas_cannot_be_read():
    cluster = Planned(*begun())
    cluster.state.apply(Changed(Quota, complete=True, unreadable=True))
    assert cluster.nodes_asked_for() == 1


def test_real_pods_do_not_wait_for_an_unproven_template_that_would_share_their_nodes():
    real = [sibling("ReplicaSet", "small", number=n, cpu="400m") for n in range(12)]
    cluster = Planned(workload("Deployment", replicas=12), *real)
    assert 3 <= cluster.nodes_asked_for() <= 4
    assert not cluster.plan.unplaced


def test_a_controller_that_has_stalled_is_no_longer_bought_for():
    cluster = Planned(*begun())
    cluster.step()
    cluster.now += STALL_SECONDS
    assert cluster.nodes_asked_for() == 1


def test_a_returning_stateful_pod_is_bought_for_in_the_zone_of_its_old_volume():
    def claim(number, volume=""):
        bound = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}} if volume else {}
        found = manifest("PersistentVolumeClaim", f"data-web-{number}", spec={"storageClassName": "gp3"})
        found["metadata"] |= bound
        found["spec"]["volumeName"] = volume
        return found

    in_c = {"matchExpressions": [{"key": "topology.kubernetes.io/zone", "operator": "In", "values": ["us-east-1c"]}]}
    cluster = Planned(
        manifest("StorageClass", "gp3", provisioner="ebs.csi.aws.com", volumeBindingMode="WaitForFirstConsumer"),
        manifest("PersistentVolume", "old", spec={"nodeAffinity": {"required": {"nodeSelectorTerms": [in_c]}}}),
        claim(0),
        claim(1, "old"),
        workload(
            "StatefulSet",
            replicas=2,
            podManagementPolicy="Parallel",
            volumeClaimTemplates=[{"metadata": {"name": "data"}}],
        ),
        sibling("StatefulSet", volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data-web-0"}}]),
        zones=("us-east-1a", "us-east-1b", "us-east-1c"),
    )
    assert cluster.nodes_asked_for() == 2
    assert "us-east-1c" in [group.zones[0] for group in cluster.state.all(Group).values() if group.desired]
