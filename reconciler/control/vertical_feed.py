"""Keeps a rulebook up to date from the watches' threads."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from copy import copy

from reconciler.core.vertical.rulebook import Rulebook
from reconciler.model.changes import Keyed, News, Outdated
from reconciler.model.vertical import LimitRange, Vpa

ESSENTIAL: tuple[type[Keyed], ...] = (Vpa, LimitRange)


class Feed:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest = Rulebook()
        self._copy: Rulebook | None = None
        self._unknown: set[type[Keyed]] = set(ESSENTIAL)

    def tell(self, news: News) -> None:
        with self._lock:
            if isinstance(news, Outdated):
                self._note(news.kind, unknown=news.outdated)
                return
            self._latest.apply(news)
            self._copy = None
            if news.complete:
                self._note(news.kind, unknown=news.unreadable)

    @property
    def is_current(self) -> bool:
        return not self._unknown

    def current(self) -> Rulebook | None:
        """A copy that will not change, or `None` while it may be out of date."""
        with self._lock:
            self._copy = self._copy or copy(self._latest)
            return self._copy if self.is_current else None

    @contextmanager
    def latest(self) -> Iterator[Rulebook]:
        """For a moment's use, without the cost of a copy."""
        with self._lock:
            yield self._latest

    def _note(self, kind: type[Keyed], *, unknown: bool) -> None:
        (self._unknown.add if unknown and kind in ESSENTIAL else self._unknown.discard)(kind)
