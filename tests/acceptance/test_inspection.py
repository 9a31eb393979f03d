"""The dry run and the read-only commands, in one cluster that has something of everything wrong with it."""

import json
from collections import Counter

import pytest
import urllib3
from click.testing import CliRunner

from reconciler.cli.main import main
from reconciler.control import handover
from reconciler.core.memory import Lasting, Memory
from reconciler.model.plan import Backoff
from tests.support import stock_permissions
from tests.support.autoscaler import DISCOVERY_TAGS, RECONCILER, Autoscaler
from tests.support.aws.cloud import ZONES
from tests.support.stock_permissions import READ, rule
from tests.support.world import APPS, CONFIG_MAPS, QUICK_SCALE_DOWN, World, pod_template

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("inspection")]

DISCOVERY = f"--node-group-auto-discovery=asg:tag={','.join(DISCOVERY_TAGS)}"
NOT_OWNED = {"k8s.io/cluster-autoscaler/test": "true"}  # So that EKS, which the stand-in lacks, is not asked.
FOR_EVER = 4_000_000_000
MARKUP = "No [bold]g5[/bold] left \x1b[2J[/nothing]"


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("world")) as world, pytest.MonkeyPatch.context() as patch:
        patch.setenv("AWS_ENDPOINT_URL", world.aws.url)
        patch.setenv("COLUMNS", "90")
        world.pool("web", "m6i.large", ZONES[:2], size=(0, 1, 5))
        world.pool("big", "m6i.2xlarge", size=(0, 0, 5), policies=[{"PolicyName": "cpu-50"}], tags=NOT_OWNED)
        world.place("cache", 1, 100, nodeSelector={"topology.kubernetes.io/zone": ZONES[0]}, volumes=[{"name": "d"}])
        world.strand("huge", 1, 6000)
        world.strand("more", 1, 1900, nodeSelector={"topology.kubernetes.io/zone": ZONES[0]})
        _install_cluster_autoscaler(world)
        _save_memory(world)
        world.reader = world.api.kubeconfig_for("reader", [rule("*", "*", READ)])
        yield world


def _install_cluster_autoscaler(world):
    """Its Deployment and its stock roles. A gate keeps its pod from running."""
    template = pod_template("cluster-autoscaler", 100, 100, serviceAccountName="cluster-autoscaler")
    template["spec"]["schedulingGates"] = [{"name": "example.com/never"}]
    template["spec"]["containers"][0] |= {
        "command": ["./cluster-autoscaler", "--v=4", DISCOVERY, "--of-a-later-version"],
        "args": ["--scale-down-unneeded-time", "$(WAIT)"],
        "env": [{"name": "WAIT", "value": "2h"}],
    }
    spec = {"selector": {"matchLabels": {"app": "cluster-autoscaler"}}, "template": template}
    world.api.kubeconfig_for("cluster-autoscaler", stock_permissions.CLUSTER_RULES, stock_permissions.NAMESPACE_RULES)
    world.api.post(f"{APPS}/kube-system/deployments", {"metadata": {"name": "cluster-autoscaler"}, "spec": spec})
    world.until(lambda: world.pods("cluster-autoscaler"), "its pod")


def _save_memory(world):
    rest = Backoff(failures=2, failed_at=FOR_EVER - 600, until=FOR_EVER, code="NoCapacity", message=MARKUP)
    lasting = Lasting(backoffs={"big-a": rest}, underused_since={node_in(world, ZONES[1]): FOR_EVER})
    data = {"memory": handover.save(Memory(lasting=lasting), FOR_EVER)}
    world.api.post(CONFIG_MAPS, {"metadata": {"name": "cluster-autoscaler-status"}, "data": data})


def node_in(world, zone):
    return next(name for name, node in world.kubelets.nodes.items() if zone in node["metadata"]["labels"].values())


def pod_of(world, app):
    return world.api.items(f"/api/v1/pods?labelSelector=app={app}")[0]["metadata"]["name"]


def tidepool(world, *arguments, kubeconfig=None, status=0):
    result = CliRunner().invoke(
        main, [*arguments, "--kubeconfig", str(kubeconfig or world.reader)], catch_exceptions=False
    )
    print(f"$ tidepool {' '.join(arguments)}\n{result.output}")
    assert result.exit_code == status
    return result


def answer(world, *arguments, **more):
    return json.loads(tidepool(world, *arguments, "-o", "json", **more).stdout)


def words(result):
    return " ".join(result.stdout.split())


def test_status_needs_no_flags_and_prints_what_aws_said_as_text(world):
    result = tidepool(world, "status")
    assert "web-a us-east-1a 1 1 0 5 5% 2%" in words(result)
    assert "No [bold]g5[/bold] left [2J[/nothing]" in words(result)
    assert "Successful Launching a new EC2 instance" in words(result)
    assert "\x1b" not in result.stdout
    assert max(map(len, result.stdout.splitlines())) <= 90
    assert "--of-a-later-version" in result.stderr


