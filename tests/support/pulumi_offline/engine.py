"""The project's own Pulumi program, run by the real engine in a scratch copy of the project."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import boto3
import urllib3
import yaml

from tests.support import tools
from tests.support.processes import REGION, Child, free_port, loopback_environment
from tests.support.pulumi_offline import terraform
from tests.support.pulumi_offline.aws_plugin import AwsPlugin
from tests.support.pulumi_offline.docker_plugin import DockerPlugin
from tests.support.pulumi_offline.kubernetes_plugin import KubernetesPlugin
from tests.support.pulumi_offline.plugin import installed

CHECKOUT = Path(__file__).parents[3]
START_SECONDS = 120
COMMAND_SECONDS = 600
OFFLINE = {
    "PULUMI_SKIP_UPDATE_CHECK": "true",
    "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
    "CHECKPOINT_DISABLE": "1",
}


class CommandFailed(Exception):
    pass


class Moto(Child):
    def __init__(self, folder):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        command = [sys.executable, "-m", "tests.support.pulumi_offline.moto_server", str(port)]
        extras = {"MOTO_IAM_LOAD_MANAGED_POLICIES": "true", "PYTHONPATH": str(CHECKOUT)}
        super().__init__(command, folder / "moto.log", loopback_environment() | extras)

    def __enter__(self):
        deadline = time.monotonic() + START_SECONDS
        while self.alive and time.monotonic() < deadline:
            with suppress(urllib3.exceptions.HTTPError):
                self.calls_by("nobody")
                return self
            time.sleep(0.2)
        raise RuntimeError(f"moto did not start:\n{self.log()[-2000:]}")

    def __exit__(self, *_):
        self.kill()

    def client(self, service):
        session = boto3.Session("testing", "testing", region_name=REGION)
        return session.client(service, endpoint_url=self.url)

    def release_image(self):
        """Make another AMI the recommended one."""
        urllib3.request("POST", f"{self.url}/test/release-image")

    def calls_by(self, access_key):
        """The IAM actions that have been called with this key."""
        return set(urllib3.request("GET", f"{self.url}/test/calls/{access_key}", retries=False).json())


class Stack:
    def __init__(self, project, name):
        self._project, self._name = project, name
        self._file = project.folder / f"Pulumi.{name}.yaml"
        project.pulumi("stack", "init", name)
        self._header = self._file.read_text()  # The engine's salt for secrets.

    def configure(self, config):
        """`config` is the text of a stack file, or the mapping under its `config`."""
        text = config if isinstance(config, str) else yaml.safe_dump({"config": config}, sort_keys=False)
        self._file.write_text(self._header + text)

    def run(self, *arguments):
        return self._project.pulumi(*arguments, "--stack", self._name)

    def up(self):
        return self.run("up", "--yes", "--skip-preview")

    def destroy(self):
        return self.run("destroy", "--yes", "--skip-preview")

    def changes(self):
        """What `up` would do: the names of resources, by operation."""
        names = {}
        for step in json.loads(self.run("preview", "--json"))["steps"]:
            if step["op"] != "same":
                names.setdefault(step["op"], set()).add(step["urn"].split("::")[-1])
        return names

    def resources(self):
        """The URNs in its state."""
        return {each["urn"] for each in json.loads(self.run("stack", "export"))["deployment"].get("resources", [])}


class Project:
    def __init__(self, folder, aws, environment):
        self.folder, self.aws, self._environment = folder, aws, environment

    def stack(self, name, config):
        stack = Stack(self, name)
        stack.configure(config)
        return stack

    def pulumi(self, *arguments):
        result = subprocess.run(
            ["pulumi", *arguments, "--non-interactive", "--color=never"],
            cwd=self.folder,
            env=self._environment,
            capture_output=True,
            text=True,
            timeout=COMMAND_SECONDS,
        )
        if result.returncode:
            raise CommandFailed(result.stdout + result.stderr)
        return result.stdout


@contextmanager
def offline_project(folder, control_plane):
    """A project with an empty AWS account. Whatever cluster it makes, its objects go to `control_plane`."""
    programs, plugins = tools.bin_folder("pulumi"), folder / "plugins"
    plugins.mkdir()
    with ExitStack() as running:
        aws = running.enter_context(Moto(folder))
        environment = loopback_environment(aws.url) | OFFLINE
        (binary,) = programs.parent.glob("plugins/**/terraform-provider-aws*")
        provider = running.enter_context(terraform.Provider(binary, folder / "terraform.log", environment))
        for plugin in (AwsPlugin(provider), KubernetesPlugin(control_plane), DockerPlugin()):
            running.enter_context(installed(plugin, plugins))
        yield Project(_copy_project(folder / "project"), aws, _for_engine(environment, folder, [plugins, programs]))


def _copy_project(folder):
    shutil.copytree(CHECKOUT / "infra", folder / "infra")
    shutil.copy(CHECKOUT / "__main__.py", folder)
    settings = yaml.safe_load(Path(shutil.copy(CHECKOUT / "Pulumi.yaml", folder)).read_text())
    (folder / settings["runtime"]["options"]["virtualenv"]).symlink_to(sys.prefix)
    return folder


def _for_engine(environment, folder, path):
    (folder / "state").mkdir()
    return {name: value for name, value in environment.items() if name in OFFLINE or "PULUMI" not in name} | {
        "PATH": ":".join([*map(str, path), environment["PATH"]]),
        "PULUMI_HOME": str(folder / "home"),
        "PULUMI_BACKEND_URL": (folder / "state").as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": "testing",
    }
