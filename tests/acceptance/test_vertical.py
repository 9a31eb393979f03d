"""The reconciler and the webhook, as two processes with the Autoscaler's own roles, on one real control plane.

Every workload is made at the start, in a namespace of its name, so that they all run their course together.
"""

import json
import subprocess
import threading
import time
from base64 import b64decode, b64encode
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest

from components.vertical import declare_webhook
from reconciler.cli.webhook_server import WebhookServer
from reconciler.control.ports import Refused
from reconciler.control.vertical_ports import Unresizable
from reconciler.kube.api import connect
from reconciler.kube.vertical import KubeVertical
from reconciler.kube.vertical_certificates import CONFIGURATION_PATH, refresh_certificate
from reconciler.model import manifests, rbac
from reconciler.model.quantities import MIB, parse_amount
from tests.support.autoscaler import RECONCILER
from tests.support.control_plane import ApiError
from tests.support.metrics_api import MetricsApi, pod_metrics, timestamp
from tests.support.processes import Child, free_port, loopback_environment
from tests.support.pulumi_mocks import run_program
from tests.support.vertical import container, cpu_hpa, read_vpa, recommending, vpa
from tests.support.world import World

pytestmark = [pytest.mark.real, pytest.mark.xdist_group("vertical")]

VPA_API = "/apis/autoscaling.k8s.io/v1/namespaces"
CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/verticalpodautoscalers.autoscaling.k8s.io"
LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
WEBHOOKS = CONFIGURATION_PATH.rpartition("/")[0]
SMALL = {"cpu": "50m", "memory": "50Mi"}
LOAD = {"cpu": "500000000n", "memory": "102400Ki"}
RAISED = {"cpu": 587, "memory": 250 * MIB}
PROMPT = ("--scan-interval=1s", "--vpa-interval=2s", "--node-delete-delay-after-taint=1s")
MODES = ("Off", "Initial", "Recreate", "Auto", "InPlaceOrRecreate", "InPlace")


