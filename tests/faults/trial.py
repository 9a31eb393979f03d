"""Runs one story, and holds it to every promise."""

from tests.faults.promises import Promises, require
from tests.faults.story import Story

MOST_SECONDS_TO_SETTLE = 2400
STILL_SECONDS = 125  # Longer than any of a story's timers, and than a spot warning.


def run_story(seed, wanted=(), observers=()):
    """Raises `Broken`."""
    promises = Promises()
    story = promises.story = Story(seed, wanted, (*observers, promises))
    try:
        for seconds in story.steps():
            story.sim.run(seconds, promises.after_step)
        story.heal()
        _settle(story.sim, promises)
    except Exception as error:
        error.add_note(f"Seed {seed}, {story.sim.agenda.elapsed_seconds:.0f} s in: {' '.join(story.told)}")
        raise
    return story


def _settle(sim, promises):
    problem = ""
    for _ in range(MOST_SECONDS_TO_SETTLE // STILL_SECONDS):
        before = _changes(sim)
        sim.run(STILL_SECONDS, promises.after_step)
        still = _changes(sim) == before
        if still and not (problem := promises.unfinished()):
            return
    require(still, "a steady workload causes no changes")
    require(not problem, "everything ends, and nothing stays tainted", problem)


def _changes(sim):
    return len(sim.ledger.machines), len(sim.ledger.terminations), len(sim.ledger.evicted), sim.faults.calls["mark"]
