"""Programs that the tests run, from pinned conda-forge environments made on first use."""

import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

ENVIRONMENTS = {
    "control-plane": ("kubernetes-server=1.34.3", "kubernetes-client=1.34.3", "etcd=3.4.16"),
    "pulumi": ("pulumi-core=3.125", "pulumi-sdk-python=3.125", "terraform-provider-aws=6.46"),
}
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tidepool"
NO_MICROMAMBA = "micromamba is not on PATH: install it to run the tests against real Kubernetes and Pulumi"


def bin_folder(name):
    """The programs of one of ENVIRONMENTS. Its folder is named for its pins, so new pins get a new one."""
    packages = ENVIRONMENTS[name]
    prefix = CACHE / f"{name}-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:8]}"
    finished = prefix / ".finished"
    if not finished.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with (CACHE / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                _create(prefix, packages)
                finished.touch()
    return prefix / "bin"


def _create(prefix, packages):
    if not shutil.which("micromamba"):
        raise RuntimeError(NO_MICROMAMBA)
    shutil.rmtree(prefix, ignore_errors=True)  # What an interrupted run left.
    command = ["micromamba", "create", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"]
    result = subprocess.run([*command, *packages], capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"micromamba could not install {' '.join(packages)}:\n{result.stdout}{result.stderr}")
