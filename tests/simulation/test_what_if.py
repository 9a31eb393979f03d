import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from reconciler.cli.main import main
from reconciler.simulation.documents import BadFile
from reconciler.simulation.what_if import replay
from reconciler.simulation.what_if.comparison import compare
from tests.support.simulated import bare_pod, daemon_set, deployment, job, manifest, stateful_set

# Printed by kubectl: two nodes, three `web` pods, `db` with a volume in zone b, a 20Gi `driver` and a DaemonSet.
CLUSTER = Path(__file__).parents[2] / "examples/saved/cluster.yaml"
STACK = CLUSTER.with_name("Pulumi.small.yaml")
ITEMS = yaml.load(CLUSTER.read_bytes(), yaml.CSafeLoader)["items"]
POOLS = {"web": {"instanceTypes": ["m6i.large"], "maxSize": 10}}
ONLY_A = {"web": POOLS["web"] | {"zones": ["a"]}}
DELAY = "cluster-autoscaler.kubernetes.io/pod-scale-up-delay"
ZONE = "topology.kubernetes.io/zone"


@pytest.fixture
def what_if(tmp_path):
    def run(*items, pools=POOLS, config=None):
        config = {"aws:region": "us-east-1", "tidepool:pools": pools} | (config or {})
        (tmp_path / "stack.yaml").write_text(yaml.safe_dump({"config": config}))
        (tmp_path / "saved.json").write_text(json.dumps({"kind": "List", "items": items}))
        return compare(tmp_path / "stack.yaml", [tmp_path / "saved.json"])

    return run


def saved(*kinds):
    return [item for item in ITEMS if item["kind"] in kinds]


def owned(name, kind, owner, **pod):
    found = bare_pod(name, **pod)
    found["metadata"]["ownerReferences"] = [{"kind": kind, "name": owner, "controller": True}]
    return found


def node(name, labels):
    return {"kind": "Node", "metadata": {"name": name, "labels": labels}}


def unfit(comparison):
    return sorted(pod for misfit in comparison.misfits for pod in misfit.pods)


def simulate(*arguments):
    return CliRunner().invoke(main, ["simulate", *map(str, arguments)])


def test_real_kubectl_output_is_priced_and_replayed():
    result = json.loads(simulate("--stack", STACK, CLUSTER, "-o", "json").stdout)
    assert (result["pods"], result["daemonSets"], result["notes"]) == (5, 1, [])
    assert result["saved"]["usdPerMonth"] == pytest.approx(0.384 * 1.4 * 730, abs=0.01)  # One of the two is spot.
    assert result["replayed"]["usdPerMonth"] == pytest.approx(0.096 * 2 * 730)
    assert result["changeUsdPerMonth"] == -252.29
    [misfit] = result["misfits"]
    assert misfit["pods"] == ["shop/driver"]
    assert misfit["why"]["system"][0].startswith("needs 20Gi of memory")


def test_the_manual_shows_what_is_printed():
    assert simulate("--stack", STACK, CLUSTER).stdout in (CLUSTER.parents[2] / "docs/what-if.md").read_text()


@pytest.mark.parametrize(
    ("kinds", "pods"),
    [
        (["Pod"], 5),
        (["Pod", "Deployment"], 5),
        (["Pod", "ReplicaSet", "StatefulSet"], 5),
        (["Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"], 4),
        (["ReplicaSet", "DaemonSet"], 3),
    ],
)
def test_whatever_was_saved_each_pod_is_replayed_once(what_if, kinds, pods):
    result = what_if(*saved(*kinds), *saved(*kinds))
    assert (result.pods, result.daemon_sets, result.saved) == (pods, 1, None)
    assert unfit(result) == ["shop/driver"] * ("Pod" in kinds)


