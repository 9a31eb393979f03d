"""The one reader of the YAML and JSON files that users give us, and errors that point into them."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import msgspec
import yaml
from yaml.constructor import ConstructorError

from reconciler.model.config import ConfigError, as_mapping
from reconciler.simulation.yaml_values import MAX_DEPTH, TOO_DEEP, Lines, Reader

MAX_MIB = 64

_LONGEST_LINE = 400
_JSON_START = re.compile(r'\s*(\[\s*)*\{\s*"')
_NOT_SPACE = re.compile(r"\S")


class BadFile(Exception):
    """One line that names the file, the place in it and the fix."""


class Entry(msgspec.Struct, frozen=True):
    """A value, and where it stands in its file, if it came from one."""

    value: Any
    file: Path = Path()
    line: int = 0  # Unknown in JSON, where the path alone gives the place.
    path: str = ""
    lines: Lines = {}

    def __getitem__(self, step: str | int) -> "Entry":
        """A key's or an index's entry. One that is missing has no value, and stands where its parent does."""
        value, line = None, self.line
        in_list = isinstance(self.value, list) and isinstance(step, int) and step < len(self.value)
        if in_list or (isinstance(self.value, dict) and step in self.value):
            value = self.value[step]
            with suppress(LookupError):
                line = self.lines[id(self.value)][step]
        path = f"{self.path}[{step}]" if isinstance(step, int) else f"{self.path}.{step}".removeprefix(".")
        return Entry(value, self.file, line, path, self.lines)

    def items(self) -> list["Entry"]:
        """A list's entries, or else this one alone. Empty ones are left out."""
        entries = [self[index] for index in range(len(self.value))] if isinstance(self.value, list) else [self]
        return [entry for entry in entries if entry.value is not None]

    def file_named(self) -> Path:
        file = self.file.parent / str(self.value)
        if not file.is_file():
            raise self.error(f"there is no file {file}; give a path from the scenario's folder")
        return file

    def error(self, problem: str) -> BadFile:
        place = f"{self.file}:{self.line}" if self.line else str(self.file) * bool(self.file.name)
        line = " ".join(": ".join(filter(None, (place, self.path, problem))).split())
        return BadFile(line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 100]} ... {line[-95:]}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Turn a parser's complaint about this value, or a part of it, into one about its place in the file."""
        try:
            yield
        except (ValueError, OverflowError) as error:
            path, problem = (error.path, error.problem) if isinstance(error, ConfigError) else ("", str(error))
            problem, _, deeper = problem.partition(" - at `$")  # As msgspec writes a place.
            entry = self
            for key, index in re.findall(r"([^.\[\]]+)|\[(\d+)\]", path + deeper.rstrip("`").partition("[...]")[0]):
                entry = entry[key or int(index)]
            quote = re.match(r"Expected `str( \| null)?`, got `(int|float|bool)`", problem)
            raise entry.error(problem + ("; put the value in quotes" if quote else "")) from error


def read_bytes(file: Path, max_mib: int = MAX_MIB) -> bytes:
    limit = max_mib * 2**20
    try:
        with file.open("rb") as stream:
            # A pipe has no size until it has been read.
            if file.stat().st_size <= limit and len(data := stream.read(limit + 1)) <= limit:
                return data
    except OSError as error:
        raise BadFile(f"{file}: cannot be read: {error.strerror}") from error
    raise BadFile(f"{file}: is larger than the limit of {max_mib} MiB; split it")


def read_documents(file: Path, max_mib: int = MAX_MIB) -> list[Entry]:
    """A file's documents, but for the empty ones."""
    data = read_bytes(file, max_mib)
    return [one for one in _read_json(data, file) or _read_yaml(data, file) if one.value is not None]


def unlisted(entry: Entry) -> list[Entry]:
    """A manifest, or those of a `List` or a `PodList` and the like."""
    if isinstance(entry.value, list):
        return [one for item in entry.items() for one in unlisted(item)]
    with entry.blamed():
        kind = as_mapping(entry.value).get("kind")
    if not kind or not isinstance(kind, str):
        raise entry["kind"].error("is required in a manifest; add one such as `kind: Deployment`")
    if not (kind.endswith("List") and "items" in entry.value):
        return [entry]
    items = entry["items"].items()
    for item in items:
        if isinstance(item.value, dict) and kind != "List":
            item.value.setdefault("kind", kind.removesuffix("List"))  # The API server leaves it out.
    return [one for item in items for one in unlisted(item)]


def _read_yaml(data: bytes, file: Path) -> list[Entry]:
    try:
        reader = Reader(data)
        return [Entry(value, file, line, lines=reader.lines) for value, line in reader.documents()]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{file}:{mark.line + 1}:{mark.column + 1}" if mark else file
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        fix = "" if isinstance(error, ConstructorError) else "; check the indentation (spaces only), colons and quotes"
        raise BadFile(f"{place}: {error.problem}{context}{fix}") from error
    except yaml.reader.ReaderError as error:
        raise BadFile(f"{file}: byte {error.position}: {error.reason}; save it as UTF-8 text") from error


def _read_json(data: bytes, file: Path) -> list[Entry]:
    """One value after another, as `>>` leaves them. Nothing for a file that is to be read as YAML."""
    try:
        text = data.decode(json.detect_encoding(data))
        values = list(_json_values(text)) if _JSON_START.match(text) else []
    except UnicodeDecodeError as error:
        raise BadFile(f"{file}: byte {error.start}: {error.reason}; save it as UTF-8 text") from error
    except json.JSONDecodeError as error:
        if file.suffix.lower() != ".json":
            return []  # YAML can begin as JSON does.
        fix = "check the commas and quotes, and that the file was saved to its end; JSON has no comments"
        raise BadFile(f"{file}:{error.lineno}:{error.colno}: {error.msg.removesuffix(' at')}; {fix}") from error
    except RecursionError:
        raise BadFile(f"{file}: {TOO_DEEP}") from None
    except ValueError as error:
        raise Entry(None, file).error(str(error)) from error
    return [Entry(value, file, path=f"[{index}]" * (len(values) > 1)) for index, value in enumerate(values)]


def _json_values(text: str) -> Iterator[Any]:
    decoder, end = json.JSONDecoder(object_pairs_hook=_without_repeats), 0
    while start := _NOT_SPACE.search(text, end):
        value, end = decoder.raw_decode(text, start.start())
        level = [value] if isinstance(value, dict | list) else []
        for _ in range(MAX_DEPTH):
            parts = (one.values() if type(one) is dict else one for one in level)
            level = [child for part in parts for child in part if type(child) in (dict, list)]
        if level:
            raise ValueError(TOO_DEEP)
        yield value


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    if len(mapping) < len(pairs):
        key = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"{key!r} is given twice in the object with {', '.join(mapping)}; remove one of them")
    return mapping
