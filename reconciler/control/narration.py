"""Decisions in plain sentences, for the log, for events and for a simulation's timeline."""

from collections import defaultdict
from collections.abc import Mapping

from reconciler.control.observer import Outcome
from reconciler.model.nodes import Cause, Phase
from reconciler.model.phrases import counted, listed
from reconciler.model.plan import (
    Action,
    Evict,
    Kept,
    Launch,
    LetGo,
    Mark,
    Nominate,
    Refusal,
    Setback,
    Standing,
    Terminate,
    Unplaced,
    Withdraw,
)
from reconciler.model.quantities import format_duration

MOST_REFUSALS = 5

CAUSES = {
    Cause.UNDERUSED: "it is not needed",
    Cause.CONSOLIDATION: "its pods can run for less elsewhere",
    Cause.ROLLOUT: "it is out of date",
    Cause.REQUESTED: "its removal was requested",
    Cause.RESIZED: "its pool has more nodes than it may",
    Cause.RETIRED: "its group is being deleted",
    Cause.MAINTENANCE: "AWS has scheduled maintenance for it",
    Cause.FORCED: "its group is being deleted by force",
    Cause.INTERRUPTED: "AWS is taking it back",
    Cause.SHRUNK: "its group was made smaller",
    Cause.DEAD: "it has been unready for too long",
    Cause.NEVER_JOINED: "it never joined the cluster",
}


def describe(outcome: Outcome) -> str | None:
    """What was done or failed, or `None` for a step too small to mention."""
    action = outcome.action
    if isinstance(action, Nominate):
        return None
    if outcome.error:
        return f"Could not {_attempt(action)}: {outcome.error}"
    match action:
        case Launch(count=0):
            return None  # The setback that follows says why.
        case Launch():
            return f"Growing {_growth_and_purpose(action)}"
        case Withdraw():
            return f"Withdrew the launches that {action.group} has not filled"
        case Mark():
            return _describe_mark(action)
        case Evict():
            return f"Evicted {action.pod.key} from {action.pod.node_name}"
        case Terminate():
            return f"Terminated {_instance(action)}: {CAUSES[action.cause]}"
        case LetGo():
            return f"Let {action.instance_id} in {action.group} past its termination hook"


def describe_intention(action: Action) -> str | None:
    """The words to follow "would", or `None` for a step too small to mention."""
    match action:
        case Nominate():
            return None
        case Launch():
            return f"grow {_growth_and_purpose(action)}"
        case Mark() if action.removal:
            doing = "make room for the pods of" if action.removal.phase is Phase.MAKING_ROOM else "drain"
            return f"{doing} {action.node.name}: {CAUSES[action.removal.cause]}{_aside(action.why)}"
        case Mark():
            return _attempt(action) + _aside(action.why)
        case Terminate():
            return f"{_attempt(action)}: {CAUSES[action.cause]}"
    return _attempt(action)


def describe_setback(setback: Setback) -> str:
    backoff = setback.backoff
    what = "timed out" if setback.timed_out else "failed"
    why = ": ".join(filter(None, (backoff.code, backoff.message.rstrip("."))))
    rest = format_duration(round(backoff.until - backoff.failed_at))
    return f"A launch in {setback.group} {what}{_aside(why)}; the group rests for {rest}"


def describe_unplaced(unplaced: Unplaced) -> str:
    return f"No group can help {listed([pod.key for pod in unplaced.pods])}: {describe_refusals(unplaced.refusals)}"


def describe_refusals(refusals: Mapping[str, Refusal]) -> str:
    """Each distinct answer once, with the groups that gave it, the commonest first."""
    groups_by_answer = defaultdict(list)
    for group, refusal in sorted(refusals.items()):
        groups_by_answer[refusal.detail or refusal.obstacle].append(group)
    answers = sorted(groups_by_answer.items(), key=lambda answer: -len(answer[1]))
    parts = [f"{answer} ({listed(groups)})" for answer, groups in answers[:MOST_REFUSALS]]
    if others := sum(len(groups) for _, groups in answers[MOST_REFUSALS:]):
        parts.append(f"other reasons in {counted(others, 'group')}")
    return "; ".join(parts) or "no groups were found"


def describe_kept(node_name: str, kept: Kept, now: float) -> str:
    wait = f" for {format_duration(round(kept.until - now))}" if kept.until and kept.until - now >= 1 else ""
    return f"Keeping {node_name}{wait}: {kept.detail or kept.hold}"


def describe_health(cluster: Standing) -> str:
    counts = cluster.counts
    verdict = "healthy" if cluster.healthy else "unhealthy"
    return f"The cluster is {verdict}: {counts.unready} of {counted(counts.registered, 'node')} unready"


def growth(launch: Launch) -> str:
    return f"{launch.group} from {launch.size_before} to {counted(launch.size_before + launch.count, 'node')}"


def _growth_and_purpose(launch: Launch) -> str:
    return f"{growth(launch)} for {launch.purpose}{_aside(listed([pod.key for pod in launch.pods]))}"


def _describe_mark(mark: Mark) -> str | None:
    if mark.removal is None:
        return f"Returned {mark.node.name} to service{_aside(mark.why)}"
    if mark.removal.phase is Phase.TERMINATING:
        return None  # The termination follows at once.
    doing = "Draining" if mark.removal.phase is Phase.DRAINING else "Making room for the pods of"
    return f"{doing} {mark.node.name}: {CAUSES[mark.removal.cause]}{_aside(mark.why)}"


def _attempt(action: Launch | Withdraw | Mark | Evict | Terminate | LetGo) -> str:
    match action:
        case Launch():
            return f"grow {action.group}"
        case Withdraw():
            return f"withdraw the launches that {action.group} has not filled"
        case Mark():
            return f"mark {action.node.name} for removal" if action.removal else f"return {action.node.name} to service"
        case Evict():
            return f"evict {action.pod.key} from {action.pod.node_name}"
        case Terminate():
            return f"terminate {_instance(action)}"
        case LetGo():
            return f"let {action.instance_id} in {action.group} past its termination hook"


def _instance(action: Terminate) -> str:
    name = f"{action.node.name} ({action.instance_id})" if action.node else action.instance_id
    return f"{name} in {action.group}"


def _aside(text: str) -> str:
    return f" ({text})" if text else ""
