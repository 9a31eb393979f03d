"""The kinds of value that flags take, spelt as Go spells them."""

import math
from collections.abc import Callable
from typing import Any, get_args

from msgspec import Struct

from reconciler.model.quantities import format_duration, parse_allowance, parse_duration
from reconciler.model.settings import Expander

NO_LIMIT = 1_000_000  # More nodes than any cluster can hold.


class FlagType(Struct, frozen=True):
    placeholder: str
    expected: str  # Completes "must be ...".
    parse: Callable[[str], Any]  # Raises ValueError.
    show: Callable[[Any], str] = str
    repeatable: bool = False  # Each use parses to a tuple, and they add up. Otherwise the last use wins.


def _within(parse: Callable[[str], float], least: float, most: float = math.inf) -> Callable[[str], float]:
    def parse_within(text: str) -> float:
        number = parse(text)
        if not least <= number <= most:
            raise ValueError(text)
        return number

    return parse_within


def _one_of(text: str, choices: tuple[str, ...]) -> str:
    if text not in choices:
        raise ValueError(text)
    return text


def choice(*choices: str) -> FlagType:
    return FlagType("|".join(choices), " or ".join(choices), lambda text: _one_of(text, choices))


def _switch(text: str) -> bool:
    return _one_of(text.lower(), ("true", "t", "1", "false", "f", "0")) in ("true", "t", "1")


def _name(text: str) -> str:
    if not text:
        raise ValueError(text)
    return text


def _bounds(text: str) -> tuple[int, int]:
    least, most = map(int, text.split(":"))
    if not 0 <= least <= most:
        raise ValueError(text)
    return least, most


def _gpu_bounds(text: str) -> tuple[tuple[str, int, int]]:
    gpu_type, _, bounds = text.partition(":")
    return ((_name(gpu_type), *_bounds(bounds)),)


def _address(text: str) -> tuple[str, int]:
    host, colon, port = text.rpartition(":")
    if not colon or not 0 <= int(port) <= 65_535:
        raise ValueError(text)
    return host.strip("[]"), int(port)


def _names(text: str) -> tuple[str, ...]:
    return tuple(_name(part.strip()) for part in text.split(","))


def _expanders(text: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(_one_of(name, get_args(Expander)) for name in _names(text)))


def _show_pair(pair: tuple[object, object]) -> str:
    return f"{pair[0]}:{pair[1]}"


def _show_triples(triples: tuple[tuple[object, ...], ...]) -> str:
    return " ".join(":".join(map(str, triple)) for triple in triples)


_count = _within(int, 0, 2**63 - 1)

SWITCH = FlagType("", "true or false", _switch, lambda value: str(value).lower())
TEXT = FlagType("TEXT", "text", str)
NAME = FlagType("NAME", "a name", _name)
NAMES = FlagType("NAME,...", "names separated by commas", _names, ",".join, repeatable=True)
REPEATED = FlagType("TEXT", "some text", lambda text: (_name(text),), " ".join, repeatable=True)
INTEGER = FlagType("N", "a whole number", _within(int, -(2**63), 2**63 - 1))
COUNT = FlagType("N", "a whole number, 0 or more", _count)
LIMIT = FlagType("N", "a whole number, or 0 for no limit", lambda text: _count(text) or NO_LIMIT)
FRACTION = FlagType("FRACTION", "a number from 0 to 1, such as 0.5", _within(float, 0, 1))
PERCENT = FlagType("PERCENT", "a number from 0 to 100", _within(float, 0, 100))
DURATION = FlagType("DURATION", "a duration such as 0s, 90s or 1h30m", _within(parse_duration, 0), format_duration)
PERIOD = FlagType(
    "DURATION", "a duration above zero, such as 90s or 1h30m", _within(parse_duration, 0.001), format_duration
)
BOUNDS = FlagType("MIN:MAX", "MIN:MAX, two whole numbers with 0 <= MIN <= MAX", _bounds, _show_pair)
GPU_BOUNDS = FlagType(
    "TYPE:MIN:MAX", "TYPE:MIN:MAX, such as nvidia-t4:0:16", _gpu_bounds, _show_triples, repeatable=True
)
ALLOWANCE = FlagType("N|N%", "a number of nodes or a percentage, such as 5 or 20%", parse_allowance)
ADDRESS = FlagType("HOST:PORT", "HOST:PORT or :PORT, such as :8085", _address, _show_pair)
EXPANDERS = FlagType(
    "NAME,...", f"one or more of {', '.join(get_args(Expander))}, separated by commas", _expanders, ",".join
)
