"""No image is built here. The Dockerfile's steps are run in a scratch folder instead."""

import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
INSTALLED_AT = "/opt/tidepool"


def arguments_of(instruction):
    lines = (CHECKOUT / "Dockerfile").read_text().splitlines()
    return [shlex.split(line)[1:] for line in lines if line.startswith(f"{instruction} ") and "--from=" not in line]


def test_the_builder_is_sent_just_what_the_dockerfile_copies():
    rules = [line for line in (CHECKOUT / ".dockerignore").read_text().splitlines() if not line.startswith("#")]
    assert rules[0] == "*"
    assert {rule[1:] for rule in rules if rule.startswith("!")} == {source for source, _ in arguments_of("COPY")}


@pytest.mark.real
def test_its_steps_install_a_reconciler_that_runs_without_pulumi(tmp_path):
    work, prefix = tmp_path / "source", tmp_path / "installed"
    work.mkdir()
    for source, target in arguments_of("COPY"):
        (shutil.copytree if (CHECKOUT / source).is_dir() else shutil.copy)(CHECKOUT / source, work / target)
    for program, *arguments in arguments_of("RUN"):
        assert program == "python"
        command = [sys.executable, *(each.replace(INSTALLED_AT, str(prefix)) for each in arguments)]
        subprocess.run(command, cwd=work, check=True)

    python = prefix / "bin" / "python"
    subprocess.run([python, "-m", "reconciler", "simulate"], cwd=tmp_path, check=True)
    subprocess.run([python, "-c", "import reconciler.aws.cloud, reconciler.kube.cluster"], cwd=tmp_path, check=True)
    packages = {path.name for path in prefix.glob("lib/*/site-packages/*")}
    assert "reconciler" in packages
    assert not [name for name in packages if name.startswith(("pulumi", "components"))]