class Stage:
    def __init__(self, world):
        self.world, self.api, self.until = world, world.api, world.until
        self.loads = {}  # By namespace.
        self.originals = {}  # The uids of each namespace's first pods.

    def deploy(self, name, replicas=2, *, pool="roomy", containers=None, load=LOAD, labels=None, app="web"):
        if name not in self.loads:
            self.api.add_namespace(name)
            self.loads[name] = load
        spec = {"containers": containers or [container("nginx", SMALL)], "nodeSelector": {"pool": pool}}
        template = {"metadata": {"labels": {"app": app} | (labels or {})}, "spec": spec}
        body = {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template}
        self.api.post(f"/apis/apps/v1/namespaces/{name}/deployments", {"metadata": {"name": app}, "spec": body})

    def govern(self, namespace, mode="Recreate", *, name="web", **policy):
        self.api.post(
            f"{VPA_API}/{namespace}/verticalpodautoscalers",
            vpa(name, mode, target="web", namespace=namespace, **policy),
        )

    def advise(self, namespace, **targets):
        """As a recommender other than ours."""
        self.api.add_namespace(namespace)
        manifest = vpa("web", "Initial", kind="StatefulSet", namespace=namespace)
        manifest["spec"]["recommenders"] = [{"name": "other"}]
        path = f"{VPA_API}/{namespace}/verticalpodautoscalers"
        self.api.post(path, manifest)
        self.api.patch(f"{path}/web/status", recommending({}, **targets))

    def try_pod(self, namespace, *containers, labels=None):
        """The resources that a new pod's containers would be admitted with."""
        owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "web", "uid": "1", "controller": True}
        metadata = {"generateName": "web-", "ownerReferences": [owner], "labels": labels or {}}
        body = {"metadata": metadata, "spec": {"containers": list(containers) or [container("nginx", SMALL)]}}
        admitted = self.api.post(f"/api/v1/namespaces/{namespace}/pods?dryRun=All", body)
        return [one["resources"] for one in admitted["spec"]["containers"]]

    def pods(self, name):
        listed = self.api.items(f"/api/v1/namespaces/{name}/pods?labelSelector=app=web")
        return [pod for pod in listed if "deletionTimestamp" not in pod["metadata"]]

    def requests(self, name):
        each = (pod["spec"]["containers"][0]["resources"].get("requests", {}) for pod in self.pods(name))
        return [{resource: parse_amount(resource, amount) for resource, amount in one.items()} for one in each]

    def survivors(self, name):
        return len(self.originals[name] & {pod["metadata"]["uid"] for pod in self.pods(name)})

    def status(self, namespace, name="web"):
        return self.api.get(f"{VPA_API}/{namespace}/verticalpodautoscalers/{name}").get("status", {})

    def recommendation(self, namespace):
        def listed():
            return self.status(namespace).get("recommendation", {}).get("containerRecommendations")

        self.until(listed, f"a recommendation in {namespace}")
        return listed()[0]

    def says(self, namespace, topic, reason, name="web"):
        def found():
            conditions = self.status(namespace, name).get("conditions", ())
            return [one for one in conditions if (one["type"], one.get("reason")) == (topic, reason)]

        self.until(found, f"{namespace}/{name} to say {topic}: {reason}")

    def were_kept_waiting(self, name):
        return any(event["metadata"]["namespace"] == name for event in self.world.events("FailedScheduling"))

    def evictions(self, name):
        return sum(f"/{name}/" in pod.path for pod in self.world.kubelets.evicted)

    def is_raised(self, name, expected=RAISED, replicas=2):
        self.until(lambda: self.requests(name) == [expected] * replicas, f"the pods in {name} to be resized")

    def metrics(self, _query):
        running = (pod.path.split("/")[-3::2] for pod in self.world.kubelets.pods.values() if pod.running)
        return [
            pod_metrics(name, {"nginx": self.loads[ns]}, namespace=ns) for ns, name in running if self.loads.get(ns)
        ]

    def start_webhook(self):
        declared = run_program(lambda: declare_webhook("tidepool", "kube-system", lambda _: None))
        configuration, address = declared.one("MutatingWebhookConfiguration").inputs, f"127.0.0.1:{free_port()}"
        for webhook in configuration["webhooks"]:
            webhook["clientConfig"] = {"url": f"https://{address}{webhook['clientConfig']['service']['path']}"}
            webhook["timeoutSeconds"] = 30  # The tests' machine may be busy.
        configuration["webhooks"][0]["namespaceSelector"] = {
            "matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["unchanged"]}]
        }
        self.api.post(WEBHOOKS, configuration)
        self.api.post("/api/v1/namespaces/kube-system/secrets", declared.one("Secret").inputs)
        self.kubeconfig = self.api.kubeconfig_for("cluster-autoscaler")
        command = [*RECONCILER, "webhook", f"--kubeconfig={self.kubeconfig}", f"--address={address}"]
        self.webhook = Child(command, self.world.folder / "webhook.log", loopback_environment())


def arrange(stage):
    api, ballast = stage.api, [container("ballast", {"cpu": "1700m"})]
    for name in (*map(str.lower, MODES), "budget", "quota", "hpa", "rivals", "unchanged", "restored"):
        stage.deploy(name)
    stage.deploy("best-effort", containers=[container("nginx")])
    stage.deploy("capped", 1, pool="small", load={"cpu": "9", "memory": "1Gi"})
    stage.deploy("killed", 1, containers=[container("nginx", {"cpu": "50m", "memory": "400Mi"})], load=None)
    stage.deploy("oversized", 3, containers=[container("nginx", {"cpu": "1", "memory": "2Gi"})])
    stage.deploy("drained", pool="drained", load={"cpu": "1", "memory": "100Mi"})
    for name, replicas in (("room", 2), ("deferred", 2)):
        stage.deploy(name, replicas, pool=name)
        stage.deploy(name, 1, pool=name, containers=ballast, app="ballast")
    budget = {"metadata": {"name": "web"}, "spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": "web"}}}}
    api.post("/apis/policy/v1/namespaces/budget/poddisruptionbudgets", budget)
    api.post("/apis/autoscaling/v2/namespaces/hpa/horizontalpodautoscalers", cpu_hpa("web", namespace="hpa", most=2))
    stage.until(lambda: sum(pod.running for pod in stage.world.kubelets.pods.values()) == 39, "the pods to run")
    api.post("/api/v1/namespaces/quota/resourcequotas", {"metadata": {"name": "q"}, "spec": {"hard": {"cpu": "400m"}}})
    stage.originals = {name: {pod["metadata"]["uid"] for pod in stage.pods(name)} for name in stage.loads}


