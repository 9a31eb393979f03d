"""Child processes that cannot outlive the tests, and the loopback-only surroundings they run in."""

import os
import random
import socket
import subprocess
from contextlib import suppress

REGION = "us-east-1"
NOTHING_LISTENS = "http://127.0.0.1:1"


class Child:
    """A program in its own process group, beside a shell that ends the group once our end of a pipe closes.

    The kernel closes that end however we exit, SIGKILL included.
    """

    def __init__(self, command, log_path, environment=None):
        self.log_path = log_path
        self._guard = subprocess.Popen(["sh", "-c", "read _; kill -s KILL 0"], stdin=subprocess.PIPE, process_group=0)
        with log_path.open("ab") as log:
            self.process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                process_group=self._guard.pid,
            )

    @property
    def alive(self):
        return self.process.poll() is None

    def log(self):
        return self.log_path.read_text(errors="replace")

    def kill(self):
        self._guard.stdin.close()
        self._guard.wait()
        self.process.wait()


def free_port():
    """A port below the ephemeral range, so that no outgoing connection takes it before its server starts."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port


def loopback_environment(aws_url=NOTHING_LISTENS):
    """Our environment, changed so that nothing finds the user's AWS account, cluster or proxy."""
    kept = {
        name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "KUBERNETES_", "KUBECONFIG"))
    }
    direct = ",".join(filter(None, ["127.0.0.1,localhost", kept.get("no_proxy") or kept.get("NO_PROXY")]))
    return kept | {
        "AWS_ENDPOINT_URL": aws_url,
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "KUBECONFIG": os.devnull,
        "NO_PROXY": direct,
        "no_proxy": direct,
    }
