from concurrent.futures import ThreadPoolExecutor

import pytest

from reconciler.kube.api import connect
from reconciler.kube.lists import warn_once
from tests.support.scripted_api import ScriptedApi, write_kubeconfig


@pytest.fixture(autouse=True)
def _nothing_warned_yet():
    warn_once.cache_clear()


@pytest.fixture
def server():
    with ScriptedApi() as scripted:
        yield scripted


@pytest.fixture
def scripted_api(server, tmp_path):
    return connect(write_kubeconfig(tmp_path / "kubeconfig", server.url))


@pytest.fixture
def meanwhile():
    """Makes a call on another thread, so that the test can play the server."""
    pool = ThreadPoolExecutor()
    yield pool.submit
    pool.shutdown(wait=False)
