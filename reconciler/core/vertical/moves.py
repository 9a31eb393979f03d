"""Which pods should change size, and in what order."""

from collections.abc import Iterable, Iterator, Sequence

from msgspec import Struct

from reconciler.core.vertical.admission import admit
from reconciler.model.pods import Pod
from reconciler.model.vertical import Bounds, Topic, Vpa
from reconciler.model.vertical_sizing import SCALED, Sizing

SETTLED_SECONDS = 12 * 3600
SETTLED_DIFFERENCE = 0.1
QUICK_OOM_SECONDS = 600
LEAST_CHANGE = 0.01  # Below this is rounding, or a LimitRange holding a request just short of its bounds.


class Step(Struct, frozen=True, gc=False):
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
    outside, difference = _gap(vpa, before)
    if not (outside or before.resize or before.oom_kills or (trusted and difference >= SETTLED_DIFFERENCE)):
        return None
    after = admit(before, vpa, bounds)
    killed = [
        kill.container
        for kill in before.oom_kills
        if kill.ran_seconds < QUICK_OOM_SECONDS and now < kill.at + QUICK_OOM_SECONDS
    ]
    urgent = stuck = bool(before.resize)  # Its spec may be right already, while its containers are not.
    restarts, ways = False, set()
    for old, new in zip(before.containers, after.containers, strict=True):
        for resource in SCALED:
            had, has = old.requests.get(resource, 0), new.requests.get(resource, 0)
            restarts |= had != has and resource in old.restarts_for
            if abs(has - had) > LEAST_CHANGE * had:
                ways.add((resource, has > had))
                urgent |= (old.name, resource) in outside or (old.name in killed and has > had)
    if stuck:
        ways |= {(resource, True) for resource in SCALED}
    allowed = all(any((name, rule.upwards) in ways for name in rule.resources) for rule in vpa.eviction_rules)
    # A limit or a LimitRange may leave less to gain than the targets suggest.
    difference = min(difference, sum([_change(before.request(name), after.request(name)) for name in SCALED]))
    grows = any(upwards for _, upwards in ways)
    return Step(after, difference, grows, urgent, restarts, may_evict=vpa.mode.evicts and allowed)


def _gap(vpa: Vpa, sizing: Sizing) -> tuple[list[tuple[str, str]], float]:
    """Each container and resource that is out of bounds, and upstream's measure of how far the pod is from target."""
    outside, requests, targets = [], dict.fromkeys(SCALED, 0), dict.fromkeys(SCALED, 0)
    for container in sizing.containers:
        for resource, one in vpa.status.recommendation.get(container.name, {}).items():
            if one.target:
                request = container.requests.get(resource, 0)
                if not request or not one.lower <= request <= (one.upper or request):
                    outside.append((container.name, resource))
                requests[resource] += request
                targets[resource] += one.target
    return outside, sum(map(_change, requests.values(), targets.values()))


def _change(old: int, new: int) -> float:
    return abs(new - old) / max(old, 1)
