"""Tables and sentences for people, and JSON for scripts. Whatever a cluster or AWS says is printed as plain text."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

import click
import msgspec
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from reconciler.model.quantities import format_duration

PIPE_COLUMNS = 500  # So that `grep` finds whole rows.
MOST_ROWS = 15


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Yields a way to say what is under way. It shows only on a terminal, and leaves nothing behind."""
    console = Console(stderr=True)
    if not console.is_terminal:
        yield lambda _: None
        return
    with console.status("") as status:
        yield lambda what: status.update(plain(what))


def plain(text: object, style: str = "") -> Text:
    return Text("".join(each if each.isprintable() else " " for each in str(text)), style=style)


def say(text: str = "", style: str = "", indent: int = 0) -> None:
    _show(Padding(plain(text, style), (0, 0, 0, indent), expand=False))


def heading(text: str) -> None:
    click.echo()
    say(text, "bold")


def table(titles: Sequence[str], rows: Iterable[Sequence[object]], *, numbers: Sequence[str] = ()) -> None:
    """On a narrow screen the widest columns wrap, and nothing is cut."""
    grid = Table(box=None, pad_edge=False)
    for title in titles:
        is_number = title in numbers
        grid.add_column(title, justify="right" if is_number else "left", no_wrap=is_number, overflow="fold")
    for row in rows:
        grid.add_row(*map(plain, row))
    _show(grid)


def short_table(titles: Sequence[str], rows: Sequence[Sequence[object]], *, numbers: Sequence[str] = ()) -> None:
    table(titles, rows[:MOST_ROWS], numbers=numbers)
    say_rest(rows)


def say_rest(rows: Sequence[object], indent: int = 0) -> None:
    """After the first MOST_ROWS of them."""
    if len(rows) > MOST_ROWS:
        say(f"And {len(rows) - MOST_ROWS} more, which `-o json` lists.", indent=indent)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.encode(value)))


def print_answer(answer: object, output: str, as_text: Callable[[], None], source: str, notes: Sequence[str]) -> None:
    """Notes are part of the JSON. Beside text they go to standard error."""
    if output == "json":
        print_json(msgspec.to_builtins(answer) | {"autoscaler": source or None, "notes": notes})
        return
    as_text()
    if notes:
        click.echo(err=True)
    for note in notes:
        _show(plain(f"Note: {note}", "dim"), err=True)


def usd(amount: float) -> str:
    return f"{'-' * (amount < 0)}${abs(amount):,.2f}"


def share(part: float | None) -> str:
    return "-" if part is None else f"{part:.0%}"


def span(seconds: float) -> str:
    """Rounded to two units."""
    step = 1 if seconds < 3600 else 60
    return format_duration(max(round(seconds / step) * step, 0))


def moment(at: float, now: float) -> str:
    return f"{datetime.fromtimestamp(at, UTC):%H:%M:%S} UTC, in {span(at - now)}"


def _show(renderable: RenderableType, *, err: bool = False) -> None:
    console = Console(stderr=err, highlight=False)
    if not console.is_terminal and "COLUMNS" not in os.environ:
        console.width = PIPE_COLUMNS
    with console.capture() as capture:
        console.print(renderable)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()), err=err)
