"""The planner's timers and back-offs, and the latest writes to groups, as text, for the next leader."""

import base64
import logging
import zlib

import msgspec

from reconciler.control.ledger import Ledger, Writes
from reconciler.core.memory import Lasting, Memory

log = logging.getLogger(__name__)

UNWATCHED_SECONDS = 120  # After longer, a node may have been busy while nobody looked.


class Saved(msgspec.Struct):
    saved_at: float
    lasting: Lasting
    version: int = 1
    writes: dict[str, Writes] = {}


def save(memory: Memory, now: float, ledger: Ledger | None = None) -> str:
    """Compressed, since a ConfigMap holds 1 MiB."""
    saved = Saved(now, memory.lasting, writes=ledger.writes() if ledger else {})
    return base64.b64encode(zlib.compress(msgspec.json.encode(saved))).decode()


def restore(text: str, now: float, ledger: Ledger) -> Memory:
    if not text:
        return Memory()
    try:
        saved = msgspec.json.decode(zlib.decompress(base64.b64decode(text)), type=Saved)
    except (ValueError, zlib.error) as error:
        log.warning("Starting with fresh timers, since the saved ones cannot be read: %s", error)
        return Memory()
    if now - saved.saved_at > UNWATCHED_SECONDS:
        saved.lasting.underused_since, saved.lasting.unfilled_since = {}, {}
    ledger.inherit(saved.writes)
    return Memory(lasting=saved.lasting)
