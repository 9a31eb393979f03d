"""One pass over the cluster. The live loop and the simulator both call this."""

from collections import Counter
from collections.abc import Mapping
from copy import copy

from reconciler.core import repair
from reconciler.core.consolidation.step import consolidate
from reconciler.core.demand import Demand, gather
from reconciler.core.drain import Drains
from reconciler.core.fleet import is_healthy, survey
from reconciler.core.horizontal.spare import buy_spare_room
from reconciler.core.memory import Memory
from reconciler.core.orders import Orders
from reconciler.core.rehearsal import Rehearsal
from reconciler.core.reprieve import reprieves
from reconciler.core.scale_down import Review, cooldown
from reconciler.core.scale_up import Growth, scale_up
from reconciler.core.setbacks import track_launches, withdrawals
from reconciler.core.situation import Situation
from reconciler.core.state import Snapshot
from reconciler.core.steering import steer
from reconciler.core.templates import learn_templates
from reconciler.model.groups import Group
from reconciler.model.nodes import Node
from reconciler.model.plan import Action, Hold, Kept, NodeCounts, Plan, Standing
from reconciler.model.pods import Pod
from reconciler.model.settings import Settings

LEAST_REVIEW_GAP_SECONDS = 1
SEARCH_STEP_SECONDS = 0.05
CANDIDATE_HOLDS = (Hold.RECENTLY_BUSY, Hold.COOLDOWN, Hold.QUEUED)


def plan(snapshot: Snapshot, memory: Memory, settings: Settings, now: float) -> tuple[Plan, Memory]:
    memory = copy(memory)
    memory.lasting = copy(memory.lasting)
    situation = Situation(snapshot, survey(snapshot, memory.lasting, settings, now), memory, settings, now)
    counts = situation.fleet.counts()
    paused = _why_paused(situation, counts)
    setbacks = track_launches(situation)
    if now >= memory.review_at or snapshot.pending:
        learn_templates(situation)
    orders = Orders(situation, paused)
    orders.give()

    # Without current pods and nodes, every launch looks as if it had never joined.
    demand = Demand() if snapshot.outdated & {Pod, Node} else gather(situation)
    growth = Growth() if snapshot.outdated & {Pod, Node} else scale_up(situation, demand)
    growth.launches += orders.launches
    growth.launches = growth.launches or buy_spare_room(situation, demand)
    actions: list[Action] = [*orders.actions, *withdrawals(situation), *steer(situation, demand, growth)]
    kept = memory.kept
    if released := reprieves(situation, growth):
        actions += released
    else:
        actions += growth.launches
        if any(launch.group not in memory.lasting.backoffs for launch in growth.launches):
            memory.lasting.scaled_up_at = now
        kept = _shrink(situation, demand, growth, paused, actions)

    return Plan(
        actions=tuple(actions),
        setbacks=tuple(setbacks),
        unplaced=tuple(growth.unplaced),
        kept={**kept, **orders.kept} if orders.kept else kept,
        leaving=orders.leaving,
        cluster=Standing(
            healthy=is_healthy(counts, settings),
            counts=counts,
            growing=any(roster.expected or roster.starting for roster in situation.fleet) or bool(growth.launches),
            candidates=sum(memory.candidates.values()),
        ),
        groups=_standings(situation, growth),
        cooling_down=cooldown(situation) is not None,
        wake_at=_wake_at(situation, demand),
    ), memory


def _why_paused(situation: Situation, counts: NodeCounts) -> Kept | None:
    if outdated := situation.snapshot.outdated:
        kinds = ", ".join(sorted(kind.__name__ for kind in outdated))
        return Kept(Hold.STALE_DATA, f"what Tidepool knows of these may be out of date: {kinds}")
    if not is_healthy(counts, situation.settings):
        return Kept(Hold.UNHEALTHY_CLUSTER, f"{counts.unready} of {counts.registered} nodes are not Ready")
    return None


def _shrink(
    situation: Situation, demand: Demand, growth: Growth, paused: Kept | None, actions: list[Action]
) -> Mapping[str, Kept]:
    memory = situation.memory
    drains = Drains(situation, growth, Rehearsal(situation, demand, growth), paused)
    drains.advance()
    actions += drains.actions
    if situation.now >= memory.review_at:
        review = Review(situation, Rehearsal(situation, demand, growth), paused)
        review.run()
        actions += review.marks + repair.dead(situation, paused, review.kept) + repair.leftover_taints(situation)
        _remember(situation, review.kept)
    elif not growth.launches:  # A scale-up never waits for a search.
        actions += consolidate(situation, demand, growth, paused)
    if not situation.snapshot.outdated & {Group, Node, Pod}:
        actions += repair.never_joined(situation)
    return {**memory.kept, **drains.waits} if drains.waits else memory.kept


def _remember(situation: Situation, kept: Mapping[str, Kept]) -> None:
    """Verdicts stand until the next review, which comes with the next scan or the first timer to run out."""
    memory, snapshot = situation.memory, situation.snapshot
    timers = (verdict.until for verdict in kept.values() if verdict.until)
    soonest = max(min(timers, default=float("inf")), situation.now + LEAST_REVIEW_GAP_SECONDS)
    memory.review_at = min(soonest, situation.now + situation.settings.scan_interval_seconds)
    memory.kept = kept
    candidates = (snapshot.all(Node)[name] for name, verdict in kept.items() if verdict.hold in CANDIDATE_HOLDS)
    memory.candidates = Counter(group.name for node in candidates if (group := snapshot.group_of(node)))


def _standings(situation: Situation, growth: Growth) -> dict[str, Standing]:
    launching = {launch.group for launch in growth.launches}
    return {
        name: Standing(
            healthy=is_healthy(counts := roster.counts(), situation.settings),
            counts=counts,
            growing=bool(roster.expected or roster.starting) or name in launching,
            candidates=situation.memory.candidates.get(name, 0),
            backoff=situation.backoff(roster.group),
        )
        for name, roster in situation.fleet.rosters.items()
    }


def _wake_at(situation: Situation, demand: Demand) -> float:
    lasting, now = situation.lasting, situation.now
    waits = (*lasting.unjoined_since.values(), *lasting.unfilled_since.values())
    times = [situation.memory.review_at, demand.next_due_at, now + situation.settings.scan_interval_seconds]
    times.append(max(situation.memory.consolidating.step_at, now + SEARCH_STEP_SECONDS))
    times += [backoff.until for backoff in lasting.backoffs.values()]
    times += [since + situation.settings.provision_seconds for since in waits]
    times.append(situation.memory.next_step_at)
    return min(time for time in times if time > now)