def add_vpas(stage):
    histogram = {"referenceTimestamp": timestamp(datetime.now(UTC).timestamp()), "totalWeight": 900.5}
    saved = {"version": "v3", "totalSamplesCount": 9, "cpuHistogram": histogram | {"bucketWeights": {"36": 10_000}}}
    checkpoint = {"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscalerCheckpoint", "status": saved}
    checkpoint |= {"metadata": {"name": "web-nginx"}, "spec": {"vpaObjectName": "web", "containerName": "nginx"}}
    stage.api.post(f"{VPA_API}/restored/verticalpodautoscalercheckpoints", checkpoint)
    modes = {mode.lower(): mode for mode in MODES} | dict.fromkeys(("budget", "quota", "unchanged", "room"), "Recreate")
    modes |= dict.fromkeys(("hpa", "rivals", "best-effort", "killed", "deferred"), "Auto")
    for name, mode in (modes | dict.fromkeys(("capped", "restored", "oversized"), "Off")).items():
        stage.govern(name, mode)
    stage.govern("drained", "Initial")
    stage.govern("rivals", "Auto", name="younger", maxAllowed={"cpu": "100m"})


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with ExitStack() as stack:
        world = stack.enter_context(World(tmp_path_factory.mktemp("vertical")))
        world.cluster_rules, world.namespace_rules = rbac.CLUSTER_RULES, rbac.namespace_rules()
        stage = Stage(world)
        world.pool("roomy", "m5.8xlarge", size=(1, 1, 1))
        for name in ("small", "room", "deferred", "drained"):
            world.pool(name, "m5.large", size=(1, 1, 3))
        stack.enter_context(MetricsApi(world.api, stage.metrics))
        # Before the webhook has installed the CRDs.
        stage.reconciler = world.start_autoscaler(*PROMPT, "--vpa-evictions-per-minute=600")
        arrange(stage)
        world.await_autoscaler()
        stage.start_webhook()
        stack.callback(lambda: stage.webhook.alive and stage.webhook.kill())
        world.until(lambda: "Serving on" in stage.webhook.log(), "the webhook")
        add_vpas(stage)
        yield stage


def test_nginx_at_50m_and_50mi_under_load_is_raised_by_eviction(stage):
    stage.is_raised("recreate")
    assert stage.survivors("recreate") == 0
    assert {pod["metadata"]["annotations"]["tidepool.io/sized-by"] for pod in stage.pods("recreate")} == {"web"}


@pytest.mark.parametrize("name", ["auto", "inplaceorrecreate", "inplace"])
def test_pods_are_resized_in_place(stage, name):
    stage.is_raised(name)
    assert stage.survivors(name) == 2


def test_auto_evicts_a_pod_whose_resize_the_api_server_refuses(stage):
    stage.is_raised("best-effort")
    assert stage.survivors("best-effort") == 0


@pytest.mark.parametrize(("name", "largest"), [("off", 50), ("initial", 587)])
def test_off_only_recommends_and_initial_only_sizes_new_pods(stage, name, largest):
    assert stage.recommendation(name)["target"] == {"cpu": "587m", "memory": str(250 * MIB)}
    stage.api.patch(f"/apis/apps/v1/namespaces/{name}/deployments/web/scale", {"spec": {"replicas": 3}})
    stage.until(lambda: len(stage.pods(name)) == 3, "a third pod")
    assert (sorted(one["cpu"] for one in stage.requests(name)), stage.survivors(name)) == ([50, 50, largest], 2)


