"""What observers remember of the recent past, in bounded memory."""

from collections import OrderedDict
from collections.abc import Hashable

from reconciler.control.observer import Outcome
from reconciler.model.plan import Evict, Terminate


class Recent:
    """Keys seen within a period. Past its capacity it forgets the oldest."""

    def __init__(self, seconds: float, capacity: int = 20_000) -> None:
        self._seconds = seconds
        self._capacity = capacity
        self._seen_at: OrderedDict[Hashable, float] = OrderedDict()

    def has(self, key: Hashable, now: float) -> bool:
        return key in self._seen_at and now - self._seen_at[key] < self._seconds

    def is_news(self, key: Hashable, now: float) -> bool:
        """True at most once a period for each key."""
        if self.has(key, now):
            return False
        self._seen_at[key] = now
        self._seen_at.move_to_end(key)
        if len(self._seen_at) > self._capacity:
            self._seen_at.popitem(last=False)
        return True


class Drains:
    """Tells a node that was drained from one that was empty all along: by its end the two look alike."""

    def __init__(self) -> None:
        self._drained = Recent(seconds=3600, capacity=5000)

    def note(self, outcome: Outcome) -> None:
        if isinstance(outcome.action, Evict) and not outcome.action.pod.shape.daemon:
            self._drained.is_news(outcome.action.pod.node_name, outcome.now)

    def was_empty(self, action: Terminate, now: float) -> bool:
        return action.node is None or not self._drained.has(action.node.name, now)
