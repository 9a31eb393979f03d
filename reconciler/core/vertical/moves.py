"""Which pods should change size, and in what order."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from reconciler.core.vertical.admission import admit
from reconciler.model.pods import Pod
from reconciler.model.vertical import Bounds, Range, Topic, Vpa
from reconciler.model.vertical_sizing import SCALED, ContainerSize, Sizing

SETTLED_SECONDS = 12 * 3600
SETTLED_DIFFERENCE = 0.1
QUICK_OOM_SECONDS = 600
LEAST_CHANGE = 0.01  # Below this is rounding, or a LimitRange holding a request just short of its bounds.


class Step(Struct, frozen=True):
    """From one size to another. A workload's pods share one."""

    after: Sizing
    difference: float
    grows: bool
    urgent: bool  # Due whatever the pod's age.
    restarts: bool  # In place, it would restart a container.
    may_evict: bool  # By the VPA's mode and its eviction requirements.


class Move(Struct, frozen=True, gc=False):
    pod: Pod
    vpa: Vpa
    step: Step


def moves_of(vpa: Vpa, pods: Iterable[Pod], bounds: Sequence[Bounds], now: float) -> Iterator[Move]:
    if not (vpa.mode.resizes or vpa.mode.evicts) or not vpa.status.recommendation:
        return
    # After history is lost the target is a guess, and only the bounds, which are then wide, can be trusted.
    trusted = not vpa.status.condition(Topic.LOW_CONFIDENCE)
    steps: dict[Sizing, Step | None] = {}
    for pod in pods:
        if pod.sizing not in steps:
            steps[pod.sizing] = _step(vpa, pod.sizing, bounds, trusted, now)
        step = steps[pod.sizing]
        settled = trusted and now >= pod.created_at + SETTLED_SECONDS
        if step and (step.urgent or (settled and step.difference >= SETTLED_DIFFERENCE)):
            yield Move(pod, vpa, step)


def by_urgency(moves: Iterable[Move]) -> list[Move]:
    return sorted(moves, key=lambda move: (not move.step.grows, -move.step.difference, move.pod.key))


def _step(vpa: Vpa, before: Sizing, bounds: Sequence[Bounds], trusted: bool, now: float) -> Step | None:
    if not (before.resize or before.oom_kills) and _is_near_enough(vpa, before, trusted):
        return None
    after = admit(before, vpa, bounds)
    changes = [
        (old, resource, new.requests.get(resource, 0) > old.requests.get(resource, 0))
        for old, new in zip(before.containers, after.containers, strict=True)
        for resource in SCALED
        if _change(old.requests.get(resource, 0), new.requests.get(resource, 0)) >= LEAST_CHANGE
    ]
    killed = {
        kill.container
        for kill in before.oom_kills
        if kill.ran_seconds < QUICK_OOM_SECONDS and now < kill.at + QUICK_OOM_SECONDS
    }
    ranges = vpa.status.recommendation
    urgent = any(
        _is_outside(old, resource, ranges[old.name][resource]) or (old.name in killed and upwards)
        for old, resource, upwards in changes
    )
    stuck = bool(before.resize)  # Its spec may be right already, while its containers are not.
    allowed = all(
        any(resource in rule.resources and upwards == rule.upwards for _, resource, upwards in changes)
        for rule in vpa.eviction_rules
    )
    return Step(
        after=after,
        difference=sum(_change(_total(before, resource), _total(after, resource)) for resource in SCALED),
        grows=stuck or any(upwards for _, _, upwards in changes),
        urgent=urgent or stuck,
        restarts=any(_restarts(old, new) for old, new in zip(before.containers, after.containers, strict=True)),
        may_evict=vpa.mode.evicts and (allowed or (stuck and all(rule.upwards for rule in vpa.eviction_rules))),
    )


def _is_near_enough(vpa: Vpa, sizing: Sizing, trusted: bool) -> bool:
    """A short cut for the steady state, which is nearly every pod."""
    difference = 0.0
    for container in sizing.containers:
        for resource, one in vpa.status.recommendation.get(container.name, {}).items():
            if one.target:
                if _is_outside(container, resource, one):
                    return False
                difference += _change(container.requests[resource], one.target)
    return not trusted or difference < SETTLED_DIFFERENCE


def _is_outside(container: ContainerSize, resource: str, one: Range) -> bool:
    request = container.requests.get(resource, 0)
    return not request or not one.lower <= request <= (one.upper or request)


def _restarts(old: ContainerSize, new: ContainerSize) -> bool:
    return any(old.requests.get(resource) != new.requests.get(resource) for resource in old.restarts_for)


def _total(sizing: Sizing, resource: str) -> int:
    return sum(container.requests.get(resource, 0) for container in sizing.containers)


def _change(old: int, new: int) -> float:
    return abs(new - old) / max(old, 1)