def test_a_pod_gets_each_groups_verdict_and_the_leaders_back_off(world):
    found = answer(world, "explain", "pod", pod_of(world, "huge"))
    verdicts = {verdict["group"]: verdict for verdict in found["verdicts"]}
    assert (found["state"], found["autoscaler"]) == ("stuck", "kube-system/cluster-autoscaler")
    assert verdicts["web-a"]["detail"] == "needs 6 of cpu, has 1930m after DaemonSets"
    assert verdicts["big-a"]["backoff"]["retryAt"] == FOR_EVER
    assert "NoCapacity" in tidepool(world, "explain", "pod", pod_of(world, "huge"), "-n", "default").stdout


def test_a_node_waits_by_the_leaders_timer_and_the_deployments_flag_unless_that_is_overridden(world):
    idle = node_in(world, ZONES[1])
    assert answer(world, "explain", "node", idle)["kept"]["until"] == FOR_EVER + 7200
    assert answer(world, "explain", "node", idle, "--scale-down-unneeded-time=1m")["kept"]["until"] == FOR_EVER + 60
    assert "has local storage" in words(tidepool(world, "explain", "node", node_in(world, ZONES[0])))


def test_cost_gives_the_bill_the_bound_and_the_blockers(world):
    found, price = answer(world, "cost"), world.cloud.groups["web-a"].usd_per_hour
    assert found["usdPerHour"] == pytest.approx(2 * price)
    assert 0 < found["lowerBoundUsdPerHour"] <= price
    assert {blocker["hold"] for blocker in found["blockers"]} == {"local-storage", "recently-busy"}
    assert "In all 2 0 $0.192 $140.16" in words(tidepool(world, "cost"))


def test_check_finds_a_competing_policy_and_that_stock_roles_will_do(world):
    found = answer(world, "check", kubeconfig=world.api.kubeconfig, status=1)
    assert {(finding["check"], finding["severity"]) for finding in found["findings"]} == {
        ("competing-policy", "error"),
        ("kubernetes-permissions", "advice"),
        ("unprotected-instances", "advice"),
    }
    assert "cpu-50" in tidepool(world, "check", status=1).stdout


def test_with_few_rights_commands_say_what_they_could_not_see(world):
    few = world.api.kubeconfig_for("few", [rule("", "nodes", "list")])
    found = answer(world, "status", DISCOVERY, kubeconfig=few)
    assert [pool["total"]["ready"] for pool in found["pools"]] == [0, 1, 1]
    assert found["pendingPods"] is None
    assert any(note.startswith("Could not list pods, ") for note in found["notes"])
    for arguments, status, advice in (
        (["status"], 2, "you may not list Deployments"),
        (["cost", DISCOVERY], 1, 'cannot list resource "pods"'),
    ):
        [line] = tidepool(world, *arguments, kubeconfig=few, status=status).output.splitlines()
        assert advice in line


def test_mistakes_get_one_line(world):
    for arguments, advice in (
        (["explain", "pod", "huge"], "did you mean default/huge-"),
        (["explain", "node"], "give the NAME"),
        (["status", "--scan-intervall=1s"], "did you mean --scan-interval?"),
    ):
        [line] = tidepool(world, *arguments, status=2).output.splitlines()
        assert advice in line


def _refusals(world):
    """The requests that the API server has refused for want of a right, by its own count."""
    with urllib3.PoolManager(ca_certs=str(world.api.certificate)) as http:
        reply = http.request("GET", f"{world.api.url}/metrics", headers={"Authorization": f"Bearer {world.api.token}"})
    lines = reply.data.decode().splitlines()
    return [line for line in lines if line.startswith('authorization_attempts_total{result="no-opinion"')]


def test_a_dry_run_tries_no_write_and_logs_each_intention_once(world):
    """This changes the world, so it comes last."""
    world.api.call("DELETE", f"{CONFIG_MAPS}/cluster-autoscaler-status")
    world.cloud.groups["big-a"].max_size = 0
    calls, refusals = Counter(world.cloud.calls), _refusals(world)
    flags = ["--dry-run", "--leader-elect=true", "--interruption-queue=notices", *QUICK_SCALE_DOWN]
    flags.append("--scale-down-delay-after-add=0s")
    dry_run = Autoscaler(RECONCILER, flags, world.reader, world.aws.url, world.folder / "dry-run.log")
    world.autoscalers.append(dry_run)
    world.until(lambda: dry_run.lines_with("Would drain"), "a drain to be planned")
    passes = dry_run.metric("cluster_autoscaler_function_duration_seconds_count")
    world.until(lambda: dry_run.metric("cluster_autoscaler_function_duration_seconds_count") > passes + 3, "passes")
    dry_run.process.terminate()
    assert dry_run.process.wait() == 0
    print(dry_run.log())

    grow, drain = dry_run.lines_with("Would ")
    assert "Would grow web-a from 1 to 2 nodes for pending pods (default/more-" in grow
    assert f"Would drain {node_in(world, ZONES[1])}: it is not needed" in drain
    assert dry_run.lines_with("WARNING") == []
    assert _refusals(world) == refusals
    assert all(action.startswith(("Describe", "Get")) for action in world.cloud.calls - calls)
    tidepool(world, "node", "protect", node_in(world, ZONES[1]), status=1)
    assert _refusals(world) != refusals, "the count does show a write that is tried"