def test_pods_of_a_custom_controller_are_replayed_and_named(what_if):
    pods = [owned(f"worker-{index}", "SparkApplication", "etl", cpu="1500m") for index in range(3)]
    pods[2]["status"] = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
    for pod in pods:
        pod["metadata"]["labels"] = {}
        pod["spec"] |= {} if pod is pods[2] else {"nodeName": "old"}
    result = what_if(*pods, manifest("SparkApplication", "etl"), pools={"web": POOLS["web"] | {"maxSize": 2}})
    [misfit] = result.misfits
    assert (result.replayed.nodes, result.passed_over) == (2, {"SparkApplication": 1})
    assert misfit.controller == "SparkApplication/default/etl"
    assert misfit.pods == misfit.already_pending == ["default/worker-2"]


def test_a_pod_counts_as_it_was_admitted_and_not_as_its_template(what_if):
    result = what_if(stateful_set("db", cpu="100m"), owned("db-0", "StatefulSet", "db", cpu="3"))
    assert unfit(result) == ["default/db-0"]


def test_what_needs_no_node_is_passed_over(what_if):
    leaving = owned("old", "ReplicaSet", "web")
    leaving["metadata"]["deletionTimestamp"] = "2027-01-01T00:00:00Z"
    result = what_if(
        job("running", 2, priorityClassName="not-saved"),
        job("done") | {"status": {"conditions": [{"type": "Complete", "status": "True"}]}},
        bare_pod("over") | {"status": {"phase": "Succeeded"}},
        leaving,
        bare_pod("serverless", nodeName="fargate-1"),
        node("fargate-1", {"eks.amazonaws.com/compute-type": "fargate"}),
    )
    assert (result.pods, result.replayed.nodes, result.saved.nodes) == (2, 1, 0)
    assert result.passed_over == {"Fargate Pod": 1, "finished Pod": 1, "idle Job": 1, "terminating Pod": 1}


def test_daemon_sets_take_room_on_every_node_that_they_select(what_if):
    web, pod = deployment("web", 4), owned("logs-x", "DaemonSet", "logs", cpu="500m", namespace="kube-system")
    elsewhere = daemon_set("logs", nodeSelector={"gpu": "true"})
    assert [what_if(web, *more).replayed.nodes for more in ([], [pod], [pod, elsewhere])] == [2, 4, 2]


@pytest.mark.parametrize("storage", [[], ["PersistentVolumeClaim"], ["PersistentVolumeClaim", "PersistentVolume"]])
def test_a_volume_keeps_its_pod_in_its_zone(what_if, storage):
    assert unfit(what_if(*saved("Node", "Pod", *storage), pools=ONLY_A)) == ["shop/db-0", "shop/driver"]


def test_a_controllers_pods_that_fail_alike_in_different_zones_are_listed_together(what_if):
    nodes = [node(zone, {ZONE: f"us-east-1{zone}"}) for zone in "ab"]
    volumes = {zone: [{"name": "data", "persistentVolumeClaim": {"claimName": zone}}] for zone in "ab"}
    pods = [owned(f"db-{zone}", "StatefulSet", "db", nodeName=zone, volumes=volumes[zone]) for zone in "ab"]
    config = {"tidepool:autoscaler": {"settings": {"cores-total": "0:1"}}}
    [misfit] = what_if(*nodes, *pods, config=config).misfits
    assert misfit.pods == ["default/db-a", "default/db-b"]


def test_a_cluster_from_another_region_is_mapped_onto_the_stacks_zones(what_if):
    config = {"aws:region": "eu-west-1", "tidepool:cluster": {"zones": ["a", "c"]}}
    result = what_if(*ITEMS, deployment("pinned", nodeSelector={ZONE: "us-east-1a"}), config=config)
    assert result.moved_zones == {"us-east-1a": "eu-west-1a", "us-east-1b": "eu-west-1c"}
    assert unfit(result) == ["shop/driver"]


