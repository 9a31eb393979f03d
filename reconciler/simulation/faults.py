"""What can be made to go wrong. Everything is off at first, and can be switched at any moment."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from random import Random

from reconciler.control.ports import Denied, PortError, Throttled


class Killed(BaseException):
    """The reconciler's process ends here. Like a real kill, no `except Exception` stops it."""


@dataclass(kw_only=True, slots=True)
class Faults:
    random: Random

    # Of groups, by name.
    sold_out: set[str] = field(default_factory=set)
    never_joins: set[str] = field(default_factory=set)
    lands_on_withdrawal: set[str] = field(default_factory=set)  # Just before the call that withdraws them.

    launch_delay_seconds: float = 0  # How much later than usual a group rises to its desired capacity.
    stale_seconds: float = 0  # How far reads of groups lag writes.
    watch_lag_seconds: float = 0
    nominations_ignored: bool = False

    # Of calls, which go by the names of the ports' methods, such as "launch" and "evict".
    denied: set[str] = field(default_factory=set)
    replies_to_lose: Counter[str] = field(default_factory=Counter)
    lost_reply_chance: float = 0
    lost_request_chance: float = 0  # It has no effect, and the caller cannot tell that from a lost reply.
    throttle_chance: float = 0
    calls_until_kill: int = 0  # That call takes effect, and the reconciler dies before it hears so. Zero is never.

    calls: Counter[str] = field(default_factory=Counter)  # How many of each have been tried.

    @contextmanager
    def around(self, call: str) -> Iterator[None]:
        """Fail a call, before or after it takes effect."""
        self.calls[call] += 1
        if call in self.denied:
            raise Denied(f"not authorized to {call}")
        if self._happens(self.throttle_chance):
            raise Throttled(f"{call}: rate exceeded")
        if self._happens(self.lost_request_chance):
            raise PortError(f"{call}: the request was lost")
        yield
        if self.calls_until_kill:
            self.calls_until_kill -= 1
            if not self.calls_until_kill:
                raise Killed
        if self.replies_to_lose[call] or self._happens(self.lost_reply_chance):
            self.replies_to_lose[call] = max(self.replies_to_lose[call] - 1, 0)
            raise PortError(f"{call}: the reply was lost")

    def _happens(self, chance: float) -> bool:
        return chance > 0 and self.random.random() < chance
