"""Our filters against the real kube-scheduler's, on every (pod, node) pair of some random clusters."""

import os
from dataclasses import dataclass

import pytest
import yaml

from reconciler.core.layout import Layout
from reconciler.core.state import ClusterState
from reconciler.model import manifests
from reconciler.model.changes import Changed
from tests.differential import clusters
from tests.differential.features import FEATURES
from tests.differential.judge import Judge, Verdict
from tests.support.kubelets import CSI_NODES

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("differential")]
SEEDS = range(int(os.environ.get("DIFFERENTIAL_CLUSTERS", "6")))
COLLECTIONS = (
    *(f"/api/v1/{kind}" for kind in ("namespaces", "nodes", "pods", "persistentvolumes", "persistentvolumeclaims")),
    clusters.STORAGE_CLASSES,
    CSI_NODES,
)


@dataclass(frozen=True)
class Comparison:
    pod: dict
    features: list
    ours: frozenset[str]
    theirs: Verdict

    def __str__(self):
        fitting = self.theirs.fitting_nodes
        return (
            f"{self.pod['metadata']['name']} ({', '.join(feature.__name__ for feature in self.features)}): "
            f"only we allow {sorted(self.ours - fitting)}, only the scheduler {sorted(fitting - self.ours)}"
        )


def compare(api, judge, seed):
    with clusters.RandomCluster(api, seed) as cluster:
        verdicts = judge.verdicts(cluster.probes.keys())
        objects = {item["metadata"]["uid"]: item for path in COLLECTIONS for item in api.items(path)}
    state = ClusterState()
    for value in filter(None, map(manifests.read, objects.values())):
        state.apply(Changed(type(value), updated=[value]))
    layout = Layout(state)
    ours = {pod.uid: frozenset(layout.fitting_nodes(pod.shape)) for pod in state.pending.values()}
    return [Comparison(objects[uid], features, ours[uid], verdicts[uid]) for uid, features in cluster.probes.items()]


@pytest.fixture(scope="module")
def comparisons(shared_control_plane):
    clusters.prepare(shared_control_plane)
    with Judge(shared_control_plane) as judge:
        return [comparison for seed in SEEDS for comparison in compare(shared_control_plane, judge, seed)]


def test_every_verdict_is_the_schedulers(comparisons):
    wrong = [one for one in comparisons if one.ours != one.theirs.fitting_nodes]
    wrong.sort(key=lambda one: len(one.features))
    if wrong:
        simplest = yaml.safe_dump({"why": wrong[0].theirs.explanation, "spec": wrong[0].pod["spec"]})
        pytest.fail("\n".join([*map(str, wrong), "The first:", simplest]), pytrace=False)
    assert len(comparisons) * clusters.NODES >= 2000


def test_each_feature_by_itself_both_passed_a_node_and_failed_one(comparisons):
    def verdicts(feature):
        return [one.theirs for one in comparisons if one.features == [feature]]

    never_passed = [f.__name__ for f in FEATURES if not any(verdict.fitting_nodes for verdict in verdicts(f))]
    never_failed = [f.__name__ for f, words in FEATURES.items() if not any(words in v.explanation for v in verdicts(f))]
    assert (never_passed, never_failed) == ([], [])
