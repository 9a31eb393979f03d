import json
import socket
import subprocess
import threading
import time
from contextlib import ExitStack

import pytest

from reconciler.cli.run import Relay, Service
from reconciler.model.flags import parse_command_line
from tests.support.autoscaler import RECONCILER
from tests.support.processes import loopback_environment
from tests.support.world import World

LEASE = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/cluster-autoscaler"


def refusal(*flags, **variables):
    command = [*RECONCILER, "--nodes=0:1:web", "--address=127.0.0.1:0", *flags]
    ended = subprocess.run(command, env=loopback_environment() | variables, capture_output=True, text=True, timeout=60)
    [message] = ended.stderr.splitlines()
    assert ended.returncode == 2
    return message


def test_news_from_before_the_loop_existed_arrives_first():
    relay, told = Relay(), []
    relay.tell("early")
    relay.hand_over(told.append)
    relay.tell("late")
    assert told == ["early", "late"]


def test_a_start_is_healthy_until_it_has_taken_too_long(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1000)
    service = Service(parse_command_line(["--max-inactivity=1m"]), threading.Event(), ExitStack())
    monkeypatch.setattr(time, "time", lambda: 1060)
    assert service.complaint() == ""
    monkeypatch.setattr(time, "time", lambda: 1061)
    assert service.complaint() == "The loop has been stuck, or unable to plan, for 1m1s"


def test_a_missing_kubeconfig_gets_one_line(tmp_path):
    assert "no kubeconfig" in refusal(f"--kubeconfig={tmp_path}/absent")


@pytest.mark.real
def test_a_missing_region_or_a_port_in_use_gets_one_line(control_plane):
    kubeconfig = f"--kubeconfig={control_plane.kubeconfig}"
    assert "AWS_REGION" in refusal(kubeconfig, AWS_REGION="", AWS_DEFAULT_REGION="")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "another --address" in refusal(kubeconfig, f"--address=127.0.0.1:{taken.getsockname()[1]}")


@pytest.mark.real
def test_a_leader_reports_a_launch_everywhere_and_hands_back_its_lease_on_sigterm(tmp_path):
    with World(tmp_path) as world:
        world.pool("web", "m6i.large")
        world.deploy("web", 1, 1500)
        autoscaler = world.start_autoscaler("--leader-elect", "--logging-format=json", "--logtostderr")
        world.settles_at({"web-a": 1})
        world.until(lambda: world.events("TriggeredScaleUp") and world.events("ScaledUpGroup"), "events")
        world.await_autoscaler()
        assert autoscaler.healthy()
        assert autoscaler.metric("cluster_autoscaler_scaled_up_nodes_total") == 1
        assert world.api.get(LEASE)["spec"]["holderIdentity"]

        autoscaler.process.terminate()

        assert autoscaler.process.wait(30) == 0
        assert not world.api.get(LEASE)["spec"].get("holderIdentity")
        lines = [json.loads(line) for line in autoscaler.log().splitlines()]
        assert [line["group"] for line in lines if line.get("decision") == "launch"] == ["web-a"]
        assert len(autoscaler.lines_with("--logtostderr")) == 1


@pytest.mark.real
def test_a_leader_that_cannot_read_the_groups_says_so_and_fails_its_health_check(tmp_path):
    with World(tmp_path) as world:
        world.pool("web", "m6i.large")
        world.cloud.denied.add("DescribeAutoScalingGroups")
        autoscaler = world.start_autoscaler("--scan-interval=1s", "--max-inactivity=2s")
        world.until(lambda: "Initializing" in world.status() and not autoscaler.healthy(), "it to admit it")

        world.cloud.denied.clear()

        world.until(lambda: "web-a" in world.status() and autoscaler.healthy(), "it to recover")
