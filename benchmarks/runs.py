"""Carries out measures, each world in a process of its own, and prints a JSON line for each result as it comes."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from msgspec import Struct

from benchmarks.contenders import Contender
from benchmarks.stage import Figures, Stage
from tests.support.control_plane import ApiError

Result = dict[str, Any]


class Run(Struct, frozen=True):
    """One world, and the contenders that are measured in it."""

    labels: dict[str, str | int]
    measure: Callable[[Stage, Contender], Figures]
    contenders: Sequence[Contender]
    fill: Callable[[Stage], None] | None = None  # If given, it starts the scheduler and the controllers.


def perform_all(runs: Sequence[Run], worlds_at_once: int) -> list[Result]:
    with tempfile.NamedTemporaryFile() as lock, ProcessPoolExecutor(worlds_at_once, max_tasks_per_child=1) as pool:
        return [result for results in pool.map(partial(_perform, Path(lock.name)), runs) for result in results]


def _perform(lock_path: Path, run: Run) -> list[Result]:
    """A world with a failure keeps its logs."""
    folder, results = Path(tempfile.mkdtemp(prefix="tidepool-benchmark-")), []
    with Stage(folder, lock_path, controllers=not run.fill) as world:
        if run.fill:
            run.fill(world)
        for contender in run.contenders:
            results.append(run.labels | {"contender": contender.name} | _outcome(world, run, contender))
            print(json.dumps(results[-1]), flush=True)
    if not any("error" in result for result in results):
        shutil.rmtree(folder)
    return results


def _outcome(world: Stage, run: Run, contender: Contender) -> Result:
    world.kubelets.killed.clear()
    try:
        figures = run.measure(world, contender)
    except (AssertionError, ApiError) as failure:
        return {"error": str(failure)}
    if lost := len(world.kubelets.killed):
        return {"error": f"{lost} running pods lost their node without a drain; logs are in {world.folder}"}
    return figures | {"load_average": round(os.getloadavg()[1], 1)}
