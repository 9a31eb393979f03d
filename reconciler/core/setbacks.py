"""Launches that fail: noticing them, backing off, and withdrawing what is still asked for."""

from reconciler.core.fleet import Roster, never_served
from reconciler.core.memory import NEVER
from reconciler.core.situation import Situation
from reconciler.model.groups import Group, LaunchFailure
from reconciler.model.plan import Backoff, Setback, Withdraw
from reconciler.model.quantities import format_duration

TIMEOUT = "Timeout"
QUICK_TRIES = 3
QUICK_RETRY_SECONDS = 10


def track_launches(situation: Situation) -> list[Setback]:
    """Update the timers and back-offs, and mark the rosters that are stuck."""
    lasting, now = situation.lasting, situation.now
    _track_waits(situation)
    setbacks = [setback for roster in situation.fleet if (setback := _new_setback(situation, roster))]
    lasting.backoffs = {
        name: backoff
        for name, backoff in lasting.backoffs.items()
        if name in situation.fleet.rosters and now < max(backoff.until, _forgotten_at(situation, name, backoff))
    } | {setback.group: setback.backoff for setback in setbacks}
    for name, since in lasting.unfilled_since.items():
        # A request that cannot be withdrawn outlives the memory of its back-off.
        timed_out = now >= since + situation.settings.provision_seconds
        situation.fleet.rosters[name].stuck = timed_out or _has_failed(situation, name, since)
    for roster in situation.fleet:
        roster.stuck |= bool(roster.group.policy.retiring and roster.unfilled)
    return setbacks


def withdrawals(situation: Situation) -> list[Withdraw]:
    return [
        Withdraw(group=roster.group.name)
        for roster in situation.fleet
        if roster.stuck and roster.group.desired > roster.group.min_size and not roster.group.unusable
    ]


def _has_failed(situation: Situation, name: str, asked_at: float) -> bool:
    """An earlier node's timeout says nothing of this request, which may have been filled since the last read."""
    backoff, failure = situation.lasting.backoffs.get(name), situation.snapshot.all(LaunchFailure).get(name)
    if backoff is None or backoff.code == TIMEOUT:
        return failure is not None and failure.at >= asked_at
    return situation.now < backoff.until or backoff.failed_at >= asked_at


def _track_waits(situation: Situation) -> None:
    lasting, now = situation.lasting, situation.now
    unjoined = [instance for roster in situation.fleet for instance in (*roster.joining, *roster.overdue)]
    launched = set(unjoined) - lasting.unjoined_since.keys()
    if launched:
        lasting.scaled_up_at = now
    lasting.unjoined_since = {instance: lasting.unjoined_since.get(instance, now) for instance in unjoined}
    lasting.unfilled_since = {
        # A group that is still delivering has not timed out.
        name: lasting.unfilled_since.get(name, now) if launched.isdisjoint(roster.joining) else now
        for name, roster in situation.fleet.rosters.items()
        if roster.unfilled
    }


def _forgotten_at(situation: Situation, name: str, backoff: Backoff) -> float:
    recovered = any(node.created_at > backoff.until for node in situation.fleet.rosters[name].ready)
    return NEVER if recovered else backoff.failed_at + situation.settings.backoff_reset_seconds


def _new_setback(situation: Situation, roster: Roster) -> Setback | None:
    group, now = roster.group, situation.now
    last = situation.lasting.backoffs.get(group.name)
    known_until = last.until if last else now - situation.settings.provision_seconds
    failure = situation.snapshot.all(LaunchFailure).get(group.name)
    if failure and failure.at >= known_until:
        return Setback(group=group.name, backoff=_backoff(situation, group, failure.code, failure.message))
    if any(known_until <= deadline <= now for deadline in _deadlines(situation, roster)):
        message = f"no node joined within {format_duration(situation.settings.provision_seconds)}"
        return Setback(group=group.name, backoff=_backoff(situation, group, TIMEOUT, message), timed_out=True)
    return None


def _deadlines(situation: Situation, roster: Roster) -> list[float]:
    lasting = situation.lasting
    began = [lasting.unjoined_since[instance] for instance in roster.overdue]
    # One that is Ready and still counts as unready has not finished starting: its GPUs may never have shown.
    began += [node.created_at for node in roster.unready if node.ready or never_served(node, situation.snapshot)]
    if roster.unfilled:
        began.append(lasting.unfilled_since[roster.group.name])
    return [since + situation.settings.provision_seconds for since in began]


def _backoff(situation: Situation, group: Group, code: str, message: str) -> Backoff:
    settings, last = situation.settings, situation.lasting.backoffs.get(group.name)
    failures = last.failures + 1 if last else 1
    doublings = failures - 1 - (QUICK_TRIES if group.policy.retry == "immediate" else 0)
    wait_seconds = settings.first_backoff_seconds * 2 ** min(doublings, 20) if doublings >= 0 else QUICK_RETRY_SECONDS
    until = situation.now + min(wait_seconds, settings.max_backoff_seconds)
    return Backoff(failures=failures, failed_at=situation.now, until=until, code=code, message=message)
