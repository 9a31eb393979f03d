"""One cluster, one cloud and the autoscaler as a black box, with the verbs that scenarios are written in."""

import time
from collections import Counter
from contextlib import ExitStack

from tests.support import stock_permissions
from tests.support.autoscaler import DISCOVERY_TAGS, RECONCILER, Autoscaler
from tests.support.aws import machines
from tests.support.aws.cloud import ZONES, Cloud, Group
from tests.support.aws.wire import AwsServer
from tests.support.control_plane import ControlPlane
from tests.support.kubelets import HOSTNAME, ZONE, Kubelets

APPS = "/apis/apps/v1/namespaces"
CONFIG_MAPS = "/api/v1/namespaces/kube-system/configmaps"
TEMPLATE_TAG = "k8s.io/cluster-autoscaler/node-template"
QUICK_SCALE_DOWN = (
    "--scale-down-unneeded-time=1s",
    "--scale-down-delay-after-add=1s",
    "--node-delete-delay-after-taint=1s",
    "--scan-interval=1s",
)
PATIENCE_SECONDS = 90  # Far more than anything needs: a deadline only ends a run that has already failed.


def pod_template(app, cpu_milli, memory_mib, gpus=0, annotations=None, **spec):
    """A pod about as wordy as those of real applications."""
    gpu = {machines.GPU: str(gpus)} if gpus else {}
    container = {
        "name": "main",
        "image": f"registry.example/{app}:1.0.0",
        "env": [{"name": f"SETTING_NUMBER_{n}", "value": f"value-of-setting-{n}"} for n in range(12)],
        "readinessProbe": {"httpGet": {"path": "/healthz", "port": 8080}},
        "resources": {"requests": {"cpu": f"{cpu_milli}m", "memory": f"{memory_mib}Mi"} | gpu, "limits": gpu},
    }
    return {
        "metadata": {"labels": {"app": app}, "annotations": annotations or {}},
        "spec": {"containers": [container]} | spec,
    }


def spread(app, key, **more):
    """A value for `topologySpreadConstraints`."""
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return [rule | {"labelSelector": {"matchLabels": {"app": app}}} | more]


def apart(app, key=HOSTNAME):
    """A value for `affinity`."""
    term = {"topologyKey": key, "labelSelector": {"matchLabels": {"app": app}}}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


