"""The one reader of the YAML and JSON files that users give us, and errors that point into them."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import yaml
from yaml.constructor import ConstructorError

from reconciler.model.config import ConfigError

MAX_MIB = 64
MAX_DEPTH = 100
MAX_ALIASED_VALUES = 1_000_000

_LONGEST_LINE = 400


class BadFile(Exception):
    """One line that names the file, the place in it and the fix."""


class Entry(msgspec.Struct, frozen=True):
    """A value, and where it stands in its file, if it came from one."""

    value: Any
    file: Path = Path()
    node: yaml.Node | None = None
    path: str = ""

    def __getitem__(self, step: str | int) -> "Entry":
        """A key's or an index's entry. One that is missing has no value, and stands where its parent does."""
        value, node = None, self.node
        if isinstance(self.value, list) and isinstance(step, int) and step < len(self.value):
            value, node = self.value[step], node and node.value[step]
        elif isinstance(self.value, dict) and step in self.value:
            value, node = self.value[step], node and {key.value: child for key, child in node.value}.get(step, node)
        path = f"{self.path}[{step}]" if isinstance(step, int) else f"{self.path}.{step}".removeprefix(".")
        return Entry(value, self.file, node, path)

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
        place = f"{self.file}:{self.node.start_mark.line + 1}" if self.node else ""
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


def read_bytes(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_MIB * 2**20 + 1)
    except OSError as error:
        raise BadFile(f"{file}: cannot be read: {error.strerror}") from error
    if len(data) > MAX_MIB * 2**20:
        raise BadFile(f"{file}: is larger than the limit of {MAX_MIB} MiB; split it")
    return data


def read_documents(file: Path) -> list[Entry]:
    """A file's documents, but for the empty ones."""
    data = read_bytes(file)
    try:
        _check_limits(data)
        loader, documents = _Loader(data), []
        while loader.check_node() and (node := loader.get_node()):
            _check_keys(node, set())
            documents.append(Entry(loader.construct_document(node), file, node))
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{file}:{mark.line + 1}:{mark.column + 1}" if mark else file
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        fix = "" if isinstance(error, ConstructorError) else "; check the indentation (spaces only), colons and quotes"
        raise BadFile(f"{place}: {error.problem}{context}{fix}") from error
    except yaml.reader.ReaderError as error:
        raise BadFile(f"{file}: byte {error.position}: {error.reason}; save it as UTF-8 text") from error
    return [document for document in documents if document.value is not None]


class _Loader(yaml.CSafeLoader):
    """Reads as kubectl does: dates, `1:30` and `=` are text."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        if node.tag in _TEXT_TAGS or (node.tag in _NUMBER_TAGS and ":" in node.value):
            return node.value
        try:
            return super().construct_object(node, deep)
        except (ValueError, KeyError, IndexError) as error:  # Such as `!!int many`.
            raise _problem_at(node, "this is not what its tag says; quote it") from error


_TEXT_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("timestamp", "value")}
_NUMBER_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("int", "float")}


def _problem_at(part: Any, problem: str) -> ConstructorError:
    return ConstructorError(problem=problem, problem_mark=part.start_mark)


def _check_limits(data: bytes) -> None:
    """Measure the file as it would be with its aliases written out, before anything is built from it."""
    values = aliased = 0
    open_collections: list[list[Any]] = []  # Each one's anchor, the values before it, and its height so far.
    anchored: dict[str | None, tuple[int, int]] = {}  # Size and height.
    for event in yaml.parse(data, yaml.CSafeLoader):
        size, height = 1, 0
        if isinstance(event, yaml.CollectionStartEvent):
            open_collections.append([event.anchor, values, 1])
            anchored[event.anchor] = (MAX_ALIASED_VALUES + 1, 0)  # One that contains itself never ends.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before, height = open_collections.pop()
            anchored[anchor] = (values - before, height)
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
            aliased += size
        values += size
        if open_collections:
            open_collections[-1][2] = max(open_collections[-1][2], height + 1)
        if len(open_collections) + height > MAX_DEPTH:
            problem = f"nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
            raise _problem_at(event, problem)
        if aliased > MAX_ALIASED_VALUES:
            problem = f"aliases repeat more than the limit of {MAX_ALIASED_VALUES:,} values; use fewer"
            raise _problem_at(event, problem)


def _check_keys(node: yaml.Node, visited: set[int]) -> None:
    """Refuse a key given twice, which YAML libraries settle by silently dropping the first."""
    if isinstance(node, yaml.ScalarNode) or id(node) in visited:
        return
    visited.add(id(node))
    children = node.value
    if isinstance(node, yaml.MappingNode):
        children = [child for _, child in node.value]
        lines: dict[str, int] = {}
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in lines:
                    problem = f"{key.value!r} is already given on line {lines[key.value]}; remove one of them"
                    raise _problem_at(key, problem)
                lines[key.value] = key.start_mark.line + 1
                key.tag = _Loader.DEFAULT_SCALAR_TAG  # As in JSON, a key is text, even `on` or `1`.
    for child in children:
        _check_keys(child, visited)
