"""How long each group's nodes take from their launch to being able to run pods."""

from collections.abc import Iterable
from statistics import median

from reconciler.core.situation import Situation
from reconciler.model.groups import Group

USUAL_BOOT_SECONDS = 60
LONGEST_BOOT_SECONDS = 300  # No trend says much about what lies further off.
NEWEST_WEIGHT = 0.25


def time_boots(situation: Situation) -> None:
    launched_at, now = situation.memory.launched_at, situation.now
    seconds = {name: each for name, each in situation.lasting.boot_seconds.items() if name in situation.fleet.rosters}
    booting = {}
    for roster in situation.fleet:
        name = roster.group.name
        for instance in (*roster.joining, *(node.instance_id for node in roster.starting)):
            if since := launched_at.get(instance) or situation.lasting.unjoined_since.get(instance):
                booting[instance] = since
        for node in roster.ready if launched_at else ():
            if node.instance_id in launched_at:
                took = min(now - launched_at[node.instance_id], LONGEST_BOOT_SECONDS)
                seconds[name] = NEWEST_WEIGHT * took + (1 - NEWEST_WEIGHT) * seconds.get(name, took)
    situation.memory.launched_at, situation.lasting.boot_seconds = booting, seconds


def boot_seconds(situation: Situation, groups: Iterable[Group]) -> float:
    measured = situation.lasting.boot_seconds
    return median([measured[group.name] for group in groups if group.name in measured] or [USUAL_BOOT_SECONDS])
