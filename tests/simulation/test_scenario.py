import copy
import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from reconciler.simulation.documents import BadFile
from reconciler.simulation.report import run_scenario
from reconciler.simulation.scenario import read_scenario
from tests.support.simulated import budget, deployment, manifest, pool, priority_class, stateful_set

POOLS = "pools:\n  web: {instanceTypes: [m6i.large], maxSize: 5}\n"
SHOP = yaml.safe_dump(deployment("shop", 2), sort_keys=False)
MISTAKES = {
    "an empty file": ("", "holds no scenario; add a document with `pools`"),
    "a misspelt key": (POOLS + "durations: 5m", ":3: durations: unknown key; did you mean duration?"),
    "a duration without a unit": (POOLS + "duration: 5", ":3: duration: 5 is not a duration; write one like"),
    "a bad pool": (POOLS.replace("large", "lareg"), ":2: pools.web.instanceTypes: 'm6i.lareg' is not a known"),
    "a misspelt flag": (POOLS + "settings: {expandr: price}", ":3: settings: unknown flag '--expandr': did you mean"),
    "too many nodes": (POOLS + "nodes: {web: 6}", ":3: nodes.web: is 6; give 0 to 5"),
    "another region's zone": (POOLS + "zones: [eu-west-1a]", ":3: zones: 'eu-west-1a' is not a zone of us-east-1"),
    "a missing file": (POOLS + "manifests: [shop.yaml]", ":3: manifests[0]: there is no file"),
    "a misspelt workload": (
        POOLS + "changes:\n- at: 1m\n  scale: {shpo: 2}\n---\n" + SHOP,
        ":5: changes[0].scale.shpo: nothing that this can act on is named 'shpo'; did you mean shop?",
    ),
    "a workload that is gone by then": (
        POOLS + "changes:\n- {at: 2m, scale: {shop: 2}}\n- {at: 1m, delete: shop}\n---\n" + SHOP,
        ":4: changes[0].scale.shop: nothing",
    ),
    "a zone that is not there": (POOLS + "changes: [{at: 1m, soldOut: {zone: d}}]", "soldOut: no group matches 'd'"),
    "a change after the end": (POOLS + "duration: 1m\nchanges: [{at: 2m, soldOut: {}}]", ":4: changes[0].at: is after"),
    "a change of nothing": (POOLS + "changes: [{at: 2m}]", ":3: changes[0]: changes nothing; add one of soldOut"),
    "a bad quantity": (
        POOLS + "---\n" + SHOP.replace("1Gi", "1GB"),
        "spec.template: '1GB' is not a quantity of memory",
    ),
    "a misspelt kind": (POOLS + "---\n" + SHOP.replace("Deployment", "Deploymnet"), ":4: kind: 'Deploymnet' is not"),
    "a count in words": (POOLS + "---\n" + SHOP.replace("replicas: 2", "replicas: two"), ":9: spec.replicas: Expected"),
    "a missing class": (
        POOLS + "---\n" + yaml.safe_dump(deployment("shop", priorityClassName="high")),
        "there is no PriorityClass 'high'; add its manifest",
    ),
}


def read(folder, text):
    (folder / "scenario.yaml").write_text(text)
    return read_scenario(folder / "scenario.yaml")


@pytest.mark.parametrize(("text", "message"), MISTAKES.values(), ids=list(MISTAKES))
def test_a_mistake_is_named_with_its_place_and_fix(tmp_path, text, message):
    with pytest.raises(BadFile, match=r"scenario\.yaml.*" + re.escape(message)):
        read(tmp_path, text)


def test_a_mistake_in_a_manifest_file_names_that_file(tmp_path):
    (tmp_path / "shop.yaml").write_text(SHOP.replace("app: shop", "app: 3"))
    with pytest.raises(BadFile, match=r"shop\.yaml:10: spec\.template\.metadata\.labels: .* put the value in quotes"):
        read(tmp_path, POOLS + "manifests: shop.yaml")


def test_manifests_give_the_same_run_wherever_they_are_written(tmp_path):
    shop, service = deployment("shop", 3), manifest("Service", "shop")
    replica_set = shop | {
        "kind": "ReplicaSet",
        "metadata": {"name": "shop-1", "ownerReferences": [{"controller": True}]},
    }
    (tmp_path / "list.json").write_text(json.dumps({"kind": "List", "items": [service, shop, replica_set]}))
    inline, documents, listed = (
        run_scenario(read(tmp_path, POOLS + "duration: 2m\n" + rest))
        for rest in (
            f"manifests: {json.dumps([shop, service])}",
            f"---\n{yaml.safe_dump_all([service, shop])}",
            "manifests: [list.json]",
        )
    )
    assert inline.summary.pods_created == 3
    assert inline == documents
    assert (listed.timeline, listed.passed_over) == (inline.timeline, {"Service": 1, "controlled ReplicaSet": 1})


SAMPLE = {
    "pools": {"web": pool()},
    "zones": 2,
    "duration": "2s",
    "nodes": {"web": 1},
    "settings": {"expander": "price"},
    "manifests": [
        priority_class("high", 5),
        budget("db", minAvailable=1),
        stateful_set("db", priorityClassName="high", volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": {}}}]),
    ],
    "changes": [{"at": "1s", "scale": {"db": 2}, "failNodes": {"count": 1}, "apply": deployment("shop"), "delete": []}],
}


def places(value, path=()):
    steps = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [path, *(place for step in steps for place in places(value[step], (*path, step)))]


@settings(derandomize=True, max_examples=120, deadline=None)
@given(st.sampled_from(places(SAMPLE)[1:]), st.sampled_from([None, "", "x", -1, 1.5, True, [], [1], {}, {"x": 1}]))
def test_a_scenario_with_any_value_spoilt_runs_or_is_refused(tmp_path_factory, place, value):
    spoilt = part = copy.deepcopy(SAMPLE)
    for step in place[:-1]:
        part = part[step]
    part[place[-1]] = value
    try:
        scenario = read(tmp_path_factory.getbasetemp(), json.dumps(spoilt))
    except BadFile as error:
        assert re.fullmatch(r".*scenario\.yaml:1: .+", str(error))  # noqa: PT017
    else:
        assert run_scenario(scenario).summary.seconds == scenario.seconds
