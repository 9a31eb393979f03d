"""The one reader of the YAML and JSON files that users give us, and errors that point into them."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import yaml
from yaml.constructor import ConstructorError

from reconciler.model.config import ConfigError, as_mapping
from reconciler.simulation.json_values import json_documents, looks_like_json
from reconciler.simulation.yaml_values import TOO_DEEP, Locate, Reader, Steps

MAX_MIB = 64

_LONGEST_LINE = 400
_PASTED = {  # What a parser stumbles over, on that line or soon after, without naming it.
    rb"^```": "remove the lines of ``` around it",
    rb"^ *\t": "indent with spaces, not tabs",
    rb"\xc2\xa0": "replace the no-break space, here or just above, with an ordinary one",
    rb"^\s*//": "remove the // comment above",
}
_MISTYPED = {  # By msgspec's complaint.
    r"Expected `str( \| null)?`, got `(int|float|bool)`": "put the value in quotes",
    r"Expected `int( \| null)?`, got `(str|float)`": "write a whole number, with no quotes or point",
}


class BadFile(Exception):
    """One line that names the file, the place in it and the fix."""


class Entry(msgspec.Struct, frozen=True):
    """A value, and where it stands in its file, if it came from one."""

    value: Any
    file: Path = Path()
    locate: Locate | None = None
    steps: Steps = ()

    def __getitem__(self, step: str | int) -> "Entry":
        """A key's or an index's entry. One that is missing has no value, and stands where its parent does."""
        in_list = isinstance(self.value, list) and isinstance(step, int) and step < len(self.value)
        present = in_list or (isinstance(self.value, dict) and step in self.value)
        return Entry(self.value[step] if present else None, self.file, self.locate, (*self.steps, step))

    @property
    def path(self) -> str:
        return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.steps).removeprefix(".")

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
        place = f"{self.file}:{self.locate(self.steps)}" if self.locate else ""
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
            fix = next((f"; {fix}" for pattern, fix in _MISTYPED.items() if re.search(pattern, problem)), "")
            raise entry.error(problem + fix) from error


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
    if not kind and "items" in entry.value:  # kubectl prints it last.
        raise entry.error("has items but no `kind: List`; check that the file was saved to its end")
    if not kind or not isinstance(kind, str):
        raise entry["kind"].error("is required in a manifest; add one such as `kind: Deployment`")
    if not kind.isascii():
        raise entry["kind"].error(f"{kind!r} is not a kind; write it in ASCII letters")
    if not (kind.endswith("List") and "items" in entry.value):
        return [entry]
    items = entry["items"].items()
    for item in items:
        if isinstance(item.value, dict) and kind != "List":
            item.value.setdefault("kind", kind.removesuffix("List"))  # The API server leaves it out.
    return [one for item in items for one in unlisted(item)]


def _read_yaml(data: bytes, file: Path) -> list[Entry]:
    try:
        return [Entry(value, file, locate) for value, locate in Reader(data).documents()]
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        place = f"{file}:{mark.line + 1}:{mark.column + 1}" if mark else file
        if "nesting depth" in str(error.problem):  # libyaml scans ahead, and can meet its own limit first.
            raise BadFile(f"{place}: {TOO_DEEP}") from error
        context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
        fix = "" if isinstance(error, ConstructorError) else f"; {_likely_fix(data, mark.line if mark else 0)}"
        raise BadFile(f"{place}: {error.problem}{context}{fix}") from error
    except yaml.reader.ReaderError as error:
        raise BadFile(f"{file}: byte {error.position}: {error.reason}; save it as UTF-8 text") from error


def _likely_fix(data: bytes, line: int) -> str:
    near = data.split(b"\n", line + 1)[max(line - 2, 0) : line + 1]
    fixes = (fix for pattern, fix in _PASTED.items() if any(re.search(pattern, text) for text in near))
    return next(fixes, "check the indentation (spaces only), colons and quotes")


def _read_json(data: bytes, file: Path) -> list[Entry]:
    """Nothing for a file that is to be read as YAML."""
    if not looks_like_json(data):
        return []
    try:
        return [Entry(value, file, locate) for value, locate in json_documents(data.decode("utf-8-sig"))]
    except UnicodeDecodeError as error:
        raise BadFile(f"{file}: byte {error.start}: {error.reason}; save it as UTF-8 text") from error
    except json.JSONDecodeError as error:
        if file.suffix.lower() != ".json":
            return []  # YAML can begin as JSON does.
        fix = "check the commas and quotes, and that the file was saved to its end; JSON has no comments"
        raise BadFile(f"{file}:{error.lineno}:{error.colno}: {error.msg.removesuffix(' at')}; {fix}") from error
    except ValueError as error:
        raise BadFile(f"{file}: {Entry(None).error(str(error))}") from error
