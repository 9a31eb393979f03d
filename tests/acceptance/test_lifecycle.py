import boto3
import pytest
import yaml
from click.testing import CliRunner

from reconciler.cli.main import main
from reconciler.kube.marks import EXCLUSION_LABEL
from reconciler.model.lifecycle import HOOK_NAME, QUEUE_FLAG, REPORT_TAG, RETIRING_TAG, parse_report
from reconciler.model.names import REMOVAL_TAINT
from tests.support.aws import events
from tests.support.aws.cloud import REGION, ZONES
from tests.support.kubelets import STOP_SECONDS, node_name
from tests.support.world import QUICK_SCALE_DOWN, pod_template

pytestmark = pytest.mark.real
PROMPT = ("--scan-interval=1s", "--node-delete-delay-after-taint=1s")
ELECTED = (
    "--leader-elect=true",
    "--leader-elect-lease-duration=6s",
    "--leader-elect-renew-deadline=5s",
    "--leader-elect-retry-period=500ms",
)


def declared(least, most, **tags):
    own = {"pool": "web", "min-size": least, "max-size": most} | tags
    return {"tags": {f"tidepool.io/{key}": str(value) for key, value in own.items()}, "protects_new_instances": True}


def closed_nodes(world):
    nodes = world.kubelets.nodes.items()
    return [name for name, node in nodes if any(one["key"] == REMOVAL_TAINT for one in node["spec"].get("taints", ()))]


def tidepool_node(world, *words):
    return CliRunner().invoke(main, ["node", *words, "--kubeconfig", str(world.api.kubeconfig)])


def test_twenty_nodes_are_rolled_under_a_budget_while_the_leader_is_killed_in_a_drain(world):
    world.pool("web", "m6i.large", ZONES[:2], (0, 10, 30), **declared(20, 20, **{"disruption-budget": "50%"}))
    world.place("web", 20, 1500, annotations={STOP_SECONDS: "1"})
    world.budget("web", maxUnavailable=4)
    running = []
    world.api.follow("/api/v1/pods", lambda *_: running.append(len(world.running("web"))))
    leader = world.start_autoscaler(*ELECTED, *PROMPT)
    world.await_autoscaler()
    world.start_autoscaler(*ELECTED, *PROMPT)
    groups = list(world.cloud.groups.values())

    for group in groups:
        group.template_version = 2
    world.until(lambda: len(closed_nodes(world)) > 1 and any(pod.stopping for pod in world.pods("web")), "a drain")
    world.kill_autoscaler(leader)
    assert yaml.safe_load(world.status())["removals"][0]["cause"] == "rollout"

    world.until(lambda: all(one.template_version == 2 for g in groups for one in g.live), "the rollout", seconds=300)
    world.settles_at({"web-a": 10, "web-b": 10})
    assert min(running) >= 16
    assert sum("Launching" in one["Description"] for group in groups for one in group.activities) == 40
    assert not world.tainted_nodes()
    assert not any(EXCLUSION_LABEL in node["metadata"]["labels"] for node in world.kubelets.nodes.values())


def test_a_pod_that_binds_between_the_decision_and_the_taint_is_not_lost(world):
    world.pool("web", "m6i.large", size=(0, 1, 5))
    (name,) = world.kubelets.nodes
    late = pod_template("late", 100, 128, schedulerName="by-hand")
    world.api.post("/api/v1/namespaces/default/pods", late | {"metadata": late["metadata"] | {"name": "late"}})
    autoscaler = world.start_autoscaler(*QUICK_SCALE_DOWN, "--node-delete-delay-after-taint=5s")
    world.until(lambda: closed_nodes(world), "the taint")

    binding = {"metadata": {"name": "late"}, "target": {"kind": "Node", "name": name}}
    world.api.post("/api/v1/namespaces/default/pods/late/binding", binding)

    world.until(lambda: autoscaler.lines_with(f"Returned {name} to service") and not closed_nodes(world), "a reprieve")
    world.until(lambda: world.running("late"), "the pod to run")
    assert world.sizes() == {"web-a": 1}


def test_a_spot_warning_on_the_queue_moves_the_pods_to_another_offering(world):
    sqs = boto3.client("sqs", region_name=REGION, endpoint_url=world.aws.url)
    queue = sqs.create_queue(QueueName="interruptions")["QueueUrl"]
    world.pool("web", "m6i.large", ZONES[:1], (0, 1, 5), spot=True, hook=HOOK_NAME, **declared(0, 4))
    world.pool("web", "m6i.large", ZONES[1:2], (0, 0, 5), spot=True, **declared(0, 4))
    world.place("web", 2, 800)
    (instance,) = world.cloud.groups["web-a"].live
    autoscaler = world.start_autoscaler(*PROMPT, f"{QUEUE_FLAG}=interruptions")
    world.await_autoscaler()

    ours = events.warning(instance.id)
    for body in ("not an event", events.warning("i-theirs"), ours, events.advice(instance.id), ours):
        sqs.send_message(QueueUrl=queue, MessageBody=body)

    world.shrinks_to({"web-b": 1})
    world.until(lambda: not instance.held, "the hook to be completed")
    assert [pod.node for pod in world.kubelets.evicted] == [node_name(instance)] * 2
    assert len(autoscaler.lines_with("not an EventBridge event")) == 1


def test_a_protected_node_holds_up_its_groups_deletion_and_another_is_drained_on_request(world):
    world.pool("web", "m6i.large", ZONES[:2], (0, 1, 5), **declared(0, 4))
    world.place("web", 2, 800)
    retiring, staying = world.cloud.groups.values()
    first, second = (node_name(group.live[0]) for group in (retiring, staying))
    assert tidepool_node(world, "protect", "nowhere").exit_code == 2
    assert tidepool_node(world, "protect", f"node/{first}").exit_code == 0
    assert "run `tidepool node unprotect" in tidepool_node(world, "drain", first).output
    assert tidepool_node(world, "drain", second).exit_code == 0
    assert "back in service" in tidepool_node(world, "drain", second, "--cancel").output
    retiring.tags[RETIRING_TAG] = "drain"
    world.start_autoscaler(*PROMPT)

    world.until(lambda: REPORT_TAG in retiring.tags, "a report")
    assert parse_report(retiring.tags[REPORT_TAG]).obstacle == f"{first}: it is annotated to stay"
    tidepool_node(world, "unprotect", first)
    world.shrinks_to({"web-b": 1})

    tidepool_node(world, "drain", second)
    world.until(lambda: second not in world.kubelets.nodes, "the node to go")
    world.settles_at({"web-b": 1})