class World:
    """A context manager. The autoscaler has Cluster Autoscaler's stock roles unless the rules are changed."""

    def __init__(self, folder, command=RECONCILER, controllers=True):
        self.folder, self.command = folder, command
        self.cluster_rules = stock_permissions.CLUSTER_RULES
        self.namespace_rules = stock_permissions.NAMESPACE_RULES
        self.api = ControlPlane(folder)
        self.cloud = Cloud()
        self.kubelets = Kubelets(self.api, self.cloud)
        self.autoscalers = []
        self.wanted = {}  # Replicas, by app.
        self._controllers = controllers
        self._starts = 0

    def __enter__(self):
        with ExitStack() as stack:
            self.aws = AwsServer(self.cloud)
            stack.callback(self.aws.stop)
            stack.enter_context(self.api)
            stack.callback(self.kill_autoscaler)
            self.kubelets.start()
            if self._controllers:
                self.api.start_scheduler()
                self.api.start_controllers()
            self._cleanup = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    # Arrange

    def pool(self, name, instance_type, zones=ZONES[:1], size=(0, 0, 100), labels=None, taints=(), **traits):
        """One group per zone, named like `web-a`; `size` is each group's (min, desired, max)."""
        labels = {"pool": name} | (labels or {})
        tags = DISCOVERY_TAGS | {f"{TEMPLATE_TAG}/label/{key}": value for key, value in labels.items()}
        tags |= {f"{TEMPLATE_TAG}/taint/{t['key']}": f"{t['value']}:{t['effect']}" for t in taints}
        tags |= traits.pop("tags", {})
        low, desired, high = size
        with self.cloud.lock:
            for zone in zones:
                key = f"{name}-{zone[-1]}"
                self.cloud.groups[key] = Group(
                    key, instance_type, zone, low, high, desired, labels, list(taints), dict(tags), **traits
                )
        self.until(lambda: self.kubelets.ready_nodes() >= self.nodes_paid_for(), "the first nodes to join")

    def deploy(self, app, replicas, cpu_milli, memory_mib=128, namespace="default", **pod):
        template = pod_template(app, cpu_milli, memory_mib, **pod)
        spec = {"replicas": replicas, "selector": {"matchLabels": {"app": app}}, "template": template}
        self.api.post(f"{APPS}/{namespace}/deployments", {"metadata": {"name": app}, "spec": spec})
        self.wanted[app] = replicas

    def place(self, app, replicas, cpu_milli, **pod):
        """Deploy onto the nodes there are; the scheduler spreads equal replicas over equal nodes."""
        self.deploy(app, replicas, cpu_milli, **pod)
        self.until(lambda: len(self.running(app)) == replicas, f"{app} to run")

    def strand(self, app, replicas, cpu_milli, memory_mib=128, **pod):
        """Deploy, and wait until the scheduler has given up on every replica."""
        self.deploy(app, replicas, cpu_milli, memory_mib, **pod)
        self.until(lambda: sum(p.unschedulable for p in self.pods(app)) == replicas, f"{app} to be unschedulable")

    def scale(self, app, replicas):
        self.api.patch(f"{APPS}/default/deployments/{app}/scale", {"spec": {"replicas": replicas}})
        self.wanted[app] = replicas

    def daemon_set(self, app, cpu_milli, memory_mib=128, **pod):
        everywhere = {"priorityClassName": "system-node-critical", "tolerations": [{"operator": "Exists"}]}
        template = pod_template(app, cpu_milli, memory_mib, **everywhere | pod)
        spec = {"selector": {"matchLabels": {"app": app}}, "template": template}
        self.api.post(f"{APPS}/kube-system/daemonsets", {"metadata": {"name": app}, "spec": spec})

    def budget(self, app, **limit):
        spec = {"selector": {"matchLabels": {"app": app}}} | limit
        path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
        self.api.post(path, {"metadata": {"name": app}, "spec": spec})
        self.until(lambda: self.api.get(f"{path}/{app}")["status"].get("observedGeneration"), "the budget's status")

    # The autoscaler

    def start_autoscaler(self, *flags, boot_seconds=1):
        self.kubelets.boot_seconds = boot_seconds
        self._starts += 1
        kubeconfig = self.api.kubeconfig_for("cluster-autoscaler", self.cluster_rules, self.namespace_rules)
        log_path = self.folder / f"autoscaler-{self._starts}.log"
        self.autoscalers.append(Autoscaler(self.command, flags, kubeconfig, self.aws.url, log_path))
        return self.autoscalers[-1]

    def await_autoscaler(self):
        """Wait until it has seen the cluster and the cloud, which its status shows by naming a group."""
        self.until(lambda: any(name in self.status() for name in self.cloud.groups), "the autoscaler's status")

    def forget_status(self):
        """Blank the status, and keep the memory beside it, so that `await_autoscaler` waits for a successor."""
        if self.status():
            self.api.patch(f"{CONFIG_MAPS}/cluster-autoscaler-status", {"data": {"status": ""}})

    def kill_autoscaler(self, only=None):
        for autoscaler in [only] if only else list(self.autoscalers):
            self.autoscalers.remove(autoscaler)
            autoscaler.kill()

    # Observe

    def sizes(self):
        with self.cloud.lock:
            return {name: group.size for name, group in self.cloud.groups.items() if group.size}

    def nodes_paid_for(self):
        return sum(self.sizes().values())

    def pods(self, app):
        return [pod for pod in self.kubelets.pods.values() if pod.app == app]

    def running(self, app):
        return [pod for pod in self.pods(app) if pod.running]

    def all_running(self):
        counts = Counter(pod.app for pod in self.kubelets.pods.values() if pod.running)
        return all(counts[app] == replicas for app, replicas in self.wanted.items())

    def zones_of(self, app):
        nodes = self.kubelets.nodes
        return Counter(nodes[pod.node]["metadata"]["labels"][ZONE] for pod in self.running(app))

    def tainted_nodes(self):
        return {name for name, node in self.kubelets.nodes.items() if node["spec"].get("taints")}

    def events(self, reason):
        return self.api.items(f"/api/v1/events?fieldSelector=reason={reason}")

    def status(self):
        found = self.api.items(f"{CONFIG_MAPS}?fieldSelector=metadata.name=cluster-autoscaler-status")
        return found[0].get("data", {}).get("status", "") if found else ""

    def until(self, holds, what, seconds=PATIENCE_SECONDS):
        """Return the seconds it took."""
        start = time.monotonic()
        while not holds():
            self._expect(time.monotonic() - start < seconds, f"waited {seconds:g} s for {what}")
            time.sleep(0.1)
        return time.monotonic() - start

    def hold(self, seconds, holds=lambda: True, otherwise=""):
        end = time.monotonic() + seconds
        while time.monotonic() < end:
            self._expect(holds(), otherwise)
            time.sleep(0.1)

    def settles_at(self, sizes):
        """Every pod runs, and the groups are and stay at exactly `sizes`."""
        self.until(self.all_running, "every pod to run")
        self.hold(2, lambda: self.sizes() == sizes, f"expected {sizes}")

    def shrinks_to(self, sizes):
        self.until(lambda: self.sizes() == sizes and self.all_running(), f"the groups to shrink to {sizes}")
        self.settles_at(sizes)

    def _expect(self, holds, otherwise):
        if not all(autoscaler.alive for autoscaler in self.autoscalers):
            raise AssertionError(f"the autoscaler exited; logs are in {self.folder}")
        if not holds:
            raise AssertionError(f"{otherwise}; groups are at {self.sizes()}; logs are in {self.folder}")
