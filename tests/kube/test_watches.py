import logging
import queue
import threading

import pytest

from reconciler.kube import watches
from reconciler.kube.api import connect
from reconciler.kube.watches import Watches
from reconciler.model import rbac
from reconciler.model.changes import Changed, Outdated
from reconciler.model.manifests import KINDS, NODES, PODS
from reconciler.model.nodes import Node
from reconciler.model.objects import Priorities
from reconciler.model.pods import Pod
from tests.support import stock_permissions
from tests.support.scripted_api import PATIENCE_SECONDS

FORBIDDEN = {"message": 'User "me" cannot list resource "things"'}
CONFIG_MAPS = next(kind for kind in KINDS if kind.value is Priorities)


class Listener(queue.Queue):
    def next(self):
        return self.get(timeout=PATIENCE_SECONDS)

    def next_keys(self):
        news = self.next()
        return [value.key for value in news.updated], list(news.removed), news.complete

    def until(self, wanted):
        while not wanted(news := self.next()):
            pass
        return news

    def lists(self):
        """The next complete list of every kind."""
        lists = {}
        while len(lists) < len(KINDS):
            news = self.until(lambda news: isinstance(news, Changed) and news.complete)
            lists[news.kind] = news.updated
        return lists


@pytest.fixture
def follow():
    started = []

    def start(api, *kinds, **options):
        listener = Listener()
        started.append(Watches(api, listener.put, "kube-system", kinds=kinds, **options))
        started[-1].start()
        assert [listener.next() for _ in kinds] == [Outdated(kind.value) for kind in kinds]
        return listener

    yield start
    for one in started:
        one.stop()


def node(name, version=1, **spec):
    return {"metadata": {"name": name, "resourceVersion": str(version)}, "spec": spec}


def listed(version, *items):
    return {"metadata": {"resourceVersion": str(version)}, "items": items}


def event(change, subject):
    return {"type": change, "object": subject}


@pytest.fixture
def following(server, scripted_api, follow, monkeypatch):
    """Node `a` has been listed, and a watch is open."""
    monkeypatch.setattr(watches, "FIRST_RETRY_SECONDS", 0.001)
    monkeypatch.setattr(watches, "CATCH_UP_SECONDS", 0)

    def start(**options):
        news = follow(scripted_api, NODES, **options)
        server.next().answer(listed(1, node("a")))
        assert news.next_keys() == (["a"], [], True)
        return news, server.next()

    return start


def test_changes_are_told_but_heartbeats_are_not(following):
    news, watch = following()
    watch.begin().send(event("MODIFIED", node("a", 2))).send(event("ADDED", node("b", 3)))
    assert news.next_keys() == (["b"], [], False)
    watch.send(event("MODIFIED", node("a", 4, unschedulable=True)))
    assert news.next().updated[0].version == 4
    watch.send(b'{"type": "DELETED", "object": {"meta').send(b'data": {"name": "b"}}}\n')
    assert news.next_keys() == ([], ["b"], False)


def test_a_watch_that_ends_on_time_resumes_from_its_bookmark_with_no_news(following, server):
    news, watch = following(watch_seconds=0)
    watch.answer(event("BOOKMARK", {"metadata": {"resourceVersion": "9"}}))
    assert server.next().query["resourceVersion"] == "9"
    assert news.empty()


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(lambda watch: watch.answer(b"Too many requests", 429, Retry_After="0"), id="throttled"),
        pytest.param(lambda watch: watch.answer({}, 503), id="unavailable"),
        pytest.param(lambda watch: watch.begin().send(b'{"type": "ADD').hang_up(), id="cut off"),
        pytest.param(lambda watch: watch.begin().end(), id="ended early"),
    ],
)
def test_a_failed_watch_is_outdated_until_it_has_caught_up(following, server, fault):
    news, watch = following()
    fault(watch)
    assert news.next() == Outdated(Node)
    resumed = server.next()
    assert resumed.query["resourceVersion"] == "1"
    resumed.answer(event("ADDED", node("b", 2)))
    assert news.next_keys() == (["b"], [], False)
    assert news.next() == Outdated(Node, outdated=False)


def test_a_silent_watch_is_given_up(following, server, monkeypatch):
    monkeypatch.setattr(watches, "GRACE_SECONDS", 0.3)
    news, watch = following(watch_seconds=0)
    watch.begin()
    assert news.next() == Outdated(Node)
    assert server.next().query["watch"] == "true"


