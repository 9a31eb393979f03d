"""Tidepool as its users get it: from a wheel and from git, away from this checkout."""

import shutil
import subprocess
import sys
import sysconfig
import venv
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
PIP = (sys.executable, "-m", "pip", "--disable-pip-version-check")
IMPORT_EVERYTHING = """
import importlib, pkgutil, reconciler
for module in pkgutil.walk_packages(reconciler.__path__, "reconciler."):
    if not module.name.endswith(("__main__", "_chart")):
        importlib.import_module(module.name)
"""
THEIR_PROGRAM = """
import pulumi
from components import Network, PoolSpec

declared = []

class Mocks(pulumi.runtime.Mocks):
    def new_resource(self, args):
        declared.append(args.typ)
        return args.name, args.inputs

    def call(self, args):
        return {}

pulumi.runtime.set_mocks(Mocks())
print(PoolSpec(name="web", instance_types=("m6i.xlarge",), max_size=3).machines[0].cores, "cores")
pulumi.runtime.test(lambda: Network("shop", ["us-east-1a", "us-east-1b"]).urn)()
print(*declared, sep="\\n")
"""


def run(folder, *command):
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def repository(folder):
    """The work tree, less what git ignores, as a repository of its own."""
    skipped = shutil.ignore_patterns(".git", ".venv*", ".*_cache", "__pycache__", "tests")
    shutil.copytree(ROOT, folder / "tree", ignore=skipped)
    run(folder / "tree", "git", "init")
    run(folder / "tree", "git", "add", ".")
    run(
        folder / "tree",
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "commit",
        "--no-gpg-sign",
        "-m",
        "All",
    )
    run(folder, "git", "clone", "tree", "repository")
    return folder / "repository"


def required(package, extras=()):
    for requirement in map(Requirement, package.requires or ()):
        if not requirement.marker or any(requirement.marker.evaluate({"extra": one}) for one in ("", *extras)):
            yield requirement


class Environment:
    """An empty virtual environment. It borrows from ours just the packages that Tidepool declares."""

    def __init__(self, folder, source):
        venv.create(folder, symlinks=True)
        self.python, self.tidepool = folder / "bin/python", folder / "bin/tidepool"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        run(folder, *PIP, "--python", self.python, "install", "--no-deps", "--no-compile", source)

    def borrow(self, *extras):
        waiting = list(required(Distribution.at(next(self.packages.glob("tidepool-*"))), extras))
        seen = set()
        while waiting:
            if (requirement := waiting.pop()) not in seen:
                seen.add(requirement)
                package = distribution(requirement.name)
                assert requirement.specifier.contains(package.version, prereleases=True), requirement
                waiting += required(package, requirement.extras)
                for name in {line.split(",")[0].split("/")[0] for line in package.read_text("RECORD").splitlines()}:
                    if not (self.packages / name).exists() and name != "__pycache__":
                        (self.packages / name).symlink_to(package.locate_file(name))


def package_files(folder):
    files = (file for package in ("reconciler", "components") for file in (folder / package).rglob("*.*"))
    return {file.relative_to(folder) for file in files if file.suffix != ".pyc"}


@pytest.mark.real
def test_it_installs_from_a_wheel_and_from_git_and_runs_elsewhere(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    source = repository(tmp_path)
    with ThreadPoolExecutor() as threads:
        from_git = threads.submit(Environment, tmp_path / "from-git", f"git+{source.as_uri()}")
        run(tmp_path, *PIP, "wheel", "--no-deps", source)
        environments = Environment(tmp_path / "from-wheel", next(tmp_path.glob("*.whl"))), from_git.result()
    (tmp_path / "program.py").write_text(THEIR_PROGRAM)

    for environment in environments:
        assert package_files(environment.packages) == package_files(source)
        environment.borrow()
        assert "simulate" in run(tmp_path, environment.tidepool, "--help")
        assert "Summary of" in run(tmp_path, environment.python, "-m", "reconciler", "simulate")
    run(tmp_path, environments[0].python, "-c", IMPORT_EVERYTHING)
    for environment in environments:
        environment.borrow("pulumi")
        declared = run(tmp_path, environment.python, "program.py").splitlines()
        assert {"4 cores", "aws:ec2/vpc:Vpc"} <= set(declared)