@pytest.mark.parametrize(("name", "reason"), [("budget", "DisruptionBudget"), ("quota", "ResourceQuota")])
def test_a_budget_or_a_quota_holds_evictions_back(stage, name, reason):
    stage.says(name, "UpdatesHeld", reason)
    assert stage.survivors(name) == 2


def test_a_new_pod_keeps_its_size_if_a_quota_would_refuse_a_larger_one(stage):
    stage.recommendation("quota")
    stage.api.patch("/apis/apps/v1/namespaces/quota/deployments/web/scale", {"spec": {"replicas": 3}})
    stage.until(lambda: [one["cpu"] for one in stage.requests("quota")] == [50] * 3, "a third pod")


def test_a_recommendation_is_capped_to_its_pool(stage):
    stage.says("capped", "CappedByNodePools", "NoLargerNode")
    found = stage.recommendation("capped")
    assert (found["target"]["cpu"], parse_amount("cpu", found["uncappedTarget"]["cpu"]) > 9000) == ("1930m", True)


def test_a_node_is_bought_and_ready_before_a_pod_that_needs_it_is_evicted(stage):
    stage.is_raised("room")
    assert stage.world.sizes()["room-a"] == 2
    assert not stage.were_kept_waiting("room")


def test_a_drain_makes_room_for_pods_at_the_size_that_they_will_be_admitted_at(stage):
    stage.recommendation("drained")
    node = stage.pods("drained")[0]["spec"]["nodeName"]
    subprocess.run([*RECONCILER, "node", "drain", node, f"--kubeconfig={stage.api.kubeconfig}"], check=True)
    stage.is_raised("drained", RAISED | {"cpu": 1168})
    stage.until(lambda: node not in stage.world.kubelets.nodes, "the node to go")
    assert (stage.world.sizes()["drained-a"], stage.were_kept_waiting("drained")) == (2, False)


def test_a_deferred_resize_buys_a_node(stage):
    stage.is_raised("deferred")
    assert stage.world.sizes()["deferred-a"] == 1
    pod = stage.pods("deferred")[0]
    deferred = [*pod["status"]["conditions"], {"type": "PodResizePending", "status": "True", "reason": "Deferred"}]
    stage.api.patch(
        f"/api/v1/namespaces/deferred/pods/{pod['metadata']['name']}/status", {"status": {"conditions": deferred}}
    )
    stage.until(lambda: stage.world.sizes()["deferred-a"] == 2, "a second node")


def test_cpu_is_left_to_an_hpa_and_memory_is_still_managed(stage):
    stage.says("hpa", "ResourceLeftToHPA", "SameResource")
    stage.is_raised("hpa", RAISED | {"cpu": 50})


def test_the_older_of_two_vpas_wins(stage):
    stage.says("rivals", "Superseded", "OlderVpaWins", name="younger")
    stage.is_raised("rivals")


def test_evictions_stop_when_a_replacement_comes_back_unchanged(stage):
    stage.says("unchanged", "EvictionsStopped", "ReplacementUnchanged")
    assert stage.evictions("unchanged") == 1


def test_a_kill_before_any_metric_raises_memory_alone(stage):
    now = timestamp(datetime.now(UTC).timestamp())
    state = {"terminated": {"reason": "OOMKilled", "exitCode": 137, "startedAt": now, "finishedAt": now}}
    status = {"name": "nginx", "image": "nginx", "imageID": "", "ready": False, "restartCount": 1, "lastState": state}
    path = f"/api/v1/namespaces/killed/pods/{stage.pods('killed')[0]['metadata']['name']}/status"
    stage.api.patch(path, {"status": {"containerStatuses": [status]}})
    stage.until(lambda: stage.requests("killed")[0]["memory"] > 400 * MIB, "more memory")
    (found,) = stage.requests("killed")
    assert found == {"cpu": 50, "memory": pytest.approx(500 * MIB * 1.15, rel=0.07)}


