"""A real Kubernetes control plane on loopback, and a thin JSON client for it."""

import json
import os
import secrets
import shutil
import threading
import time
from contextlib import suppress

import urllib3

from tests.support import tools
from tests.support.certificates import write_certificate
from tests.support.processes import Child, free_port

RBAC = "/apis/rbac.authorization.k8s.io/v1"
CONTROLLERS = (
    "deployment",
    "replicaset",
    "statefulset",
    "daemonset",
    "job",
    "disruption",
    "garbagecollector",
    "resourcequota",
    "persistentvolume-binder",
    "horizontalpodautoscaling",
)
START_SECONDS = 180


class ApiError(Exception):
    def __init__(self, status, body):
        super().__init__(f"{status}: {body[:600]!r}")
        self.status = status


class ControlPlane:
    """etcd and kube-apiserver, with RBAC on. The scheduler and the controllers start only when asked for.

    Use it as a context manager. Its own calls, and `kubeconfig`, are an administrator's.
    """

    def __init__(self, folder, api_flags=()):
        self.folder = folder
        self._api_flags = api_flags
        self.url = f"https://127.0.0.1:{free_port()}"
        self.token = secrets.token_hex()
        self.certificate, self.key = folder / "loopback.crt", folder / "loopback.key"
        self.stopped = threading.Event()
        self._etcd_url = f"http://127.0.0.1:{free_port()}"
        self._children = {}
        write_certificate(self.certificate, self.key)
        self.kubeconfig = self._write_kubeconfig("admin", self.token)
        self._http = urllib3.PoolManager(maxsize=32, ca_certs=str(self.certificate), retries=False)

    def __enter__(self):
        try:
            self._start_etcd()
            self.start_api()
            for namespace in ("default", "kube-system"):
                self._add_service_account(namespace, "default")
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    # Processes

    def start_api(self):
        """Start the API server, or start it again after `stop_api`, with the same address and data."""
        tokens = self.folder / "tokens.csv"
        tokens.write_text(f"{self.token},admin,admin,system:masters\n")
        self._spawn(
            "kube-apiserver",
            f"--etcd-servers={self._etcd_url}",
            f"--tls-cert-file={self.certificate}",
            f"--tls-private-key-file={self.key}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            f"--secure-port={urllib3.util.parse_url(self.url).port}",
            "--authorization-mode=RBAC",
            f"--token-auth-file={tokens}",
            f"--service-account-key-file={self.certificate}",
            f"--service-account-signing-key-file={self.key}",
            "--service-account-issuer=https://127.0.0.1",
            "--service-cluster-ip-range=127.96.0.0/16",
            "--allow-privileged",
            "--disable-admission-plugins=TaintNodesByCondition",  # No node controller runs to lift its taint.
            "--enable-priority-and-fairness=false",
            *self._api_flags,
        )
        self._await_ready()

    def stop_api(self):
        self._children.pop("kube-apiserver").kill()

    def restart_api(self):
        self.stop_api()
        self.start_api()

    def start_scheduler(self, **configuration):
        """`configuration` holds fields of a KubeSchedulerConfiguration; `clientConnection` can raise its rate limit."""
        connection = {"kubeconfig": str(self.kubeconfig)} | configuration.pop("clientConnection", {})
        path = self.folder / "scheduler.json"
        header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
        alone = {"leaderElection": {"leaderElect": False}, "clientConnection": connection}
        path.write_text(json.dumps(header | alone | configuration))
        self._spawn("kube-scheduler", f"--config={path}", "--secure-port=0")

    def stop_scheduler(self):
        self._children.pop("kube-scheduler").kill()

    def start_controllers(self, *flags, controllers=CONTROLLERS):
        self._spawn(
            "kube-controller-manager",
            f"--kubeconfig={self.kubeconfig}",
            "--leader-elect=false",
            "--secure-port=0",
            f"--controllers={','.join(controllers)}",
            *flags,
        )

    def stop(self):
        self.stopped.set()
        while self._children:
            self._children.popitem()[1].kill()
        shutil.rmtree(self.folder / "etcd", ignore_errors=True)

    # The client

    def call(self, method, path, body=None, content="application/json"):
        reply = self._http.request(
            method,
            self.url + path,
            body=None if body is None else json.dumps(body),
            headers={"Authorization": f"Bearer {self.token}", "Content-Type": content},
            timeout=60,
        )
        if reply.status >= 300:
            raise ApiError(reply.status, reply.data)
        return json.loads(reply.data) if reply.data.startswith(b"{") else {}

    def get(self, path):
        return self.call("GET", path)

    def items(self, path):
        """The objects of a collection, each with the `kind` and `apiVersion` that a list leaves out."""
        listed = self.get(path)
        header = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
        return [header | item for item in listed["items"]]

    def post(self, path, body):
        return self.call("POST", path, body)

    def patch(self, path, body):
        return self.call("PATCH", path, body, "application/merge-patch+json")

    def delete(self, path):
        """Delete an object or a whole collection, with no grace period."""
        return self.call("DELETE", path, {"gracePeriodSeconds": 0, "propagationPolicy": "Background"})

    def follow(self, path, on_event):
        """Feed every present and future object under `path` to `on_event(type, object)`, from a thread."""

        def run():
            version = ""
            while not self.stopped.is_set():
                with suppress(urllib3.exceptions.HTTPError):
                    for event in self._watch(path, version):
                        version = event["object"]["metadata"].get("resourceVersion", "")
                        if event["type"] != "ERROR":
                            on_event(event["type"], event["object"])
                self.stopped.wait(0.1)

        threading.Thread(target=run, daemon=True).start()

    # Identities

    def add_namespace(self, name, labels=None):
        """A namespace that admits pods."""
        self.post("/api/v1/namespaces", {"metadata": {"name": name, "labels": labels or {}}})
        self._add_service_account(name, "default")

    def kubeconfig_for(self, name, cluster_rules=(), namespace_rules=(), namespace="kube-system"):
        """A kubeconfig with a token of the ServiceAccount `name`, which is made if new and bound to any rules given."""
        self._add_service_account(namespace, name)
        account = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
        if cluster_rules:
            self._grant(account, "ClusterRole", RBAC, cluster_rules)
        if namespace_rules:
            self._grant(account, "Role", f"{RBAC}/namespaces/{namespace}", namespace_rules)
        issued = self.post(f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token", {"spec": {}})
        return self._write_kubeconfig(f"{namespace}.{name}", issued["status"]["token"])

    def _grant(self, account, kind, scope, rules):
        metadata = {"name": account["name"]}
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind} | metadata
        bodies = {kind: {"rules": list(rules)}, f"{kind}Binding": {"roleRef": role, "subjects": [account]}}
        for resource, body in bodies.items():  # A PUT creates these kinds too.
            self.call("PUT", f"{scope}/{resource.lower()}s/{account['name']}", {"metadata": metadata} | body)

    def _add_service_account(self, namespace, name):
        try:
            self.post(f"/api/v1/namespaces/{namespace}/serviceaccounts", {"metadata": {"name": name}})
        except ApiError as error:
            if error.status != 409:
                raise

    def _write_kubeconfig(self, user, token):
        cluster = {"server": self.url, "certificate-authority": str(self.certificate)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": user, "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": user}}],
        }
        path = self.folder / f"{user}.kubeconfig"
        path.write_text(json.dumps(config))
        return path

    def _watch(self, path, version):
        reply = self._http.request(
            "GET",
            f"{self.url}{path}?watch=1&resourceVersion={version or 0}",
            headers={"Authorization": f"Bearer {self.token}"},
            preload_content=False,
        )
        if reply.status == 200:
            yield from map(json.loads, reply)
        reply.close()

    def _start_etcd(self):
        peer = f"http://127.0.0.1:{free_port()}"
        self._spawn(
            "etcd",
            f"--data-dir={self.folder / 'etcd'}",
            f"--listen-client-urls={self._etcd_url}",
            f"--advertise-client-urls={self._etcd_url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            "--quota-backend-bytes=8000000000",
            "--unsafe-no-fsync",
            "--heartbeat-interval=20",  # A lone member still waits out one election before it serves.
            "--election-timeout=100",
        )

    def _spawn(self, program, *flags):
        command = [tools.bin_folder("control-plane") / program, *flags]
        environment = os.environ | {"GOGC": "400"}  # Memory is cheaper here than CPU.
        self._children[program] = Child(command, self.folder / f"{program}.log", environment)

    def _await_ready(self):
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            for program, child in self._children.items():
                if not child.alive:
                    raise RuntimeError(f"{program} exited:\n{child.log()[-2000:]}")
            with suppress(ApiError, urllib3.exceptions.HTTPError):
                for path in ("/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"):
                    self.get(path)
                return
            time.sleep(0.1)
        raise RuntimeError(f"kube-apiserver did not become ready: see {self.folder}")
