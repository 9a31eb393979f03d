"""JSON to plain values, within the same limits as YAML. Lines are worked out only for an error."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

from reconciler.simulation.yaml_values import MAX_DEPTH, TOO_DEEP, Locate, Steps

_START = re.compile(rb'(\xef\xbb\xbf)?[\s\[]*\{\s*"')
_NOT_SPACE = re.compile(r"\S")
_NEXT_PART = re.compile(r"[^\s,:]")


def looks_like_json(data: bytes) -> bool:
    return bool(_START.match(data))


def json_documents(text: str) -> Iterator[tuple[Any, Locate]]:
    """One value after another, as `>>` leaves them."""
    decoder, end = json.JSONDecoder(object_pairs_hook=_without_repeats), 0
    while start := _NOT_SPACE.search(text, end):
        try:
            value, end = decoder.raw_decode(text, start.start())
        except RecursionError:
            raise ValueError(TOO_DEEP) from None
        _check_depth(value)
        yield value, partial(_line_of, text, start.start())


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"{key!r} is given twice in the object with {', '.join(mapping)}; remove one of them")
    return mapping


def _check_depth(value: Any) -> None:
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        parts = (one.values() if type(one) is dict else one for one in level)
        level = [child for part in parts for child in part if type(child) in (dict, list)]
    if level:
        raise ValueError(TOO_DEEP)


def _line_of(text: str, start: int, steps: Steps) -> int:
    with suppress(StopIteration):
        for step in steps:
            start = next(position for name, position in _children(text, start) if name == step)
    return text.count("\n", 0, start) + 1


def _children(text: str, start: int) -> Iterator[tuple[str | int, int]]:
    """The key or index of each value in the collection at `start`, and where that value starts."""
    parts = _parts(text, start)
    if text[start] == "{":
        for (key, _), (_, position) in zip(parts, parts, strict=True):
            yield key, position
    elif text[start] == "[":
        yield from zip(count(), (position for _, position in parts))


def _parts(text: str, start: int) -> Iterator[tuple[Any, int]]:
    decoder, end = json.JSONDecoder(), start + 1
    while (part := _NEXT_PART.search(text, end)) and part[0] not in "]}":
        value, end = decoder.raw_decode(text, part.start())
        yield value, part.start()