def test_checkpoints_are_read_and_written(stage):
    assert stage.recommendation("restored")["target"]["cpu"] == "1168m"
    path = f"{VPA_API}/restored/verticalpodautoscalercheckpoints/web-nginx"
    stage.until(lambda: stage.api.get(path)["status"]["totalSamplesCount"] > 9, "the checkpoint to be written")
    assert stage.api.get(path)["status"]["cpuHistogram"]["bucketWeights"]["36"] == 10_000
    assert stage.api.get(path.replace("restored", "off"))["status"]["cpuHistogram"]["bucketWeights"] == {"25": 10_000}


def test_a_pod_that_has_taken_anothers_name_is_not_resized(stage):
    manifest = stage.pods("oversized")[0]
    pod = manifests.read(manifest | {"metadata": manifest["metadata"] | {"uid": "earlier"}})
    with pytest.raises(Unresizable, match="uid"):
        KubeVertical(connect(str(stage.kubeconfig)), "kube-system").resize(
            pod, manifests.read(stage.pods("auto")[0]).sizing
        )


def test_limits_keep_their_ratio_within_a_limit_range_and_other_resources_are_kept(stage):
    stage.advise("ranged", nginx={"cpu": "2", "memory": "200Mi"})
    limits = [{"type": "Container", "max": {"cpu": "3"}}]
    stage.api.post("/api/v1/namespaces/ranged/limitranges", {"metadata": {"name": "r"}, "spec": {"limits": limits}})
    gpu = {"nvidia.com/gpu": "1"}
    expected = {
        "requests": {"cpu": "1", "memory": str(200 * MIB)} | gpu,
        "limits": {"cpu": "3", "memory": str(400 * MIB)} | gpu,
    }
    nginx = container("nginx", SMALL, {"cpu": "150m", "memory": "100Mi"} | gpu)
    stage.until(lambda: stage.try_pod("ranged", nginx) == [expected], "a pod to be sized")
    assert stage.try_pod("ranged", labels={"app.kubernetes.io/name": "tidepool"})[0]["requests"] == SMALL


def test_a_sidecar_that_a_later_webhook_injects_is_sized(stage):
    def inject(body):
        patch = [{"op": "add", "path": "/spec/containers/-", "value": container("proxy", {"cpu": "1m"})}]
        review = json.loads(body)
        answer = {"uid": review.pop("request")["uid"], "allowed": True, "patchType": "JSONPatch"}
        return json.dumps(
            review | {"response": answer | {"patch": b64encode(json.dumps(patch).encode()).decode()}}
        ).encode()

    certificate = stage.api.certificate.read_bytes()
    with WebhookServer(("127.0.0.1", 0), {"/": inject}, stage.api.key.read_bytes() + certificate) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        injector = stage.api.get(CONFIGURATION_PATH)["webhooks"][0] | {
            "clientConfig": {
                "url": f"https://127.0.0.1:{server.server_address[1]}/",
                "caBundle": b64encode(certificate).decode(),
            },
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "meshed"}},
            "reinvocationPolicy": "Never",
        }
        stage.api.post(WEBHOOKS, {"metadata": {"name": "z-injector"}, "webhooks": [injector]})
        stage.advise("meshed", nginx={"cpu": "300m"}, proxy={"cpu": "70m"})
        stage.until(lambda: [one["requests"]["cpu"] for one in stage.try_pod("meshed")] == ["300m", "70m"], "both")
        server.shutdown()


def test_a_vpa_that_makes_no_sense_is_refused(stage):
    with pytest.raises(ApiError, match=r"minAllowed cpu \(2\) is above maxAllowed \(1\)"):
        stage.govern("off", name="bad", minAllowed={"cpu": 2}, maxAllowed={"cpu": 1})


def test_recommend_lists_the_largest_saving_first(stage):
    stage.recommendation("oversized")

    def run(*flags):
        command = [*RECONCILER, "recommend", f"--kubeconfig={stage.api.kubeconfig}", *flags]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    listed = json.loads(run("-o", "json"))
    assert (listed[0]["vpa"], listed[0]["pods"], listed[0]["recommendedMillicores"]) == ("oversized/web", 3, 587)
    assert listed[0]["usdPerMonth"] > 0 > listed[-1]["usdPerMonth"]
    assert "1 -> 587m  2Gi -> 250Mi" in run("-n", "oversized")


