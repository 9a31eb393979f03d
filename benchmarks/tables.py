"""Results side by side: a table for each measure and workload, with a column for each contender."""

import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table

from benchmarks.runs import Result

LABELS = ("measure", "workload", "seed")
AVERAGED_WORKLOADS = ("services", "trace")  # `constrained` is left out: no packing can reach its bound.


def tables(results: Sequence[Result]) -> Iterator[Table]:
    by_title: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_title[", ".join(f"{label} {result[label]}" for label in LABELS if label in result)].append(result)
    for title, alike in by_title.items():
        yield _table(title, alike)
    cycles = [result for result in results if result.get("workload") in AVERAGED_WORKLOADS]
    if len(cycles) > len({result["contender"] for result in cycles}):
        yield _table("measure cycle, mean of the services and trace runs", cycles)


def _table(title: str, results: Sequence[Result]) -> Table:
    columns: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        columns[result["contender"]].append(result)
    table = Table("", title=title, title_justify="left", box=box.SIMPLE_HEAD)
    for contender in columns:
        table.add_column(contender.replace("-", " "), justify="right")
    for figure in dict.fromkeys(key for result in results for key in result):
        if figure not in (*LABELS, "contender"):
            table.add_row(figure, *(_cell(column, figure) for column in columns.values()))
    return table


def _cell(results: Sequence[Result], figure: str) -> str:
    """A contender with a failed run has no mean: the other runs alone would flatter it."""
    if any("error" in result for result in results):
        return "failed"
    return "" if figure == "error" else f"{round(statistics.mean(result[figure] for result in results), 3):g}"
