"""`python -m tests.faults [SEEDS]` runs many stories. `python -m tests.faults --tell SEED` narrates one."""

import logging
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import click

from reconciler.simulation.timeline import Timeline
from tests.faults.trial import run_story


def attempt(seed):
    """What went wrong, if anything, and the CPU seconds that it took."""
    logging.disable()
    began, problem = time.process_time(), ""
    try:
        run_story(seed)
    except Exception as error:
        problem = "".join(traceback.format_exception_only(error))
    return problem, time.process_time() - began


@click.command()
@click.argument("seeds", default=10_000)
@click.option("--first", default=0, help="The first seed.")
@click.option("--workers", type=int, help="By default, one for each core.")
@click.option("--tell", type=int, metavar="SEED", help="Narrate this seed alone.")
def main(seeds, first, workers, tell):
    if tell is not None:
        timeline = Timeline()
        try:
            run_story(tell, observers=[timeline])
        finally:
            click.echo("\n".join(f"{line.seconds:7.1f}  {line.text}" for line in timeline.lines))
        return
    failed = cpu_seconds = 0
    with ProcessPoolExecutor(workers) as pool:
        for problem, seconds in pool.map(attempt, range(first, first + seeds), chunksize=10):
            failed, cpu_seconds = failed + bool(problem), cpu_seconds + seconds
            click.echo(problem, nl=False)
    click.echo(f"{seeds - failed} of {seeds} seeds passed, at {1000 * cpu_seconds / seeds:.0f} ms of CPU each")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
