"""One log line for each decision."""

import logging
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

from reconciler.control import narration
from reconciler.control.observer import Outcome, Pass
from reconciler.control.recent import Recent
from reconciler.core.planner import CANDIDATE_HOLDS
from reconciler.model.phrases import listed
from reconciler.model.plan import Action, Evict, Hold, Launch, LetGo, Mark, Nominate, Terminate, Withdraw

log = logging.getLogger(__name__)

REPEAT_SECONDS = 300
ORDINARY_HOLDS = (Hold.BUSY, Hold.STARTING, Hold.AWAITED, Hold.DISABLED, Hold.UNHEALTHY_CLUSTER, Hold.STALE_DATA)
INTENTION_SECONDS = 900  # Some actions are planned only now and then, and are not new each time.


class DecisionLog:
    """Logs each action, and each reason for doing nothing when it first applies."""

    def __init__(self) -> None:
        self._failures = Recent(REPEAT_SECONDS)
        self._waits = Recent(REPEAT_SECONDS)
        self._unplaced: set[object] = set()
        self._holds: dict[str, Hold] = {}
        self._healthy = True

    def planned(self, run: Pass) -> None:
        for setback in run.plan.setbacks:
            message = narration.describe_setback(setback)
            _write(logging.WARNING, message, decision="back-off", group=setback.group, code=setback.backoff.code)
        if run.plan.cluster.healthy != self._healthy:
            self._healthy = run.plan.cluster.healthy
            level = logging.INFO if self._healthy else logging.WARNING
            _write(level, narration.describe_health(run.plan.cluster), decision="health", healthy=self._healthy)
        self._log_unplaced(run)
        self._log_kept(run)

    def acted(self, outcome: Outcome) -> None:
        message = narration.describe(outcome)
        if message is None:
            return
        if not outcome.error:
            _write(logging.INFO, message, **_fields(outcome.action))
        elif self._failures.is_news(message, outcome.now):
            _write(logging.WARNING, message, **_fields(outcome.action), error=str(outcome.error))

    def _log_unplaced(self, run: Pass) -> None:
        known, self._unplaced = self._unplaced, set()
        for unplaced in run.plan.unplaced:
            obstacles = frozenset(refusal.obstacle for refusal in unplaced.refusals.values())
            # By workload, since each pod of a StatefulSet has a shape of its own.
            key = (unplaced.pods[0].owner or unplaced.shape if unplaced.pods else None, obstacles)
            if unplaced.pods and key not in known and key not in self._unplaced:
                fields = {"pod": unplaced.pods[0].key, "pods": len(unplaced.pods), "obstacles": sorted(obstacles)}
                _write(logging.INFO, narration.describe_unplaced(unplaced), decision="unplaced", **fields)
            self._unplaced.add(key)

    def _log_kept(self, run: Pass) -> None:
        known, self._holds = self._holds, {name: kept.hold for name, kept in run.plan.kept.items()}
        if known == self._holds:
            return
        alike: dict[tuple[Hold, str], list[str]] = defaultdict(list)
        for name, kept in run.plan.kept.items():
            if known.get(name) is not kept.hold:
                alike[kept.hold, kept.detail].append(name)
        for (hold, _), names in alike.items():
            quiet = hold in ORDINARY_HOLDS or (hold in CANDIDATE_HOLDS and not self._waits.is_news(hold, run.now))
            soonest = min((run.plan.kept[name] for name in names), key=lambda kept: kept.until or 0)
            message = narration.describe_kept(listed(names), soonest, run.now)
            level = logging.DEBUG if quiet else logging.INFO
            _write(level, message, decision="keep", node=names[0], nodes=len(names), hold=hold)


class DryRunLog(DecisionLog):
    """Nothing is carried out, so the planner asks again at every pass. Each intention is logged once."""

    def __init__(self) -> None:
        super().__init__()
        self._intended_at: dict[Hashable, float] = {}

    def planned(self, run: Pass) -> None:
        super().planned(run)
        self._intended_at = {key: at for key, at in self._intended_at.items() if run.now < at + INTENTION_SECONDS}
        for action in run.plan.actions:
            if message := narration.describe_intention(action):
                fields = _fields(action)
                key = (action.size_before if isinstance(action, Launch) else 0, *(fields | {"pods": 0}).items())
                if key not in self._intended_at:
                    _write(logging.INFO, f"Would {message}", **fields, dry_run=True)
                self._intended_at[key] = run.now


def _write(level: int, message: str, **fields: object) -> None:
    log.log(level, message, extra={"fields": fields})


def _fields(action: Action) -> dict[str, Any]:
    match action:
        case Launch():
            return {"decision": "launch", "group": action.group, "count": action.count, "pods": len(action.pods)}
        case Withdraw():
            return {"decision": "withdraw", "group": action.group}
        case Mark() if action.removal:
            return {"decision": action.removal.phase, "node": action.node.name, "cause": action.removal.cause}
        case Mark():
            return {"decision": "release", "node": action.node.name}
        case Evict():
            return {"decision": "evict", "pod": action.pod.key, "node": action.pod.node_name, "cause": action.cause}
        case Terminate():
            where = {"group": action.group, "instance": action.instance_id, "node": action.node and action.node.name}
            return {"decision": "terminate", **where, "cause": action.cause}
        case LetGo():
            return {"decision": "let-go", "group": action.group, "instance": action.instance_id}
        case Nominate():
            return {"decision": "nominate", "pod": action.pod.key, "node": action.node_name}
