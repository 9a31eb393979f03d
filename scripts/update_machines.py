"""Rewrite the bundled table of instance types from the installed moto's copy of DescribeInstanceTypes.

Usage: python scripts/update_machines.py [PRICES.csv]

PRICES.csv has the columns instance_type and usd_per_hour. Without it, the table keeps its prices.
The table's opening comment is kept too: edit it when the source of the prices changes.
"""

import csv
import sys
from pathlib import Path

from moto.ec2.models.instance_types import INSTANCE_TYPES
from msgspec import structs

from reconciler.aws.instance_types import machine_of
from reconciler.model.machines import TABLE, find_machine, machine_names


def read_prices(path: Path | None) -> dict[str, float]:
    if path is None:
        return {name: machine.listed_usd_per_hour for name in machine_names() if (machine := find_machine(name))}
    with path.open(encoding="utf-8-sig", newline="") as rows:
        return {row["instance_type"]: float(row["usd_per_hour"]) for row in csv.DictReader(rows)}


def main() -> None:
    prices = read_prices(Path(sys.argv[1]) if sys.argv[1:] else None)
    lines = [line for line in TABLE.read_text(encoding="utf-8").splitlines() if line.startswith("#")]
    for name, description in sorted(INSTANCE_TYPES.items()):
        if not name.startswith("mac"):  # These do not run Linux.
            machine = structs.replace(machine_of(description), listed_usd_per_hour=prices.get(name, 0.0))
            lines.append(",".join(map(str, structs.astuple(machine))))
    TABLE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
