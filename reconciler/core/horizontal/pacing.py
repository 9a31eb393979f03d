"""Holds a proposal back: by stabilisation windows, by rate policies, and within the least and most replicas."""

import math

from msgspec import Struct

from reconciler.model.horizontal import Behavior, HorizontalAutoscaler, RatePolicy, Rules

DOWN_WINDOW_SECONDS = 300  # The controller manager's default, which EKS keeps.

Timed = tuple[tuple[float, int], ...]


class History(Struct, frozen=True, kw_only=True):
    """What the controller remembers of one autoscaler."""

    proposals: Timed = ()
    rises: Timed = ()
    falls: Timed = ()


def pace(
    autoscaler: HorizontalAutoscaler,
    history: History,
    replicas: int,
    proposed: int,
    now: float,
    down_window_seconds: float = DOWN_WINDOW_SECONDS,
) -> tuple[int, History]:
    behavior = autoscaler.behavior
    up_seconds = (behavior.up.window_seconds or 0) if behavior else 0
    if behavior and behavior.down.window_seconds is not None:
        down_window_seconds = behavior.down.window_seconds
    highest = max([proposed, *_since(history.proposals, now - down_window_seconds)])
    if behavior:
        lowest = min([proposed, *_since(history.proposals, now - up_seconds)])
        desired = _within_rates(behavior, history, replicas, min(max(replicas, lowest), highest), now)
    else:
        desired = min(highest, max(2 * replicas, 4))
    desired = within_bounds(autoscaler, desired)
    recent = [entry for entry in history.proposals if entry[0] > now - max(up_seconds, down_window_seconds)]
    history = History(proposals=(*recent, (now, proposed)), rises=history.rises, falls=history.falls)
    return desired, after_change(behavior, history, desired - replicas, now)


def within_bounds(autoscaler: HorizontalAutoscaler, replicas: int) -> int:
    return min(max(replicas, autoscaler.min_replicas), autoscaler.max_replicas)


def after_change(behavior: Behavior | None, history: History, change: int, now: float) -> History:
    if not (behavior and change):
        return history
    return History(
        proposals=history.proposals,
        rises=_recorded(history.rises, behavior.up, change, now) if change > 0 else history.rises,
        falls=_recorded(history.falls, behavior.down, -change, now) if change < 0 else history.falls,
    )


def _recorded(changes: Timed, rules: Rules, change: int, now: float) -> Timed:
    """It takes the place of one expired change. The others still count against the other direction's policies."""
    expired_before = now - max(policy.period_seconds for policy in rules.policies)
    place = max((index for index, (at, _) in enumerate(changes) if at < expired_before), default=len(changes))
    return (*changes[:place], (now, change), *changes[place + 1 :])


def _within_rates(behavior: Behavior, history: History, replicas: int, desired: int, now: float) -> int:
    sign, rules = (1, behavior.up) if desired > replicas else (-1, behavior.down)
    if rules.select == "Disabled":
        return replicas
    steps = [sign * (_furthest(policy, sign, history, replicas, now) - replicas) for policy in rules.policies]
    allowed = max(steps) if rules.select == "Max" else min(steps)
    return replicas + sign * min(abs(desired - replicas), max(allowed, 0))


def _furthest(policy: RatePolicy, sign: int, history: History, replicas: int, now: float) -> int:
    began_at = now - policy.period_seconds
    at_first = replicas - sum(_since(history.rises, began_at)) + sum(_since(history.falls, began_at))
    if policy.type == "Pods":
        return at_first + sign * policy.value
    limit = at_first * (1 + sign * policy.value / 100)
    return math.ceil(limit) if sign > 0 else int(limit)


def _since(entries: Timed, cutoff: float) -> list[int]:
    return [count for at, count in entries if at > cutoff]
