"""The planner's timers and back-offs as text, for the next leader."""

import base64
import logging
import zlib

import msgspec

from reconciler.core.memory import Lasting, Memory

log = logging.getLogger(__name__)

UNWATCHED_SECONDS = 120  # After longer, a node may have been busy while nobody looked.


class Saved(msgspec.Struct):
    saved_at: float
    lasting: Lasting
    version: int = 1


def save(memory: Memory, now: float) -> str:
    """Compressed, since a ConfigMap holds 1 MiB."""
    return base64.b64encode(zlib.compress(msgspec.json.encode(Saved(now, memory.lasting)))).decode()


def restore(text: str, now: float) -> Memory:
    if not text:
        return Memory()
    try:
        saved = msgspec.json.decode(zlib.decompress(base64.b64decode(text)), type=Saved)
    except (ValueError, zlib.error) as error:
        log.warning("Starting with fresh timers, since the saved ones cannot be read: %s", error)
        return Memory()
    if now - saved.saved_at > UNWATCHED_SECONDS:
        saved.lasting.underused_since, saved.lasting.unfilled_since = {}, {}
    return Memory(lasting=saved.lasting)
