"""A load over time, as a scenario gives it: inline, or in a CSV file as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from reconciler.model.config import as_number
from reconciler.model.manifests.horizontal import thousandths
from reconciler.model.quantities import parse_duration
from reconciler.simulation.documents import BadFile, Entry, read_bytes
from reconciler.simulation.usage import Curve

Row = tuple[int, list[str]]  # Its line, and its cells.

UNIX_TIMES_FROM = 10**9

_CLOCK = re.compile(r"([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([., '\u00a0\u202f])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_TIME_HEADING = re.compile(r"\b(time|timestamp|date|datetime|seconds)\b")


def read_curve(entry: Entry, metric: str) -> Curve:
    """A constant, a mapping of times to loads, or the name of a CSV file."""
    if isinstance(entry.value, dict) and entry.value:
        points = []
        for time in entry.value:
            with entry[time].blamed():
                points.append((_seconds(time), _amount(entry.value[time])))
        return _curve(sorted(points))
    if isinstance(entry.value, str) and entry.value.lower().endswith((".csv", ".tsv", ".txt")):
        return read_csv(entry.file_named(), metric)
    with suppress(ValueError):
        return _curve([(0, _amount(entry.value))])
    raise entry.error("give a constant like 500m, points like {0s: 0, 5m: 2}, or a file like load.csv")


def read_csv(file: Path, metric: str) -> Curve:
    # Only headings can hold anything but ASCII, so their encoding does not matter.
    text = read_bytes(file).decode("utf-8-sig", errors="replace")
    if "\0" in text:
        raise BadFile(f"{file}: is not UTF-8 text; save it as CSV UTF-8")
    try:
        rows = max((list(_rows(text, delimiter)) for delimiter in "\t;,"), key=_rows_of_data)
    except csv.Error as error:
        raise BadFile(f"{file}: is not CSV: {error}") from None
    first = next((index for index, (_, cells) in enumerate(rows) if _is_data(cells)), None)
    if first is None:
        raise BadFile(f"{file}: has no rows of time and load; write them like 90s,1.5")
    columns = _columns(rows[first - 1][1] if first else [], rows[first:], metric, file)
    return _curve(_from_zero(list(_points(rows[first:], columns, file)), file))


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    for row in reader:
        cells = [cell.strip() for cell in row]
        if any(cells) and not cells[0].startswith("#"):
            yield reader.line_num, cells


def _is_data(cells: Sequence[str]) -> bool:
    """As opposed to a title or a heading. One number is enough, so that a bad first row is refused, not skipped."""
    filled = [cell for cell in cells if cell]
    return len(filled) > 1 and any(re.fullmatch(r"[-+.,:/\s0-9TZehmsnukKMGi]+", c) and _has_digit(c) for c in filled)


def _has_digit(cell: str) -> bool:
    return any(map(str.isdigit, cell))


def _rows_of_data(rows: Sequence[Row]) -> int:
    return sum(_is_data(cells) for _, cells in rows)


def _columns(headings: Sequence[str], rows: Sequence[Row], metric: str, file: Path) -> tuple[int, int]:
    """Of the time and of the load."""
    used = sorted({index for _, cells in rows for index, cell in enumerate(cells) if cell})
    named = {index: headings[index].lower() for index in used if index < len(headings)}
    loads = [index for index, name in named.items() if metric.lower() in name or re.search(r"\bload\b", name)]
    times = [index for index, name in named.items() if _TIME_HEADING.search(name) and index not in loads]
    time = times[0] if times else used[0]
    others = [index for index in used if index != time]
    if len(others) > 1 and len(named) < len(used):
        line = next(line for line, cells in rows if sum(map(bool, cells)) > 2 or any(cells[used[-1] :]))
        raise BadFile(f"{file}:{line}: has more cells than headings; head every column, and write 1.5 rather than 1,5")
    if len(others) > 1 and (len(times) != 1 or len(loads) != 1):
        raise BadFile(f"{file}: has {len(used)} columns; head one of them `time`, and one `{metric}` or `load`")
    return time, others[0] if len(others) == 1 else loads[0]


def _points(rows: Sequence[Row], columns: tuple[int, int], file: Path) -> Iterator[tuple[int, float | datetime, float]]:
    cells = [(line, *(row[index] if index < len(row) else "" for index in columns)) for line, row in rows]
    time_mark, load_mark = _decimal_mark([time for _, time, _ in cells]), _decimal_mark([load for *_, load in cells])
    for line, time, load in cells:
        try:
            yield line, _moment(_plain(time, time_mark)), _amount(_plain(load, load_mark))
        except ValueError as error:
            raise BadFile(f"{file}:{line}: {error}") from None


def _decimal_mark(column: Sequence[str]) -> str:
    """Empty if no cell shows whether its commas are decimal or part thousands."""
    for cell in column:
        grouped = _GROUPED.fullmatch(cell)
        marks = re.findall(r"[.,]", cell)
        if marks and (not grouped or marks[-1] != grouped[1]):
            return str(marks[-1])
        if len(marks) > 1:
            return "." if marks[0] == "," else ","
    return ""


def _plain(cell: str, decimal_mark: str) -> str:
    if "," in cell and not decimal_mark:
        raise ValueError(f"{cell!r} could be thousands or a fraction; format the column without separators")
    if (grouped := _GROUPED.fullmatch(cell)) and grouped[1] != (decimal_mark or "."):
        cell = cell.replace(grouped[1], "")
    return cell.replace(",", ".") if decimal_mark == "," else cell


def _from_zero(points: Sequence[tuple[int, float | datetime, float]], file: Path) -> list[tuple[float, float]]:
    """Dates count from the earliest. An export may list its newest row first."""
    dated = isinstance(points[0][1], datetime)
    timed = []
    for line, moment, load in points:
        if isinstance(moment, datetime) != dated:
            raise BadFile(f"{file}:{line}: mixes dates with times from the start; use one or the other")
        timed.append((line, moment.timestamp() if isinstance(moment, datetime) else moment, load))
    if all(earlier[1] >= later[1] for earlier, later in pairwise(timed)) and timed[0][1] > timed[-1][1]:
        timed.reverse()
    for (_, earlier, _), (line, later, _) in pairwise(timed):
        if later < earlier:
            raise BadFile(f"{file}:{line}: time goes backwards; sort the rows, and add dates if they pass midnight")
    start = timed[0][1] if dated or timed[0][1] > UNIX_TIMES_FROM else 0
    return [(seconds - start, load) for _, seconds, load in timed]


def _moment(text: str) -> float | datetime:
    if re.match(r"[0-9]{4}[-/][0-9]", text):
        with suppress(ValueError):
            moment = datetime.fromisoformat(text.replace("/", "-"))
            return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    with suppress(ValueError):
        return _seconds(text)
    raise ValueError(f"{text!r} is not a time; write one like 90, 5m, 0:05:00 or 2027-01-31 09:05")


def _seconds(text: str) -> float:
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3] or 0)
    with suppress(ValueError):
        if (seconds := as_number(text)) >= 0:
            return seconds
    return parse_duration(text)


def _amount(raw: object) -> float:
    return thousandths(str(raw)) / 1000


def _curve(points: Sequence[tuple[float, float]]) -> Curve:
    return Curve(tuple(seconds for seconds, _ in points), tuple(load for _, load in points))
