"""Reads what people write in a stack file or a scenario into frozen structs, guided by their annotations.

A field may be a str, int, float, bool, Literal, timedelta (`10m`), Allowance, Taint, Any, another struct,
`tuple[X, ...]`, `Mapping[str, X]`, a union of these, or `Annotated[X, parse]`, where `parse` takes the
raw value or its own result, and raises ValueError.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import timedelta
from difflib import get_close_matches
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, cast, get_args, get_origin

from msgspec import Struct, structs

from reconciler.model.groups import Allowance
from reconciler.model.labels import parse_taint
from reconciler.model.nodes import Taint
from reconciler.model.quantities import parse_allowance, parse_duration

S = TypeVar("S", bound=Struct)


class ConfigError(ValueError):
    """One line that names the key, what is wrong with it, and the fix."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(path, problem)
        self.path, self.problem = path, problem

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}" if self.path else self.problem


class Section(Struct, frozen=True, rename="camel"):
    """Settings that are converted and checked alike, whether read from a file or built in Python."""

    def __post_init__(self) -> None:
        for field in _fields(type(self)).values():
            structs.force_setattr(self, field.name, convert(field.type, getattr(self, field.name), field.encode_name))
        self.check()

    def check(self) -> None:
        """Raise ConfigError, with a path relative to this section, if the values do not go together."""


def read(kind: type[S], raw: object, path: str = "") -> S:
    """Build a struct from a mapping that stands at `path`. A key with no value counts as left out."""
    return cast(S, convert(kind, raw, path))


def convert(annotation: Any, raw: object, path: str) -> Any:
    """Read one value of any supported type."""
    with within(path):
        origin, arguments = get_origin(annotation), get_args(annotation)
        if origin is Annotated:
            return arguments[1](raw)
        if origin in (Union, UnionType):
            return _one_of(arguments, raw)
        if origin is Literal:
            return choose(raw, arguments)
        if origin is tuple:
            items = raw if isinstance(raw, list | tuple) else [raw]
            return tuple(convert(arguments[0], item, f"[{index}]") for index, item in enumerate(items))
        if origin in (Mapping, dict):
            return {key: convert(arguments[1], value, key) for key, value in as_mapping(raw).items()}
        return _SCALARS[annotation](raw) if annotation in _SCALARS else _struct(annotation, raw)


@contextmanager
def within(path: str) -> Iterator[None]:
    """Turn a ValueError into a ConfigError at `path`, and put `path` before a ConfigError's own."""
    try:
        yield
    except ConfigError as error:
        dot = "." if path and error.path and not error.path.startswith("[") else ""
        raise ConfigError(path + dot + error.path, error.problem) from None
    except (ValueError, OverflowError) as error:
        raise ConfigError(path, str(error)) from None


def suggest(word: str, choices: Iterable[str], otherwise: str = "") -> str:
    """The end of an error message: the nearest choice, or failing that `otherwise`, or all the choices."""
    by_folded = {choice.lower(): choice for choice in choices}
    if nearest := get_close_matches(word.lower(), by_folded, n=1):
        return f"did you mean {by_folded[nearest[0]]}?"
    return otherwise or f"choose from {', '.join(by_folded.values())}"


def choose(raw: object, choices: Iterable[str]) -> str:
    text = as_text(raw)
    if text not in choices:
        raise ValueError(f"{text!r} is not a choice; {suggest(text, choices)}")
    return text


def as_mapping(raw: object) -> dict[str, Any]:
    if not isinstance(raw, Mapping):
        raise ValueError(f"expected a mapping such as {{key: value}}, got {raw!r}")
    return {as_text(key): value for key, value in raw.items()}


def as_text(raw: object) -> str:
    if isinstance(raw, bool):
        return str(raw).lower()
    if isinstance(raw, float):
        raise ValueError("put the number in quotes, since YAML cannot tell 1.10 from 1.1")
    if raw is None:
        raise ValueError('has no value; give one, or write "" for an empty one')
    if not isinstance(raw, str | int):
        raise ValueError(f"expected text, got {raw!r}; put it in quotes")
    return str(raw)


def as_number(raw: object) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(str(raw))):
            return number
    raise ValueError(f"expected a number, got {raw!r}")


def as_integer(raw: object) -> int:
    with suppress(ValueError):
        return int(str(raw).removesuffix(".0"))
    raise ValueError(f"expected a whole number, got {raw!r}")


def as_boolean(raw: object) -> bool:
    text = str(raw).strip().lower()
    if text not in ("true", "yes", "on", "1", "false", "no", "off", "0"):
        raise ValueError(f"expected true or false, got {raw!r}")
    return text in ("true", "yes", "on", "1")


def _as_taint(raw: object) -> Taint:
    return parse_taint(str(_struct(Taint, raw) if isinstance(raw, Mapping) else raw))


_SCALARS: dict[Any, Callable[[Any], Any]] = {
    Any: lambda raw: raw,
    str: as_text,
    int: as_integer,
    float: as_number,
    bool: as_boolean,
    timedelta: lambda raw: raw if isinstance(raw, timedelta) else timedelta(seconds=parse_duration(raw)),
    Allowance: lambda raw: parse_allowance(str(raw)),
    Taint: _as_taint,
}


def _one_of(options: tuple[Any, ...], raw: object) -> Any:
    if raw is None and NoneType in options:
        return None
    *earlier, last = (option for option in options if option is not NoneType)
    for option in earlier:
        with suppress(ConfigError):
            return convert(option, raw, "")
    return convert(last, raw, "")


def _struct(kind: type[S], raw: object) -> S:
    if isinstance(raw, kind):
        return raw
    fields, given = _fields(kind), as_mapping({} if raw is None else raw)
    for key in given:
        if key not in fields:
            raise ConfigError(key, f"unknown key; {suggest(key, fields)}")
    values = {}
    for key, field in fields.items():
        if given.get(key) is not None:
            values[field.name] = convert(field.type, given[key], key)
        elif field.required:
            raise ConfigError(key, "is required; add it")
    return kind(**values)


@cache
def _fields(kind: type[Struct]) -> dict[str, structs.FieldInfo]:
    return {field.encode_name: field for field in structs.fields(kind)}
