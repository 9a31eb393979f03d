"""Queues of jobs that share a pool of workers, so that a flood in one cannot delay another."""

import threading
from collections import deque
from collections.abc import Callable, Hashable

Job = Callable[[], None]


class Lanes:
    def __init__(self, submit: Callable[[Job], object]) -> None:
        self._submit = submit
        self._lock = threading.Lock()
        self._queues: dict[Hashable, deque[Job]] = {}
        self._running: dict[Hashable, int] = {}

    def add(self, lane: Hashable, job: Job, width: int = 1) -> None:
        with self._lock:
            self._queues.setdefault(lane, deque()).append(job)
            if self._running.get(lane, 0) >= width:
                return
            self._running[lane] = self._running.get(lane, 0) + 1
        self._submit(lambda: self._work(lane))

    def is_busy(self, lane: Hashable) -> bool:
        return lane in self._running

    def _work(self, lane: Hashable) -> None:
        while job := self._next(lane):
            job()

    def _next(self, lane: Hashable) -> Job | None:
        with self._lock:
            if self._queues[lane]:
                return self._queues[lane].popleft()
            self._running[lane] -= 1
            if not self._running[lane]:
                del self._running[lane], self._queues[lane]
            return None