@pytest.mark.parametrize("line", [event("ERROR", {"code": 410}), event("ERROR", {"code": 504}), b"garbage\n"])
def test_a_watch_that_cannot_resume_lists_afresh_and_never_tells_half_a_list(following, server, line):
    news, watch = following()
    watch.answer(line)
    assert news.next() == Outdated(Node)
    server.next().begin().send(b'{"items":[{"metadata":{"name":"b"}},{"metadata":{').hang_up()
    relist = server.next()
    assert "resourceVersion" not in relist.query
    relist.answer(listed(5, node("b"), node("c")))
    assert news.next_keys() == (["b", "c"], [], True)


def test_an_optional_kind_that_is_denied_is_empty_until_it_is_allowed(server, scripted_api, follow, caplog):
    news = follow(scripted_api, CONFIG_MAPS)
    for _ in range(2):
        server.next().answer(FORBIDDEN, 403)
    server.next().answer(listed(1, {"metadata": {"name": "cluster-autoscaler-priority-expander"}}))
    assert news.next_keys() == ([], [], True)
    assert len(news.next().updated) == 1
    assert caplog.text.count(FORBIDDEN["message"]) == 1


def test_a_required_kind_that_is_denied_stays_outdated_and_says_why_once(server, scripted_api, follow, caplog):
    news = follow(scripted_api, PODS)
    for _ in range(2):
        server.next().answer(FORBIDDEN, 403)
    server.next()
    assert news.empty()
    assert caplog.text.count(FORBIDDEN["message"]) == 1


def test_stopping_ends_a_watch_that_is_waiting(server, scripted_api):
    before, news = set(threading.enumerate()), Listener()
    running = Watches(scripted_api, news.put, "kube-system", kinds=[NODES])
    running.start()
    [thread] = (one for one in set(threading.enumerate()) - before if one.name == "watch-nodes")
    server.next().answer(listed(1))
    server.next().begin().send(event("ADDED", node("a")))
    news.until(lambda one: isinstance(one, Changed) and one.updated)
    running.stop()
    thread.join(watches.WATCH_SECONDS / 2)
    assert not thread.is_alive()
    assert news.empty()


@pytest.mark.real
def test_every_kind_is_followed_under_either_role_and_through_a_restart(control_plane, follow, caplog):
    pods = "/api/v1/namespaces/default/pods"
    for name in ("stays", "finishes", "vanishes"):
        control_plane.post(pods, {"metadata": {"name": name}, "spec": {"containers": [{"name": "a", "image": "a"}]}})
    control_plane.post(
        "/api/v1/namespaces/kube-system/configmaps",
        {"metadata": {"name": "cluster-autoscaler-priority-expander"}, "data": {"priorities": "1: [a]"}},
    )
    stock = control_plane.kubeconfig_for("stock", stock_permissions.CLUSTER_RULES, stock_permissions.NAMESPACE_RULES)
    least = control_plane.kubeconfig_for("least", rbac.CLUSTER_RULES, rbac.namespace_rules())
    listeners = [follow(connect(str(kubeconfig)), *KINDS) for kubeconfig in (stock, least)]
    for news in listeners:
        lists = news.lists()
        assert (len(lists[Pod]), lists[Priorities][0].patterns) == (3, {1: ("a",)})

    control_plane.patch(f"{pods}/finishes/status", {"status": {"phase": "Succeeded"}})
    for news in listeners:
        assert news.until(lambda one: one.kind is Pod).removed == ["default/finishes"]
    warnings = [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]
    assert sorted(warning.partition(":")[0] for warning in warnings if "kube-system:stock" in warning) == [
        f"Going without {resource}" for resource in ("deployments", "horizontalpodautoscalers", "resourcequotas")
    ]
    assert len(warnings) == 3

    control_plane.stop_api()
    for news in listeners:
        assert news.until(lambda one: one.kind is Pod) == Outdated(Pod)
    control_plane.start_api()
    control_plane.delete(f"{pods}/vanishes")
    for news in listeners:
        keys, current = {"default/stays", "default/vanishes"}, False
        while not (current and keys == {"default/stays"}):
            told = news.until(lambda one: one.kind is Pod)
            if isinstance(told, Outdated):
                current = not told.outdated
            elif told.complete:
                keys, current = {pod.key for pod in told.updated}, True
            else:
                keys -= set(told.removed)
