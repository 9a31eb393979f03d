import json
import sys

import pytest

from reconciler.control.ports import Denied, PortError, Refused, Throttled
from reconciler.kube.api import connect
from reconciler.kube.replies import Reply
from tests.support.processes import free_port
from tests.support.scripted_api import write_kubeconfig


def plugin(script, *arguments):
    command = {"command": sys.executable, "args": ["-c", script, *arguments]}
    return {"exec": {"apiVersion": "client.authentication.k8s.io/v1"} | command}


@pytest.fixture
def token_sent(server, meanwhile):
    def ask(api, status=200):
        call = meanwhile(api.call, "GET", "/version")
        request = server.next()
        request.answer({}, status)
        call.result()
        return request.headers["Authorization"]

    return ask


@pytest.mark.parametrize("text", ["", "{", "just words", "clusters: []", "current-context: gone\ncontexts: []"])
def test_a_malformed_kubeconfig_is_one_line_that_names_it(tmp_path, text):
    path = tmp_path / "kubeconfig"
    path.write_text(text)
    with pytest.raises(Refused, match=f"^cannot use the kubeconfig {path}: [^\n]+$"):
        connect(str(path))


def test_a_missing_kubeconfig_names_the_flag(tmp_path):
    with pytest.raises(Refused, match=r"no kubeconfig at .*--kubeconfig"):
        connect(str(tmp_path / "absent"))


def test_an_unknown_context_is_named(tmp_path):
    with pytest.raises(Refused, match="staging"):
        connect(write_kubeconfig(tmp_path / "kubeconfig", "http://127.0.0.1:1"), "staging")


def test_a_failed_exec_plugin_does_not_leave_us_anonymous(tmp_path):
    with pytest.raises(Refused, match="exec plugin failed"):
        connect(write_kubeconfig(tmp_path / "kubeconfig", "https://127.0.0.1:1", plugin("exit(1)")))


def test_a_kubeconfig_saved_on_windows_is_found_through_the_environment(tmp_path, monkeypatch, server, token_sent):
    path = tmp_path / "kubeconfig"
    write_kubeconfig(path, server.url)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b", ", b",\r\n "))
    monkeypatch.setenv("KUBECONFIG", str(path))
    assert token_sent(connect()) == "Bearer secret"


def test_in_a_pod_the_service_account_is_used(tmp_path, monkeypatch):
    for name in ("TOKEN", "CERT"):
        (tmp_path / name).write_text("secret")
        monkeypatch.setattr(f"kubernetes.config.incluster_config.SERVICE_{name}_FILENAME", str(tmp_path / name))
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    assert connect().host == "https://127.0.0.1:1"


def test_an_exec_plugin_runs_again_when_its_token_expires(tmp_path, server, token_sent):
    output = tmp_path / "credential"

    def issue(token, year):
        status = {"token": token, "expirationTimestamp": f"{year}-01-01T00:00:00Z"}
        output.write_text(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "", "status": status}))

    issue("expired", 2001)
    user = plugin("import sys; print(open(sys.argv[1]).read())", str(output))
    api = connect(write_kubeconfig(tmp_path / "kubeconfig", server.url, user))
    issue("fresh", 2999)
    assert token_sent(api) == "Bearer fresh"
    issue("needless", 2999)
    assert token_sent(api) == "Bearer fresh"


def test_a_rejected_token_is_read_again(tmp_path, server, token_sent):
    token = tmp_path / "token"
    token.write_text("old\n")
    api = connect(write_kubeconfig(tmp_path / "kubeconfig", server.url, {"tokenFile": str(token)}))
    token.write_text("new\n")
    assert [token_sent(api, 401), token_sent(api)] == ["Bearer old", "Bearer new"]


def test_a_server_that_is_down_has_certainly_done_nothing(tmp_path):
    url = f"http://127.0.0.1:{free_port()}"
    with pytest.raises(Refused, match=f"^cannot reach the API server at {url}: .*refused$"):
        connect(write_kubeconfig(tmp_path / "kubeconfig", url)).call("GET", "/version")


def test_a_lost_reply_is_in_doubt_and_is_not_sent_again(server, scripted_api, meanwhile):
    call = meanwhile(scripted_api.call, "POST", "/things", {})
    server.next().hang_up()
    assert type(call.exception()) is PortError
    assert len(server.seen) == 1


def test_a_call_times_out(scripted_api):
    with pytest.raises(PortError, match="timed out"):
        scripted_api.call("GET", "/version", timeout_seconds=0.05)


def test_calls_share_a_connection(server, scripted_api, token_sent):
    token_sent(scripted_api)
    token_sent(scripted_api)
    assert server.seen[0] is server.seen[1]


def test_an_update_starts_afresh_after_a_conflict_and_keeps_unknown_fields(server, scripted_api, meanwhile):
    call = meanwhile(scripted_api.update, "/thing", lambda thing: thing.update(ours=True))
    server.next().answer({"theirs": 1})
    server.next().answer({}, 409)
    server.next().answer({"theirs": 2})
    write = server.next()
    write.answer({})
    assert call.result().ok
    assert json.loads(write.body) == {"theirs": 2, "ours": True}


@pytest.mark.parametrize(
    ("status", "body", "kinds"),
    [
        (403, b'{"message": "User \\"me\\" cannot list resource \\"pods\\""}', {Refused, Denied}),
        (403, b'{"message": "admission webhook denied the request"}', {Refused}),
        (429, b"Too many requests, please try again later.\n", {Refused, Throttled}),
        (422, b"{}", {Refused}),
        (502, b"<html>\xff", set()),
    ],
)
def test_an_answer_says_whether_the_call_took_effect(status, body, kinds):
    error = Reply(status, body).error()
    assert {kind for kind in (Refused, Denied, Throttled) if isinstance(error, kind)} == kinds
