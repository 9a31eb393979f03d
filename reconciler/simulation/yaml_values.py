"""YAML's events to plain values in one pass, as kubectl reads them, within limits of depth and repetition.

PyYAML's own loader builds a tree of nodes first, which for a saved cluster takes several times the time and memory.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any

import yaml
from yaml.constructor import ConstructorError, SafeConstructor

MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000
TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels; flatten it"

Steps = tuple[str | int, ...]
Locate = Callable[[Steps], int]  # The line of a part of a document, or of as much of the way to it as exists.

_TAG = "tag:yaml.org,2002:"
_NOT_TEXT = {_TAG + name for name in ("null", "bool", "int", "float")}
_UNTAGGED = (None, "!", _TAG + "map", _TAG + "seq")
_resolver: Any = yaml.resolver.Resolver()


class Reader:
    def __init__(self, data: bytes) -> None:
        self._lines: dict[int, Any] = {}  # By a collection's `id`: the line of each value, by key or index.
        self._next: Any = yaml.CSafeLoader(data).get_event
        self._anchored: dict[str, tuple[Any, int, int]] = {}  # Each value, with its size and height written out.
        self._values = self._aliased = self._deepest = 0

    def documents(self) -> Iterator[tuple[Any, Locate]]:
        while event := self._next():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchored.clear()
                first = self._next()
                value = self._value(first, 0)
                yield value, partial(self._line_of, value, first.start_mark.line + 1)

    def _line_of(self, value: Any, line: int, steps: Steps) -> int:
        with suppress(LookupError, TypeError):
            for step in steps:
                value, line = value[step], self._lines[id(value)][step]
        return line

    def _value(self, event: Any, depth: int) -> Any:
        if event.anchor is None:
            return self._build(event, depth)
        if isinstance(event, yaml.AliasEvent):
            return self._repeat(event, depth)
        values, deepest, self._deepest = self._values, self._deepest, depth
        self._anchored[event.anchor] = (None, MAX_ALIASED_VALUES + 1, 0)  # One that contains itself never ends.
        value = self._build(event, depth)
        self._anchored[event.anchor] = (value, self._values - values, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return value

    def _build(self, event: Any, depth: int) -> Any:
        self._values += 1
        if type(event) is yaml.ScalarEvent:
            if event.tag not in (None, "!"):
                return _tagged(event)
            return _plain(event.value) if event.implicit[0] else event.value
        if event.tag not in _UNTAGGED:
            raise _unknown_tag(event)
        self._reach(event, depth + 1)
        return self._mapping(depth + 1) if type(event) is yaml.MappingStartEvent else self._sequence(depth + 1)

    def _sequence(self, depth: int) -> list[Any]:
        items, lines = [], []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._value(event, depth))
            lines.append(event.start_mark.line + 1)
        self._lines[id(items)] = lines
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        """As in JSON, a key is text, even `on` or `1`. One that is given twice is refused, not dropped."""
        mapping: dict[str, Any] = {}
        lines: dict[str, int] = {}
        merges = []
        while type(event := self._next()) is not yaml.MappingEndEvent:
            if type(event) is not yaml.ScalarEvent:
                raise _problem_at(event, "a key must be plain text; if this is a template, render it first")
            key, first = event.value, self._next()
            if key in mapping:
                fix = "remove one of them" + (", or put a line of --- between two documents" if depth == 1 else "")
                raise _problem_at(event, f"{key!r} is already given on line {lines[key]}; {fix}")
            if key == "<<" and event.implicit[0]:
                merges.append((first, self._value(first, depth)))
            else:
                mapping[key], lines[key] = self._value(first, depth), first.start_mark.line + 1
        for event, merged in merges:
            for other in merged if isinstance(merged, list) else [merged]:
                if not isinstance(other, dict):
                    raise _problem_at(event, "`<<` takes a mapping, or a list of them")
                mapping, lines = other | mapping, self._lines[id(other)] | lines
        self._lines[id(mapping)] = lines
        return mapping

    def _repeat(self, alias: Any, depth: int) -> Any:
        if alias.anchor not in self._anchored:
            raise _problem_at(alias, f"there is no &{alias.anchor} above, in this document; add it, or quote this")
        value, size, height = self._anchored[alias.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _problem_at(alias, f"aliases repeat more than the limit of {MAX_ALIASED_VALUES:,} values; use fewer")
        self._reach(alias, depth + height)
        return value

    def _reach(self, event: Any, depth: int) -> None:
        if depth > self._deepest:
            self._deepest = depth
            if depth > MAX_DEPTH:
                raise _problem_at(event, TOO_DEEP)


@lru_cache(maxsize=65_536)
def _plain(text: str) -> Any:
    """Dates, `1:30` and `=` are text."""
    tag = _resolver.resolve(yaml.ScalarNode, text, (True, False))
    try:
        return _construct(tag, text) if tag in _NOT_TEXT and ":" not in text else text
    except ValueError:  # Such as `0x_`.
        return text


def _tagged(event: Any) -> Any:
    if event.tag not in SafeConstructor.yaml_constructors:
        raise _unknown_tag(event)
    try:
        return _construct(event.tag, event.value) if event.tag in _NOT_TEXT else event.value
    except (ValueError, KeyError, IndexError) as error:  # Such as `!!int many`.
        raise _problem_at(event, "this is not what its tag says; quote it") from error


def _construct(tag: str, text: str) -> Any:
    return SafeConstructor().construct_document(yaml.ScalarNode(tag, text))


def _unknown_tag(event: Any) -> ConstructorError:
    return _problem_at(event, f"the tag {event.tag!r} means nothing here; remove it, or quote the value")


def _problem_at(event: Any, problem: str) -> ConstructorError:
    return ConstructorError(problem=problem, problem_mark=event.start_mark)
