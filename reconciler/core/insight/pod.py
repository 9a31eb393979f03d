"""Why a pod is pending, and what each group could do for it."""

from collections.abc import Iterator, Mapping

from reconciler.core.draft import Draft, serving_layout
from reconciler.core.insight.sight import Answer, Rest, Sight
from reconciler.core.limits import Limits
from reconciler.core.offers import offers_of
from reconciler.core.purchase import FIXED_SIZE
from reconciler.core.shelf import Shelf
from reconciler.core.situation import Situation
from reconciler.model.names import PODS
from reconciler.model.plan import Launch, Obstacle, Refusal
from reconciler.model.pods import Pod
from reconciler.model.quantities import format_duration


class Verdict(Answer, frozen=True, kw_only=True):
    """On a group's next node."""

    pool: str
    group: str
    zone: str
    instance_types: tuple[str, ...]
    market: str
    usd_per_hour: float
    obstacle: Obstacle | None
    detail: str
    backoff: Rest | None  # Only if that is the obstacle.


class PodAnswer(Answer, frozen=True, kw_only=True):
    pod: str
    node: str
    requests: Mapping[str, int]
    state: str
    summary: str
    verdicts: list[Verdict]


def explain_pod(sight: Sight, pod: Pod) -> PodAnswer:
    excuse = _not_bought_for(sight, pod)
    state, summary = excuse or _prospect(sight, pod)
    return PodAnswer(
        pod=pod.key,
        node=pod.node_name,
        requests={name: amount for name, amount in pod.shape.requests.items() if name != PODS},
        state=state,
        summary=summary,
        verdicts=[] if excuse else list(_verdicts(sight, pod)),
    )


def _not_bought_for(sight: Sight, pod: Pod) -> tuple[str, str] | None:
    situation = sight.situation
    if pod.node_name:
        return "scheduled", f"It has a node, {pod.node_name}, and needs no other."
    if not situation.buys_for(pod.shape, pod.handling):
        return "ignored", f"No node is bought for it: {_why_ignored(situation, pod)}."
    if pod in sight.demand.preempting:
        return "preempting", f"The scheduler is making room for it on {pod.nominated_node}."
    return None


def _why_ignored(situation: Situation, pod: Pod) -> str:
    if pod.shape.daemon:
        return "it belongs to one node, and no other would do"
    if pod.shape.terminating:
        return "it is being deleted"
    if pod.handling.gated:
        return "it has scheduling gates"
    if situation.is_expendable(pod.shape):
        cutoff = situation.settings.expendable_below_priority
        return f"its priority, {pod.shape.priority}, is below --expendable-pods-priority-cutoff={cutoff}"
    return f"its scheduler, {pod.handling.scheduler}, is not among --allowed-scheduler-names"


def _prospect(sight: Sight, pod: Pod) -> tuple[str, str]:
    situation = sight.situation
    if any(pod in unplaced.pods for unplaced in sight.plan.unplaced):
        return "stuck", "No group can help it now."
    for launch in sight.plan.actions:
        if isinstance(launch, Launch) and pod in launch.pods:
            return "launching", f"The plan is to grow {launch.group} for it."
    delay_seconds = situation.delay_seconds(pod.handling)
    if delay_seconds and situation.now < pod.created_at + delay_seconds:
        return "delayed", f"No node is bought for it until it is {format_duration(delay_seconds)} old."
    if nodes := serving_layout(situation).fitting_nodes(pod.shape):
        return "fits", f"It fits on {nodes[0]} already, so placing it is up to the scheduler."
    if awaited := _awaited(situation, pod):
        return "arriving", f"A node for it is on its way: {awaited}."
    if not pod.unschedulable:
        return "untried", "The scheduler has yet to try it."
    return "next", "Other launches come first, and the pass after them will see to it."


def _awaited(situation: Situation, pod: Pod) -> str:
    bookings = situation.memory.bookings
    nodes = [name for name, cargo in bookings.by_node.items() if pod.shape in cargo]
    if nodes:
        return pod.nominated_node if pod.nominated_node in nodes else nodes[0]
    groups = (name for name, coming in bookings.by_group.items() if any(pod.shape in cargo for _, cargo in coming))
    return next((f"a new one in {name}" for name in groups), "")


def _verdicts(sight: Sight, pod: Pod) -> Iterator[Verdict]:
    situation, limits = sight.situation, Limits(sight.situation)
    offers = [offer for roster in situation.fleet for offer in offers_of(situation, roster.group)]
    misfits = Shelf(Draft(situation, sight.demand, {}), offers).refusals(pod.shape) if offers else []
    planned = next((each.refusals for each in sight.plan.unplaced if pod in each.pods), {})
    for offer, misfit in zip(offers, misfits, strict=True):
        group = offer.group
        limit = limits.refusal(group) if group.policy.autoscaling else FIXED_SIZE
        # The plan's own answer also counts the nodes that it buys for other pods.
        refusal: Refusal | None = misfit or limit or planned.get(group.name)
        backoff = situation.backoff(group) if refusal and refusal.obstacle is Obstacle.BACKOFF else None
        yield Verdict(
            pool=group.policy.pool,
            group=group.name,
            zone=offer.zone,
            instance_types=group.instance_types,
            market=group.market,
            usd_per_hour=group.usd_per_hour,
            obstacle=refusal.obstacle if refusal else None,
            detail=refusal.detail if refusal else "fits",
            backoff=Rest.of(group.name, backoff) if backoff else None,
        )
