"""There is one way out for a node. This table is all that differs by the reason for going."""

from typing import NamedTuple

from reconciler.model.nodes import Cause
from reconciler.model.plan import Hold


class Terms(NamedTuple):
    voluntary: bool = False  # It buys nothing, and gives up when blocked. Otherwise it waits, and says why.
    room_first: bool = True
    drains: bool = True
    kept_by: frozenset[Hold] = frozenset()


_SAVING = Terms(voluntary=True, kept_by=frozenset(Hold))
_ORDERED = Terms(kept_by=frozenset({Hold.NOT_SAFE_TO_EVICT, Hold.NO_CONTROLLER, Hold.PROTECTED, Hold.UNMODELLED}))
_FORCED = Terms(room_first=False)
_LOST = Terms(room_first=False, drains=False)

# Every eviction obeys disruption budgets, whatever the cause.
TERMS = {
    Cause.UNDERUSED: _SAVING,
    Cause.CONSOLIDATION: _SAVING,
    Cause.ROLLOUT: _ORDERED,
    Cause.REQUESTED: _ORDERED,
    Cause.RESIZED: _ORDERED,
    Cause.RETIRED: _ORDERED,
    Cause.MAINTENANCE: _ORDERED,
    Cause.FORCED: _FORCED,
    Cause.INTERRUPTED: _FORCED,
    Cause.SHRUNK: _FORCED,
    Cause.DEAD: _LOST,
    Cause.NEVER_JOINED: _LOST,
}