def test_an_existing_cluster_has_the_zones_of_its_nodes(what_if):
    config = {"aws:region": None, "tidepool:cluster": {"existing": "true"}}
    result = what_if(deployment("web"), node("one", {ZONE: "ap-northeast-1d"}), config=config)
    assert result.zones == ["ap-northeast-1d"]
    assert result.change_usd_per_month is None
    assert "instance type of 1 saved node is not known" in result.notes[0]


def test_the_stacks_settings_apply_and_its_secrets_are_passed_over(what_if):
    secret = {"secure": "v1:abc"}
    config = {"db:password": secret, "tidepool:autoscaler": '{"settings": {"max-nodes-total": 1}}'}
    result = what_if(deployment("web", 4), pools={"web": POOLS["web"] | {"userData": secret}}, config=config)
    assert (result.replayed.nodes, len(unfit(result))) == (1, 2)


def test_a_replay_that_is_cut_short_says_so(what_if, monkeypatch):
    def churn(simulation):
        simulation.add_nodes(1)
        simulation.run(500)

    monkeypatch.setattr(replay, "ENOUGH_SECONDS", 0)
    monkeypatch.setattr(replay, "_tick", churn)
    result = what_if(deployment("web"))
    assert "when the replay ended" in result.notes[-1]


def test_a_pod_that_waits_before_it_is_bought_for_still_fits(what_if):
    assert what_if(deployment("late", annotations={DELAY: "30m"})).misfits == []


def test_a_pod_that_is_never_bought_for_says_so(what_if):
    [misfit] = what_if(bare_pod("gang", schedulerName="volcano")).misfits
    assert misfit.why == {"*": ["no node is bought for pods of the scheduler volcano"]}


@pytest.mark.parametrize(
    ("cpu", "memory"),
    [("2500m", "9Gi"), (2.5, 9663676416), ("+2.5", "9216Mi"), ("25e-1", "9663676416000m"), (".0025k", "9.663676416G")],
)
def test_every_spelling_of_a_quantity_means_the_same(what_if, cpu, memory):
    result = what_if(bare_pod("a", cpu=cpu), bare_pod("b", memory=memory))
    assert [misfit.why["web"][0].split(" of ")[0] for misfit in result.misfits] == ["needs 2500m", "needs 9Gi"]


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        ([bare_pod("a", cpu="lots")], {}, r"saved.json:1: items\[0\]: .*'lots'"),
        ([bare_pod("a", tolerations=3)], {}, r"saved.json:1: items\[0\].spec.tolerations: Expected"),
        ([manifest("pod", "a")], {}, "'pod' is not a kind; did you mean Pod"),
        ([manifest("\uff30od", "a")], {}, "write it in ASCII"),
        ([{"items": []}], {}, "check that the file was saved to its end"),
        (saved("Node"), {}, "saved.json: no pods to replay"),
        (ITEMS, {"pools": {"web": {"instanceTypes": ["m6i.larg"]}}}, r"stack.yaml:\d: config.tidepool:pools.web.inst"),
        (ITEMS, {"pools": {"secure": "v1:abc"}}, "has no tidepool:pools"),
        (ITEMS, {"config": {"tidepool:cluster": {"zones": ["eu-west-1a"]}}}, "is not a zone of us-east-1"),
    ],
)
def test_a_mistake_is_named_with_its_file_and_place(what_if, items, options, message):
    with pytest.raises(BadFile, match=message):
        what_if(*items, **options)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([CLUSTER], "or give --stack"),
        ([STACK], "is a stack file"),
        ([STACK, CLUSTER], "a stack file in --stack"),
        (["--stack", STACK], "needs a saved cluster"),
        (["--stack", CLUSTER, STACK], "is not a stack file"),
        (["--stack", STACK, CLUSTER, "--seed", 1], "are for scenarios"),
    ],
)
def test_files_in_the_wrong_places_get_a_hint(arguments, message):
    result = simulate(*arguments)
    assert result.exit_code == 2
    assert message in result.stderr
