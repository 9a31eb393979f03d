"""Columns of numbers and of times as spreadsheets write them. What could be read in two ways is refused."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

from reconciler.model.config import as_number
from reconciler.model.manifests.horizontal import thousandths
from reconciler.model.quantities import parse_duration

UNIX_TIMES_FROM = 10**9
DAY_NUMBERS = (36_500, 73_000)  # How a spreadsheet stores the dates of this century.

_CLOCK = re.compile(r"([0-9]+):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")
_GROUPED = re.compile(r"[1-9][0-9]{0,2}([., '\u00a0\u202f])[0-9]{3}(?:\1[0-9]{3})*(?:(?!\1)[.,][0-9]+)?")
_DATES = ("%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d/%m/%y", "%m/%d/%y", "%d.%m.%Y", "%d.%m.%y", "%d %b %Y", "%Y-%m-%d")
_HOURS = (" %H:%M:%S", " %H:%M", " %I:%M:%S %p", " %I:%M %p", "")


class BadCell(Exception):
    def __init__(self, index: int, problem: str) -> None:
        super().__init__(problem)
        self.index = index


def seconds_in(text: str) -> float:
    """Such as `90`, `5m` or `0:05:00`."""
    if clock := _CLOCK.fullmatch(text):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3] or 0)
    with suppress(ValueError):
        if (seconds := as_number(text)) >= 0:
            return seconds
    return parse_duration(text)


def amount_in(raw: object) -> float:
    return thousandths(str(raw)) / 1000


def amounts_of(column: Sequence[str], *, continental: bool) -> list[float]:
    """In a `continental` file, with semicolons, a point may part thousands."""
    amounts = []
    for index, cell in enumerate(_plain(column, continental)):
        try:
            amounts.append(amount_in(cell))
        except ValueError as error:
            raise BadCell(index, str(error) if cell else "has no load; fill it in, or delete the row") from None
    return amounts


def times_of(column: Sequence[str], *, continental: bool) -> list[float]:
    """In seconds. Dates count from the earliest."""
    if readings := _readings_as_dates(column):
        if len(readings) > 1:
            raise BadCell(0, f"{column[0]!r} could have its day or its month first; write dates like 2027-01-31")
        return list(readings.pop())
    times = []
    for index, cell in enumerate(_plain(column, continental)):
        try:
            times.append(seconds_in(cell))
        except ValueError:
            raise BadCell(index, _not_a_time(cell)) from None
    first = min(times)
    if DAY_NUMBERS[0] < first <= max(times) < min(DAY_NUMBERS[1], first + 32):
        raise BadCell(0, f"{column[0]!r} looks like a spreadsheet's number for a date; format the column as dates")
    return [time - first for time in times] if first > UNIX_TIMES_FROM else times


def _not_a_time(cell: str) -> str:
    return f"{cell!r} is not a time; write them all like 90, 5m, 0:05:00 or 2027-01-31 09:05"


def _readings_as_dates(column: Sequence[str]) -> set[tuple[float, ...]]:
    readings, furthest = set(), 0
    for layout in ("", *_DATES):
        dates = []
        for cell in column:
            if (date := _date(cell, layout)) is None:
                break
            dates.append(date)
        furthest = max(furthest, len(dates))
        if len(dates) == len(column):
            earliest = min(dates)
            readings.add(tuple(date - earliest for date in dates))
    if furthest and not readings:
        raise BadCell(furthest, _not_a_time(column[furthest]))
    return readings


def _date(cell: str, layout: str) -> float | None:
    """With no layout, as in ISO 8601."""
    if not layout and cell[4:5] == "-":
        with suppress(ValueError):
            date = datetime.fromisoformat(cell)
            return date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    for hours in _HOURS if layout else ():
        with suppress(ValueError):
            return datetime.strptime(cell, layout + hours).replace(tzinfo=UTC).timestamp()
    return None


def _plain(column: Sequence[str], continental: bool) -> list[str]:
    """With a decimal point, and nothing between thousands."""
    mark, cells = _decimal_mark(column), []
    for index, cell in enumerate(column):
        grouped = _GROUPED.fullmatch(cell)
        if grouped and not mark and (grouped[1] == "," or (grouped[1] == "." and continental)):
            raise BadCell(index, f"{cell!r} could be thousands or a fraction; format the column without separators")
        digits = cell.replace(grouped[1], "") if grouped and grouped[1] != (mark or ".") else cell
        cells.append(digits.replace(",", ".") if mark == "," else digits)
    return cells


def _decimal_mark(column: Sequence[str]) -> str:
    """Empty if no cell shows it."""
    for cell in column:
        grouped, marks = _GROUPED.fullmatch(cell), re.findall(r"[.,]", cell)
        if marks and (not grouped or marks[-1] != grouped[1]):
            return str(marks[-1])
        if len(marks) > 1:
            return "." if marks[0] == "," else ","
    return ""
