import yaml

from reconciler.control.status import StatusWriter
from tests.support.reports import NO_CAPACITY, group, run, standing

NINE = "2027-01-02T09:00:00Z"
TIMES = {"lastProbeTime": NINE, "lastTransitionTime": NINE}
TEXT_TIMES = """\
               LastProbeTime:      2027-01-02 09:00:00.000000000 +0000 UTC
               LastTransitionTime: 2027-01-02 09:00:00.000000000 +0000 UTC"""


def one_group(own, after=0, name="web-a"):
    return run(after, known=[group(name, desired=6, min_size=1)], cluster=own, groups={name: own})


def test_the_yaml_has_cluster_autoscalers_fields():
    own = standing(ready=4, not_started=3, being_deleted=5, unready=2, resource_unready=1, unregistered=7, candidates=2)
    registered = {"total": 14, "ready": 4, "notStarted": 3, "beingDeleted": 5}
    counts = {
        "registered": registered | {"unready": {"total": 2, "resourceUnready": 1}},
        "longUnregistered": 0,
        "unregistered": 7,
    }
    health = {"status": "Healthy", "nodeCounts": counts, **TIMES}
    scaling = {
        "scaleUp": {"status": "NoActivity", **TIMES},
        "scaleDown": {"status": "CandidatesPresent", "candidates": 2, **TIMES},
    }
    sizes = {"cloudProviderTarget": 6, "minSize": 1, "maxSize": 9}
    assert yaml.safe_load(StatusWriter("yaml").render(one_group(own))) == {
        "time": "2027-01-02 09:00:00.000000000 +0000 UTC",
        "autoscalerStatus": "Running",
        "clusterWide": {"health": health, **scaling},
        "nodeGroups": [{"name": "web-a", "health": health | sizes, **scaling}],
    }


def test_the_text_is_cluster_autoscalers_to_the_column():
    counts = "ready=4 unready=0 (resourceUnready=0) notStarted=0 longNotStarted=0 registered=4 longUnregistered=0"
    assert StatusWriter("text").render(one_group(standing(ready=4, growing=True))) == (
        f"""\
Cluster-autoscaler status at 2027-01-02 09:00:00.000000000 +0000 UTC:
Cluster-wide:
  Health:      Healthy ({counts})
{TEXT_TIMES}
  ScaleUp:     InProgress (ready=4 registered=4)
{TEXT_TIMES}
  ScaleDown:   NoCandidates (candidates=0)
{TEXT_TIMES}

NodeGroups:
  Name:        web-a
  Health:      Healthy ({counts} cloudProviderTarget=6 (minSize=1, maxSize=9))
{TEXT_TIMES}
  ScaleUp:     InProgress (ready=4 cloudProviderTarget=6)
{TEXT_TIMES}
  ScaleDown:   NoCandidates (candidates=0)
{TEXT_TIMES}
"""
    )


def test_only_a_condition_that_changes_gets_a_new_transition_time():
    writer = StatusWriter("yaml")
    writer.render(one_group(standing()))
    writer.render(one_group(standing(backoff=NO_CAPACITY), after=10))
    [status] = yaml.safe_load(writer.render(one_group(standing(backoff=NO_CAPACITY), after=20)))["nodeGroups"]
    assert status["health"]["lastTransitionTime"] == NINE
    assert status["scaleUp"] == {
        "status": "Backoff",
        "backoffInfo": {"errorCode": "InsufficientInstanceCapacity", "errorMessage": "No m5."},
        "lastProbeTime": "2027-01-02T09:00:20Z",
        "lastTransitionTime": "2027-01-02T09:00:10Z",
    }


def test_a_group_name_that_looks_like_yaml_stays_text():
    status = yaml.safe_load(StatusWriter("yaml").render(one_group(standing(), name="a: [b] #c")))
    assert status["nodeGroups"][0]["name"] == "a: [b] #c"
