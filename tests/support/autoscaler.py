"""The autoscaler as its users meet it: a process with Cluster Autoscaler's flags, a log and an HTTP port."""

import sys

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from tests.support.processes import Child, free_port, loopback_environment

RECONCILER = (sys.executable, "-m", "reconciler")
DISCOVERY_TAGS = {"k8s.io/cluster-autoscaler/enabled": "true", "k8s.io/cluster-autoscaler/test": "owned"}


class Autoscaler(Child):
    def __init__(self, command, flags, kubeconfig, aws_url, log_path):
        self._address = f"127.0.0.1:{free_port()}"
        usual = (
            "--cloud-provider=aws",
            f"--node-group-auto-discovery=asg:tag={','.join(DISCOVERY_TAGS)}",
            f"--kubeconfig={kubeconfig}",
            f"--address={self._address}",
            "--leader-elect=false",
        )
        super().__init__([*command, *usual, *flags], log_path, loopback_environment(aws_url))

    def lines_with(self, text):
        return [line for line in self.log().splitlines() if text in line]

    def healthy(self):
        try:
            return self._get("/health-check").status == 200
        except urllib3.exceptions.HTTPError:
            return False

    def metric(self, name):
        """The sum over a metric's labels."""
        families = text_string_to_metric_families(self._get("/metrics").data.decode())
        return sum(sample.value for family in families for sample in family.samples if sample.name == name)

    def _get(self, path):
        return urllib3.request("GET", f"http://{self._address}{path}", retries=False, timeout=30)
