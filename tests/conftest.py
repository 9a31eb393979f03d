import os
import shutil
from unittest import mock

import hypothesis
import pytest

from tests.support.control_plane import ControlPlane
from tests.support.processes import loopback_environment
from tests.support.tools import NO_MICROMAMBA

hypothesis.settings.register_profile(
    "repeatable",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("repeatable")


@pytest.fixture(scope="session", autouse=True)
def _loopback_only():
    with mock.patch.dict(os.environ, loopback_environment(), clear=True):
        os.environ.pop("COLUMNS", None)  # Printed text must not wrap to the terminal that ran the tests.
        yield


@pytest.fixture
def control_plane(tmp_path_factory):
    """A fresh etcd and API server."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


@pytest.fixture(scope="module")
def shared_control_plane(tmp_path_factory):
    """One etcd and API server for a module whose tests can tell their objects apart."""
    with ControlPlane(tmp_path_factory.mktemp("control-plane")) as plane:
        yield plane


def pytest_runtest_setup(item):
    if item.get_closest_marker("real") and not shutil.which("micromamba"):
        pytest.skip(NO_MICROMAMBA)


def pytest_terminal_summary(terminalreporter):
    """Give each reason for skipping once, however many tests it stopped."""
    reasons = [report.longrepr[-1].removeprefix("Skipped: ") for report in terminalreporter.stats.get("skipped", [])]
    for reason in sorted(set(reasons)):
        terminalreporter.write_line(f"{reasons.count(reason)} skipped: {reason}", yellow=True)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _refuse_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _refuse_skips_in_ci((yield))


def _refuse_skips_in_ci(report):
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"CI must run every test. {report.longrepr}"
    return report
