"""Keeping the loop told about every kind in the table: list, then watch, each kind on its own thread."""

import logging
import random
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import Any

import msgspec
from msgspec import Raw, Struct
from msgspec.structs import replace
from urllib3 import BaseHTTPResponse

from reconciler.control.ports import Denied, PortError
from reconciler.kube.api import Api
from reconciler.kube.lists import READ_BYTES, collection_path, list_all, warn_once
from reconciler.kube.replies import Expired, Missing, RateLimited, Reply
from reconciler.model.changes import Changed, Keyed, News, Outdated
from reconciler.model.manifests import KINDS, Kind
from reconciler.model.manifests.wire import Identity
from reconciler.model.nodes import Node

log = logging.getLogger(__name__)

WATCH_SECONDS = 20  # The server ends each watch after this long, which is how a quiet one proves that it is alive.
GRACE_SECONDS = 3
CATCH_UP_SECONDS = 1
FIRST_RETRY_SECONDS = 0.1
LAST_RETRY_SECONDS = 5
LAST_DENIED_RETRY_SECONDS = 60


class Watches:
    def __init__(
        self,
        api: Api,
        tell: Callable[[News], None],
        namespace: str,
        *,
        kinds: Iterable[Kind[Any]] = KINDS,
        watch_seconds: int = WATCH_SECONDS,
    ) -> None:
        self._tell = tell
        troubles = _Troubles()
        self._watches = [_Watch(api, kind, namespace, tell, troubles, watch_seconds) for kind in kinds]

    def start(self) -> None:
        for watch in self._watches:  # All before any, or the loop would plan without the kinds still to come.
            self._tell(Outdated(watch.kind.value))
        for watch in self._watches:
            watch.start()

    def stop(self) -> None:
        for watch in self._watches:
            watch.stop()


