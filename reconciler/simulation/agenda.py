"""Virtual time."""

import heapq
import math
from collections.abc import Callable
from itertools import count

START = 1_800_000_000.0  # Any time will do but zero, which the model reads as "never".


class Agenda:
    """A clock that jumps from one job to the next. Jobs due together run in the order they were added."""

    def __init__(self) -> None:
        self.now = START
        self._jobs: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()

    @property
    def elapsed_seconds(self) -> float:
        return self.now - START

    @property
    def next_at(self) -> float:
        return self._jobs[0][0] if self._jobs else math.inf

    def at(self, when: float, job: Callable[[], object]) -> None:
        heapq.heappush(self._jobs, (when, next(self._order), job))

    def after(self, seconds: float, job: Callable[[], object]) -> None:
        self.at(self.now + seconds, job)

    def advance_to(self, when: float) -> None:
        self.now = max(self.now, when)
        while self.next_at <= self.now:
            heapq.heappop(self._jobs)[2]()
