"""One log line for each decision."""

import logging
from typing import Any

from reconciler.control import narration
from reconciler.control.observer import Outcome, Pass
from reconciler.control.recent import Recent
from reconciler.model.plan import Action, Evict, Hold, Launch, LetGo, Mark, Nominate, Terminate, Withdraw

log = logging.getLogger(__name__)

REPEAT_SECONDS = 300
ORDINARY_HOLDS = (Hold.BUSY, Hold.STARTING, Hold.DISABLED, Hold.UNHEALTHY_CLUSTER, Hold.STALE_DATA)


class DecisionLog:
    """Logs each action, and each reason for doing nothing when it first applies."""

    def __init__(self) -> None:
        self._failures = Recent(REPEAT_SECONDS)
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
        for name, kept in run.plan.kept.items():
            level = logging.DEBUG if kept.hold in ORDINARY_HOLDS else logging.INFO
            if known.get(name) is not kept.hold and log.isEnabledFor(level):
                _write(level, narration.describe_kept(name, kept, run.now), decision="keep", node=name, hold=kept.hold)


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
