"""What keeps a node from being drained."""

from collections.abc import Iterator

from reconciler.core.board import untolerated
from reconciler.core.causes import TERMS
from reconciler.core.situation import Situation
from reconciler.model.names import CORDON_TAINT, REMOVAL_TAINT
from reconciler.model.nodes import Cause, Node, Taint
from reconciler.model.objects import Budget
from reconciler.model.plan import Hold, Kept
from reconciler.model.pods import Pod

BUILT_IN_CONTROLLERS = ("ReplicaSet", "ReplicationController", "StatefulSet", "Job")


def evictable(situation: Situation, node: Node) -> list[Pod]:
    """The pods that a drain has yet to evict."""
    return [pod for pod in situation.snapshot.pods_on(node.name) if not (pod.shape.daemon or pod.shape.terminating)]


def blockers(situation: Situation, node: Node) -> Iterator[Kept]:
    """All but disruption budgets, which a drain can wait out."""
    if node.protected:
        yield Kept(Hold.PROTECTED, "it is annotated to stay")
    for pod in evictable(situation, node):
        yield from _pod_blockers(situation, pod)


def obstacle(situation: Situation, node: Node, cause: Cause) -> Kept | None:
    """The first blocker that counts against this cause."""
    kept_by = TERMS[cause].kept_by
    return next((kept for kept in blockers(situation, node) if kept.hold in kept_by), None) if kept_by else None


def ignores_drains(situation: Situation, pod: Pod) -> bool:
    """Its replacement may land on the draining node, which the scheduler will find to be the emptiest."""
    taints = (Taint(REMOVAL_TAINT), Taint(CORDON_TAINT))[: 1 + situation.settings.cordon]
    return bool(pod.shape.tolerations) and untolerated(taints, pod.shape.tolerations) is None


def spent_budget(situation: Situation, pod: Pod, taken: dict[str, int] | None = None) -> Kept | None:
    """With `taken`, an eviction that is allowed is also counted against its budget."""
    budgets = list(situation.snapshot.budgets_of(pod.shape)) if pod.started else []
    if len(budgets) > 1:
        return Kept(
            Hold.BUDGET, f"{pod.key} is under {len(budgets)} disruption budgets, and eviction needs one at most"
        )
    if not budgets or (not pod.ready and budgets[0].lets_unready_go):
        return None
    return _take(budgets[0], pod, {} if taken is None else taken)


def _take(budget: Budget, pod: Pod, taken: dict[str, int]) -> Kept | None:
    if taken.get(budget.key, 0) >= budget.disruptions_allowed:
        return Kept(Hold.BUDGET, f"disruption budget {budget.key} does not let {pod.key} go yet")
    taken[budget.key] = taken.get(budget.key, 0) + 1
    return None


def _pod_blockers(situation: Situation, pod: Pod) -> Iterator[Kept]:
    settings, shape, handling = situation.settings, pod.shape, pod.handling
    if shape.unmodelled:
        yield Kept(Hold.UNMODELLED, f"{pod.key} has {shape.unmodelled}, which Tidepool does not model")
    if handling.safe_to_evict == "true":
        return
    if handling.safe_to_evict:
        yield Kept(Hold.NOT_SAFE_TO_EVICT, f"{pod.key} is annotated not to be evicted")
    if pod.owner is None:
        yield Kept(Hold.NO_CONTROLLER, f"{pod.key} has no controller")
    elif settings.keep_custom_controller_pods and pod.owner.kind not in BUILT_IN_CONTROLLERS:
        yield Kept(Hold.NO_CONTROLLER, f"{pod.key} belongs to a {pod.owner.kind}, which may not replace it")
    if handling.scheduler not in settings.schedulers:
        yield Kept(Hold.UNMODELLED, f"{pod.key} is placed by {handling.scheduler}, which Tidepool does not model")
    if ignores_drains(situation, pod):
        yield Kept(Hold.RETURNS, f"{pod.key} tolerates the taint of a drain, and would come back")
    if settings.keep_local_storage and handling.local_storage:
        yield Kept(Hold.LOCAL_STORAGE, f"{pod.key} has local storage")
    if settings.keep_system_pods and shape.namespace == "kube-system" and not any(situation.snapshot.budgets_of(shape)):
        yield Kept(Hold.SYSTEM_POD, f"{pod.key} is a system pod with no disruption budget")
