"""A load over time, as a scenario gives it: inline, or in a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from reconciler.simulation.cells import BadCell, amount_in, amounts_of, seconds_in, times_of
from reconciler.simulation.documents import BadFile, Entry, read_bytes
from reconciler.simulation.usage import Curve

Row = tuple[int, list[str]]  # Its line, and its cells.

_FIGURE = re.compile(r"(?=.*[0-9])[-+.,:/\s0-9TZehmsnukKMGi]+")  # A number or a time, and no heading.
_TIME_HEADING = re.compile(r"\b(time|timestamp|date|datetime|seconds)\b")


def read_curve(entry: Entry, metric: str) -> Curve:
    """A constant, a mapping of times to loads, or the name of a CSV file."""
    if isinstance(entry.value, dict) and entry.value:
        points = []
        for time, load in entry.value.items():
            with entry[time].blamed():
                points.append((seconds_in(time), amount_in(load)))
        points.sort(key=lambda point: point[0])
        return Curve(tuple(seconds for seconds, _ in points), tuple(load for _, load in points))
    if isinstance(entry.value, str) and entry.value.lower().endswith((".csv", ".tsv", ".txt")):
        return read_csv(entry.file_named(), metric)
    with suppress(ValueError):
        return Curve((0,), (amount_in(entry.value),))
    raise entry.error("give a constant like 500m, points like {0s: 0, 5m: 2}, or a file like load.csv")


def read_csv(file: Path, metric: str) -> Curve:
    delimiter, rows = _table(file)
    first = next((index for index, (_, cells) in enumerate(rows) if any(map(_FIGURE.fullmatch, cells))), len(rows))
    headings, rows = rows[first - 1][1] if first else [], rows[first:]
    columns = _columns(headings, rows, metric, file)
    time_cells, load_cells = ([cells[index] if index < len(cells) else "" for _, cells in rows] for index in columns)
    try:
        times = times_of(time_cells, continental=delimiter == ";")
        loads = amounts_of(load_cells, continental=delimiter == ";")
    except BadCell as error:
        raise BadFile(f"{file}:{rows[error.index][0]}: {error}") from None
    if times[0] > times[-1] and times == sorted(times, reverse=True):  # An export may list its newest row first.
        return Curve(tuple(reversed(times)), tuple(reversed(loads)))
    for (line, _), (earlier, later) in zip(rows[1:], pairwise(times), strict=True):
        if later < earlier:
            raise BadFile(f"{file}:{line}: time goes backwards; sort the rows, and add dates if they pass midnight")
    return Curve(tuple(times), tuple(loads))


def _table(file: Path) -> tuple[str, list[Row]]:
    """By the delimiter that splits most rows."""
    # Only headings can hold anything but ASCII, so their encoding does not matter.
    text = read_bytes(file).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise BadFile(f"{file}: is not UTF-8 text; save it as CSV UTF-8")
    try:
        tables = [(delimiter, list(_rows(text, delimiter))) for delimiter in "\t;,"]
    except csv.Error as error:
        raise BadFile(f"{file}: is not CSV: {error}") from None
    return max(tables, key=lambda table: sum(len(cells) > 1 for _, cells in table[1]))


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not cells[0].startswith("# "):
            yield reader.line_num, cells


def _columns(headings: Sequence[str], rows: Sequence[Row], metric: str, file: Path) -> tuple[int, int]:
    """Of the time and of the load."""
    used = sorted({index for _, cells in rows for index, cell in enumerate(cells) if cell})
    if len(used) < 2:
        raise BadFile(f"{file}: has no rows of time and load; write them like 90s,1.5")
    named = {index: headings[index].lower() for index in used if index < len(headings)}
    loads = [index for index, name in named.items() if metric.lower() in name or re.search(r"\bload\b", name)]
    times = [index for index, name in named.items() if _TIME_HEADING.search(name) and index not in loads]
    time = times[0] if times else used[0]
    others = [index for index in used if index != time]
    if len(others) > 1 and len(named) < len(used):
        line = next(line for line, cells in rows if any(cells[used[-1] :]))
        raise BadFile(f"{file}:{line}: has more cells than headings; head every column, and write 1.5 rather than 1,5")
    if len(others) > 1 and (len(times) != 1 or len(loads) != 1):
        raise BadFile(f"{file}: has {len(used)} columns; head one of them `time`, and one `{metric}` or `load`")
    return time, others[0] if len(others) == 1 else loads[0]
