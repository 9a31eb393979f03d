"""Runs the real loop from empty pools until it has nothing more to do."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from reconciler.model.plan import Refusal
from reconciler.model.pods import Pod
from reconciler.model.settings import Settings
from reconciler.simulation.resources import Resource
from reconciler.simulation.what_if.stack import Stack
from reconciler.simulation.what_if.workload import Origin
from reconciler.simulation.world import Simulation

SCAN_SECONDS = 60  # Scans of a cluster at rest would take most of the time.
TICK_SECONDS = 10
LONGEST_TIMER_SECONDS = 6 * 3600  # A longer one is a way to say never.
ENOUGH_SECONDS = 3600  # In a large cluster, consolidation goes on finding a node or two for many hours.


class Misfit(Struct, frozen=True, kw_only=True, rename="camel"):
    """Pods of one controller that are left without a node, for the same reasons."""

    controller: str
    pods: list[str]
    already_pending: list[str]  # Those of them that had no node when they were saved.
    why: Mapping[str, Sequence[str]]  # By pool, or under `*` for all of them.


def replay(stack: Stack, resources: Sequence[Resource]) -> tuple[Simulation, bool]:
    """Also whether it came to rest: for longer than any of its timers, no instance came or went and no pod moved."""
    settings = replace(stack.settings, write_status=False, scan_interval_seconds=SCAN_SECONDS)
    simulation = Simulation(stack.groups, settings)
    simulation.install(resources)
    timers = [settings.delay_after_add_seconds, settings.unneeded_seconds, settings.new_pod_delay_seconds]
    timers += [group.policy.unneeded_seconds or 0 for group in stack.groups]
    timers += [one.value.template.handling.scale_up_delay_seconds for one in resources if one.scalable]
    rest_seconds, ledger = min(max(timers), LONGEST_TIMER_SECONDS) + 4 * SCAN_SECONDS, simulation.ledger
    agenda, done, done_at = simulation.agenda, 0, simulation.agenda.now
    while agenda.now - done_at <= rest_seconds:
        overtime = agenda.elapsed_seconds - max(ENOUGH_SECONDS, 2 * rest_seconds)
        if overtime > ENOUGH_SECONDS or (overtime > 0 and _is_between_moves(simulation)):
            return simulation, False
        _tick(simulation)
        if (count := len(ledger.machines) + len(ledger.terminations) + len(ledger.evicted)) != done:
            done, done_at = count, agenda.now
    return simulation, True


def _is_between_moves(simulation: Simulation) -> bool:
    """During one, both a node and its replacement would be counted."""
    nodes = simulation.nodes()
    return len(nodes) == sum(simulation.sizes().values()) and all(node.ready and not node.removal for node in nodes)


def _tick(simulation: Simulation) -> None:
    """Nodes bought together turn Ready in one tick. One by one, each would cost a pass over all pending pods."""
    agenda, process = simulation.agenda, simulation.process
    simulation.cluster.settle()
    if process.step_at <= agenda.now:
        process.step()
        simulation.cluster.settle()
    agenda.advance_to(process.step_at if process.step_at < agenda.now + 1 else agenda.now + TICK_SECONDS)


def misfits(simulation: Simulation, origins: Mapping[str, Origin], stack: Stack) -> list[Misfit]:
    """Those with the most pods first."""
    unplaced = simulation.plan.unplaced if simulation.plan else ()
    refusals = {pod.key: one.refusals for one in unplaced for pod in one.pods}
    waiting = defaultdict(list)
    for pod in sorted(simulation.pending(), key=lambda pod: pod.key):
        assert pod.owner
        waiting[pod.owner.uid].append(pod)
    found: dict[object, Misfit] = {}
    for key, pods in waiting.items():
        origin, given = origins[key], refusals.get(pods[0].key)
        why = _by_pool(given, stack) if given else {"*": [_why_not_bought_for(pods[0], stack.settings)]}
        blank = Misfit(controller=origin.controller, pods=[], already_pending=[], why=why)
        reasons = frozenset((pool, one) for pool in why for one in why[pool])  # Their order depends on the pod's zone.
        misfit, saved = found.setdefault((origin.controller, reasons), blank), origin.pods[: len(pods)]
        misfit.pods.extend(pod.key for pod in saved or pods)
        misfit.already_pending.extend(pod.key for pod in saved if pod.unschedulable)
    return sorted(found.values(), key=lambda one: (-len(one.pods), one.controller))


def _by_pool(refusals: Mapping[str, Refusal], stack: Stack) -> dict[str, list[str]]:
    """The answers of a pool's largest machines first, since those come nearest."""
    answers: dict[str, dict[str, None]] = {group.policy.pool: {} for group in stack.groups}
    for group in sorted(stack.groups, key=lambda group: (-group.memory_bytes, -group.cores)):
        if refusal := refusals.get(group.name):
            answers[group.policy.pool][refusal.detail or refusal.obstacle] = None
    return {pool: list(distinct) for pool, distinct in answers.items() if distinct}


def _why_not_bought_for(pod: Pod, settings: Settings) -> str:
    if pod.handling.gated:
        return "it has a scheduling gate"
    if pod.handling.scheduler not in settings.schedulers:
        return f"no node is bought for pods of the scheduler {pod.handling.scheduler}"
    if pod.shape.priority < settings.expendable_below_priority:
        return (
            f"no node is bought for priority {pod.shape.priority}, which is below {settings.expendable_below_priority}"
        )
    return "it was still waiting when the replay ended"
