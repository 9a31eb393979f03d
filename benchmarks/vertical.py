"""Vertical scaling at 5,000 VPAs and 30,000 containers: `python -m benchmarks.vertical [CONTAINERS_A_POD [MODE]]`.

A pass includes decoding the metrics API's answer, and leaves out the network. Memory is read from /proc.
In mode Off only the recommender has work. In any other, nearly every pod is also due to be resized.
"""

import gc
import http.client
import json
import multiprocessing
import resource
import ssl
import statistics
import sys
import tempfile
import time
from array import array
from pathlib import Path
from random import Random

import msgspec
from msgspec.structs import replace

from reconciler.cli.run import ALLOCATIONS_PER_COLLECTION
from reconciler.cli.webhook_server import WebhookServer
from reconciler.control.observer import Pass
from reconciler.control.vertical import Vertical
from reconciler.control.vertical_feed import Feed
from reconciler.control.vertical_reviews import review_pod
from reconciler.core.state import ClusterState
from reconciler.kube.lists import READ_BYTES, read_list
from reconciler.model import manifests
from reconciler.model.changes import Changed
from reconciler.model.groups import Group
from reconciler.model.manifests.vertical_history import USAGE
from reconciler.model.pods import Pod
from reconciler.model.pools import groups_of, parse_pools
from reconciler.model.settings import Settings
from reconciler.model.vertical import Checkpoint, LimitRange, SavedHistogram, Vpa
from tests.support.certificates import write_certificate
from tests.support.metrics_api import pod_metrics
from tests.support.vertical import container, read_vpa, recommending, vpa
from tests.support.world import pod_template

VPAS, CONTAINERS, PASSES, REVIEWS = 5000, 30_000, 8, 3000
START, WEEK = 1_800_000_000, 7 * 86_400


def owned(app: int, name: str, template: dict) -> dict:
    owner = {"kind": "ReplicaSet", "name": f"app{app}-5d8f", "controller": True}
    metadata = {"name": name, "labels": {"pod-template-hash": "5d8f"}, "ownerReferences": [owner]}
    return template | {"kind": "Pod", "metadata": metadata}


class Port:
    """A cluster whose containers have a week of history, and go on as before."""

    def __init__(self, pods: list[Pod]) -> None:
        self.pods, self.written, self.body, self.worker_seconds = pods, [], b"", 0.0

    def prepare(self, now: float) -> None:
        random, body = Random(now), bytearray(b'{"items":[')
        for pod in self.pods:
            used = {
                one.name: {
                    "cpu": f"{random.randrange(10**8, 4 * 10**8)}n",
                    "memory": f"{random.randrange(10**5, 4 * 10**5)}Ki",
                }
                for one in pod.sizing.containers
            }
            body += msgspec.json.encode(pod_metrics(pod.name, used, at=now)) + b","
        giant = pod_metrics(self.pods[0].name, {"c0": {"cpu": "16", "memory": "64Gi"}}, at=now)  # It widens every row.
        self.body = bytes(body + msgspec.json.encode(giant) + b"]}")

    def usage(self) -> list:
        return read_list(USAGE, (self.body[n : n + READ_BYTES] for n in range(0, len(self.body), READ_BYTES)))[0]

    def checkpoints(self) -> list[Checkpoint]:
        random = Random(0)

        def saved(total_weight: float) -> SavedHistogram:
            """In arrays, as they are read from the API server."""
            buckets, weights = array("I", range(8, 23)), array("I", [random.randrange(1, 10_000) for _ in range(15)])
            return SavedHistogram(reference=START, total_weight=total_weight, buckets=buckets, weights=weights)

        times = {"first_sample_at": START - WEEK, "last_sample_at": START, "saved_at": START, "samples": 30_000}
        return [
            Checkpoint(key="", vpa=f"default/app{app}", container=one.name, cpu=saved(600), memory=saved(9), **times)
            for app in range(VPAS)
            for one in self.pods[0].sizing.containers
        ]

    def write_status(self, changed: Vpa) -> None:
        self.written.append(changed)

    def webhook_is_up(self) -> bool:
        return False

    def upstream_is_up(self) -> bool:
        return False

    def run(self, job) -> None:
        began = time.process_time()
        job()
        self.worker_seconds += time.process_time() - began


def resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def passes(containers_a_pod: int, mode: str) -> None:
    spec = {
        "spec": {
            "containers": [container(f"c{n}", {"cpu": "400m", "memory": "400Mi"}) for n in range(containers_a_pod)]
        }
    }
    pods = [manifests.read(owned(n % VPAS, f"pod{n}", spec)) for n in range(CONTAINERS // containers_a_pod)]
    pools = parse_pools({"web": {"instanceTypes": ["m6i.2xlarge", "c6i.4xlarge", "r6i.8xlarge"], "maxSize": 900}})
    state, port = ClusterState(), Port(pods)
    state.apply(Changed(Pod, pods))
    state.apply(
        Changed(Group, [one.empty_group("test") for one in groups_of(pools["web"], ["us-east-1a", "us-east-1b"])])
    )
    port.prepare(START)
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    before_mib, now = resident_mib(), START
    vertical = Vertical(None, port, Settings(), clock=lambda: now, submit=port.run, tell_loop=id, say=print)
    vertical.tell(Changed(LimitRange, complete=True))
    vertical.tell(Changed(Vpa, [read_vpa(vpa(f"app{app}", mode)) for app in range(VPAS)], complete=True))
    for number in range(PASSES):
        now = START + 60 * (number + 1)
        port.prepare(now)
        began, port.worker_seconds = time.process_time(), 0
        vertical.planned(Pass(snapshot=state, plan=None, now=now, took_seconds=0))
        loop_ms = 1000 * (time.process_time() - began - port.worker_seconds)
        print(
            f"pass {number}: {port.worker_seconds:.2f} s of CPU, {loop_ms:.0f} ms on the planner's thread, "
            f"{len(port.written)} statuses written"
        )
        vertical.tell(Changed(Vpa, port.written))
        port.written = []
    peak_mib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"memory: {resident_mib() - before_mib:.0f} MiB more, {peak_mib - before_mib:.0f} MiB at the peak")


def reviews(folder: Path) -> None:
    """From another process, over one TLS connection, as the API server calls."""
    certificate, key, feed = folder / "crt", folder / "key", Feed()
    write_certificate(certificate, key)
    rule = read_vpa(recommending(vpa("app"), main={"cpu": "587m", "memory": "250Mi"}))
    feed.tell(Changed(Vpa, [replace(rule, key=f"{rule.key}{n}", target=f"{rule.target}{n}") for n in range(VPAS)]))
    pem = key.read_bytes() + certificate.read_bytes()
    server = WebhookServer(("127.0.0.1", 0), {"/pods": lambda body: review_pod(body, feed)}, pem)
    process = multiprocessing.get_context("fork").Process(target=server.serve_forever, daemon=True)
    process.start()
    client = http.client.HTTPSConnection(*server.server_address, context=ssl.create_default_context(cafile=certificate))
    took_ms = []
    for n in range(REVIEWS):
        body = json.dumps(
            {"request": {"uid": "1", "object": owned(n, "", pod_template(f"app{n}", 50 + n, 50))}}
        ).encode()
        began = time.perf_counter()
        client.request("POST", "/pods", body)
        assert b"JSONPatch" in client.getresponse().read()
        took_ms.append(1000 * (time.perf_counter() - began))
    process.terminate()
    process.join()
    used, cuts = resource.getrusage(resource.RUSAGE_CHILDREN), statistics.quantiles(took_ms, n=100)
    cpu_ms = 1000 * (used.ru_utime + used.ru_stime) / REVIEWS
    print(f"webhook: median {cuts[49]:.2f} ms, 99th percentile {cuts[98]:.2f} ms, {cpu_ms:.2f} ms of CPU a review")


if __name__ == "__main__":
    passes(int(sys.argv[1]) if sys.argv[1:] else 2, sys.argv[2] if sys.argv[2:] else "Off")
    with tempfile.TemporaryDirectory() as scratch:
        reviews(Path(scratch))
