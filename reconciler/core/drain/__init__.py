"""The one way out for a node: room first, taint, look again, evict, terminate."""

from reconciler.core.drain.steps import READ_LAG_SECONDS, Drains

__all__ = ["READ_LAG_SECONDS", "Drains"]
