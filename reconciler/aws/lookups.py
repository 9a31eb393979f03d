"""Remembers AWS's answers about things that seldom change."""

import time
from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Generic, TypeVar

from reconciler.control.ports import PortError, Refused, Throttled

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")

_REFUSAL_SECONDS = 60
_PARALLEL_CALLS = 8


class Lookup(Generic[K, V]):
    """A lasting refusal, such as a missing permission, is an answer too. A passing fault leaves the last answer."""

    def __init__(self, fetch: Callable[[K], V], lifetime_seconds: Callable[[K], float]) -> None:
        self._fetch, self._lifetime_seconds = fetch, lifetime_seconds
        self._answers: dict[K, tuple[float, V | Refused]] = {}

    def get(self, key: K) -> V | Refused:
        if self._is_due(key):
            return self._refresh(key)
        return self._answers[key][1]

    def prefetch(self, keys: Iterable[K]) -> None:
        """Ask side by side, so that a start with many groups does not wait for each in turn."""
        if due := set(filter(self._is_due, keys)):
            with ThreadPoolExecutor(_PARALLEL_CALLS) as workers:
                list(workers.map(self._refresh, due))

    def _is_due(self, key: K) -> bool:
        return key not in self._answers or self._answers[key][0] <= time.monotonic()

    def _refresh(self, key: K) -> V | Refused:
        answer: V | Refused
        try:
            answer, seconds = self._fetch(key), self._lifetime_seconds(key)
        except PortError as error:
            if isinstance(error, Refused) and not isinstance(error, Throttled):
                answer = type(error)(str(error))  # A copy, without the frames that the original holds.
            elif key in self._answers:
                answer = self._answers[key][1]
            else:
                raise
            seconds = _REFUSAL_SECONDS
        self._answers[key] = (time.monotonic() + seconds, answer)
        return answer
