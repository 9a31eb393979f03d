"""The promises that other tests lean on: were these broken, they would pass for the wrong reason or leak."""

import os
import select
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import stock_permissions, tools

ROOT = Path(__file__).parents[2]


def test_a_child_dies_when_the_tests_are_killed(tmp_path):
    """The child logs to a named pipe, which reads as ended once nothing holds it open."""
    pipe = tmp_path / "log"
    os.mkfifo(pipe)
    script = (
        "import os, pathlib, sys; from tests.support.processes import Child;"
        "child = Child(['sleep', '120'], pathlib.Path(sys.argv[1])); os.kill(os.getpid(), 9)"
    )
    with subprocess.Popen([sys.executable, "-c", script, pipe], cwd=ROOT) as parent, pipe.open("rb") as log:
        assert parent.wait() == -9
        assert select.select([log], [], [], 60)[0] == [log]


@pytest.mark.parametrize(("ci", "status"), [("", 0), ("true", 1)], ids=["skips", "fails in CI"])
def test_a_real_test_without_micromamba(tmp_path, ci, status):
    (tmp_path / "test_it.py").write_text("import pytest\n@pytest.mark.real\ndef test_it(): ...")
    command = [sys.executable, "-m", "pytest", "-p", "tests.conftest", tmp_path]
    environment = {"PATH": "", "CI": ci, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

    result = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)

    assert result.returncode == status
    assert tools.NO_MICROMAMBA in result.stdout


@pytest.mark.real
def test_the_stock_role_is_enforced(control_plane):
    kubeconfig = control_plane.kubeconfig_for(
        "cluster-autoscaler", stock_permissions.CLUSTER_RULES, stock_permissions.NAMESPACE_RULES
    )

    def may(request):
        kubectl = [tools.bin_folder("control-plane") / "kubectl", f"--kubeconfig={kubeconfig}", "-n", "kube-system"]
        cache = f"--cache-dir={control_plane.folder}"
        return subprocess.run([*kubectl, cache, "auth", "can-i", *request.split()], capture_output=True).returncode == 0

    assert may("update nodes")
    assert may("update configmaps/cluster-autoscaler-status")
    assert not may("patch nodes")
    assert not may("list deployments")