def test_crds_that_exist_are_left_alone(stage):
    theirs = stage.api.patch(CRD, {"spec": {"names": {"shortNames": ["theirs"]}}})["spec"]
    assert KubeVertical(connect(str(stage.kubeconfig)), "kube-system").install_definitions()
    assert stage.api.get(CRD)["spec"] == theirs


def test_both_stand_aside_while_upstreams_admission_controller_holds_its_lease(stage):
    stage.advise("aside", nginx={"cpu": "300m"})
    stage.until(lambda: stage.try_pod("aside")[0]["requests"]["cpu"] == "300m", "a pod to be sized")
    spec = {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}
    stage.api.post(LEASES, {"metadata": {"name": "vpa-admission-controller"}, "spec": spec})
    stage.until(lambda: stage.reconciler.lines_with("Standing aside"), "the reconciler to say so")
    stage.until(lambda: stage.try_pod("aside")[0]["requests"] == SMALL, "the webhook to stand aside")
    stage.api.delete(f"{LEASES}/vpa-admission-controller")


def test_the_autoscalers_roles_were_enough_for_all_of_that(stage):
    logs = stage.webhook.log() + stage.reconciler.log()
    assert not [words for words in ("forbidden", "webhook cannot", "Vertical scaling cannot") if words in logs]


def test_after_a_restart_evictions_come_no_faster_than_the_rate_limit(stage):
    stage.world.kill_autoscaler()
    stage.deploy("paced", 8)
    stage.until(lambda: [pod["status"]["phase"] for pod in stage.pods("paced")] == ["Running"] * 8, "the pods to run")
    stage.govern("paced")
    began_at = time.monotonic()
    stage.reconciler = stage.world.start_autoscaler(*PROMPT, "--vpa-evictions-per-minute=10")
    stage.until(lambda: stage.evictions("paced"), "an eviction")
    stage.world.hold(1, lambda: stage.evictions("paced") <= (time.monotonic() - began_at) / 6, "there was a burst")


def test_a_crd_too_old_to_have_a_status_is_named(stage):
    port, gone = KubeVertical(connect(str(stage.kubeconfig)), "kube-system"), read_vpa(vpa("gone"))
    port.write_status(gone)
    versions = stage.api.get(CRD)["spec"]["versions"]
    stage.api.patch(CRD, {"spec": {"versions": [versions[0] | {"subresources": {}}]}})
    stage.until(lambda: "/status" not in str(stage.api.get("/apis/autoscaling.k8s.io/v1")), "the old CRD")
    with pytest.raises(Refused, match="no status subresource"):
        port.write_status(gone)
    stage.api.patch(CRD, {"spec": {"versions": versions}})


def test_with_the_webhook_down_pods_are_still_created(stage):
    stage.webhook.kill()
    stage.api.patch("/apis/apps/v1/namespaces/recreate/deployments/web/scale", {"spec": {"replicas": 3}})
    stage.until(lambda: len(stage.pods("recreate")) == 3, "a third pod")
    assert min(one["cpu"] for one in stage.requests("recreate")) == 50


def test_a_new_certificate_is_trusted_an_hour_before_it_is_served(stage):
    if stage.webhook.alive:
        stage.webhook.kill()
    api, now = connect(str(stage.kubeconfig)), datetime.now(UTC)

    def after(**later):
        served = refresh_certificate(api, "kube-system", now + timedelta(**later))
        trusted = b64decode(stage.api.get(CONFIGURATION_PATH)["webhooks"][0]["clientConfig"]["caBundle"])
        assert served[served.index(b"-----BEGIN CERT") :] in trusted
        assert b"PRIVATE" not in trusted
        return served, trusted.count(b"BEGIN")

    first = after(days=0)[0]
    assert [after(days=59), after(days=61)] == [(first, 1), (first, 2)]
    second, trusted = after(days=61, hours=2)
    assert (second != first, trusted, after(days=91)) == (True, 2, (second, 1))