class _Troubles:
    """Logs an outage once, however many kinds it affects and however often they retry."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._by_resource: dict[str, str] = {}

    def report(self, resource: str, problem: str) -> None:
        with self._lock:
            if problem not in self._by_resource.values():
                log.warning("Cannot follow %s, and will keep trying: %s", resource, problem)
            self._by_resource[resource] = problem

    def clear(self, resource: str) -> None:
        with self._lock:
            if self._by_resource.pop(resource, None) and not self._by_resource:
                log.info("Following the cluster again")


class _Event(Struct, frozen=True):
    type: str
    object: Raw


class _Subject(Struct, frozen=True):
    metadata: Identity


_decode_event = msgspec.json.Decoder(_Event).decode
_decode_subject = msgspec.json.Decoder(_Subject).decode


class _Watch(threading.Thread):
    def __init__(
        self,
        api: Api,
        kind: Kind[Any],
        namespace: str,
        tell: Callable[[News], None],
        troubles: _Troubles,
        watch_seconds: int,
    ) -> None:
        super().__init__(name=f"watch-{kind.resource}", daemon=True)
        self.kind = kind
        self._api, self._tell, self._troubles, self._watch_seconds = api, tell, troubles, watch_seconds
        self._path = collection_path(kind, namespace if kind.local else "")
        self._stopping = threading.Event()
        self._response: BaseHTTPResponse | None = None
        self._told: dict[str, Keyed] = {}
        self._version = ""  # Where to resume. Empty when a list is needed.
        self._listed_before = False
        self._current = False
        self._retry_seconds = 0.0  # Zero unless the last attempt failed.

    def stop(self) -> None:
        self._stopping.set()
        if response := self._response:
            with suppress(OSError, RuntimeError, ValueError):  # It has just ended by itself.
                response.shutdown()

    def run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._follow()
            except Exception as error:  # Whatever it was, a dead thread would leave stale data looking current.
                if not self._stopping.is_set():
                    self._stopping.wait(self._fail(error))

    def _follow(self) -> None:
        if not self._version:
            self._list()
        # A resumed watch may yet answer 410, or have a backlog, so it is trusted only once a short one has ended well.
        self._watch(CATCH_UP_SECONDS if self._retry_seconds else self._watch_seconds)
        if not self._current:
            self._current = True
            self._tell(Outdated(self.kind.value, outdated=False))
        self._troubles.clear(self.kind.resource)
        self._retry_seconds = 0

    def _fail(self, error: Exception) -> float:
        """Own up to the failure, and return the seconds to wait."""
        unreadable = isinstance(error, Denied | Missing)
        if unreadable and self.kind.optional and not self._version:
            warn_once(f"Going without {self.kind.resource}: {error}")
            self._troubles.clear(self.kind.resource)
            if self._told or not self._current:
                self._replace_all([], unreadable=True)
        else:
            if self._current:
                self._current = False
                self._tell(Outdated(self.kind.value))
            if not isinstance(error, Expired):
                self._troubles.report(self.kind.resource, str(error) if isinstance(error, PortError) else repr(error))
        if unreadable or isinstance(error, Expired) or not isinstance(error, PortError):
            self._version = ""
        longest_seconds = LAST_DENIED_RETRY_SECONDS if unreadable else LAST_RETRY_SECONDS
        self._retry_seconds = min(2 * self._retry_seconds or FIRST_RETRY_SECONDS, longest_seconds)
        asked_seconds = error.retry_seconds if isinstance(error, RateLimited) else 0
        return max(self._retry_seconds, asked_seconds) * random.uniform(1, 1.25)

    def _list(self) -> None:
        # The server's cache is much the quickest, but a later list must not go back in time, as another server's might.
        values, version = list_all(
            self._api, self.kind, self._path, self.kind.field_selector, cached=not self._listed_before
        )
        self._version, self._listed_before = version, True
        self._replace_all(values)

    def _replace_all(self, values: list[Keyed], *, unreadable: bool = False) -> None:
        self._tell(Changed(self.kind.value, values, complete=True, unreadable=unreadable))
        self._told = {value.key: value for value in values}
        self._current = True

    def _watch(self, seconds: int) -> None:
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "fieldSelector": self.kind.field_selector,
            "resourceVersion": self._version,
            "timeoutSeconds": seconds,
        }
        began = time.monotonic()
        with self._api.stream(self._path, query, silence_seconds=seconds + GRACE_SECONDS) as self._response:
            for lines in _whole_lines(self._response):
                if self._stopping.is_set():
                    return
                self._deliver(lines)
        if time.monotonic() - began < 0.9 * seconds:
            raise PortError("the API server ended the watch early")

    def _deliver(self, lines: list[bytes]) -> None:
        latest: dict[str, Keyed | None] = {}
        version = self._version
        for event in map(_decode_event, lines):
            if event.type == "ERROR":
                raise _watch_error(bytes(event.object))
            identity = _decode_subject(event.object).metadata
            version = identity.resource_version
            if event.type != "BOOKMARK":
                gone = event.type == "DELETED"
                latest[self.kind.key(identity)] = None if gone else self.kind.read(event.object, warn_once)
        removed = [key for key, value in latest.items() if value is None and key in self._told]
        updated = [value for key, value in latest.items() if value and _differs(value, self._told.get(key))]
        for key in removed:
            del self._told[key]
        self._told.update((value.key, value) for value in updated)
        self._version = version
        if updated or removed:
            self._tell(Changed(self.kind.value, updated, removed))


def _whole_lines(response: BaseHTTPResponse) -> Iterator[list[bytes]]:
    """The lines that each read completes. It never waits for more than has arrived."""
    unfinished = b""
    for block in iter(partial(response.read1, READ_BYTES), b""):
        *lines, unfinished = (unfinished + block).split(b"\n")
        if lines:
            yield lines


def _watch_error(status: bytes) -> PortError:
    failure = Reply(HTTPStatus.OK, status).failure
    if failure.code == HTTPStatus.TOO_MANY_REQUESTS:
        return Reply(failure.code, status).error()
    return Expired(failure.message)  # Our version may also be too new, after a restore. A list cures either.


def _differs(new: Keyed, old: Keyed | None) -> bool:
    if isinstance(new, Node) and isinstance(old, Node):
        old = replace(old, version=new.version)  # Every heartbeat has a new one.
    return new != old
