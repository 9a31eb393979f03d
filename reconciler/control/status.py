"""The text of the status ConfigMap, in both of Cluster Autoscaler's forms."""

from datetime import UTC, datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct

from reconciler.control.observer import Pass
from reconciler.control.turnover import Turnover, turnovers
from reconciler.model.groups import Group
from reconciler.model.plan import NodeCounts, Standing


class Condition(Struct, frozen=True):
    status: str
    since: float


class Section(Struct, frozen=True):
    """The part of the status that is about one group, or with `None` about the cluster."""

    group: Group | None
    standing: Standing
    conditions: tuple[Condition, ...]  # Health, scale-up and scale-down.


class StatusWriter:
    """Remembers when each condition last changed."""

    def __init__(self, format: Literal["yaml", "text"]) -> None:
        self._write = _as_yaml if format == "yaml" else _as_text
        self._conditions: dict[str | None, tuple[Condition, ...]] = {}

    def render(self, run: Pass) -> str:
        groups = run.snapshot.all(Group)
        sections = {None: self._section(None, run.plan.cluster, run.now)} | {
            name: self._section(groups[name], standing, run.now)
            for name, standing in sorted(run.plan.groups.items())
            if name in groups
        }
        self._conditions = {name: section.conditions for name, section in sections.items()}
        return self._write(list(sections.values()), turnovers(run), run.now)

    def render_initializing(self, now: float) -> str:
        if self._write is _as_yaml:
            return msgspec.yaml.encode({"time": _go_time(now), "autoscalerStatus": "Initializing"}).decode()
        return f"Cluster-autoscaler status at {_go_time(now)}:\nInitializing\n"

    def _section(self, group: Group | None, standing: Standing, now: float) -> Section:
        statuses = (
            "Healthy" if standing.healthy else "Unhealthy",
            "Backoff" if standing.backoff else "InProgress" if standing.growing else "NoActivity",
            "CandidatesPresent" if standing.candidates else "NoCandidates",
        )
        since = {old.status: old.since for old in self._conditions.get(group.name if group else None, ())}
        return Section(group, standing, tuple(Condition(status, since.get(status, now)) for status in statuses))


def _as_yaml(sections: list[Section], removals: list[Turnover], now: float) -> str:
    cluster, *groups = (_yaml_section(section, now) for section in sections)
    status = {"time": _go_time(now), "autoscalerStatus": "Running", "clusterWide": cluster, "nodeGroups": groups}
    return msgspec.yaml.encode(status | {"removals": removals} if removals else status).decode()


def _yaml_section(section: Section, now: float) -> dict[str, Any]:
    group, standing = section.group, section.standing
    sizes = (
        {"cloudProviderTarget": group.desired, "minSize": group.min_size, "maxSize": group.max_size} if group else {}
    )
    backoff = standing.backoff
    details: dict[str, dict[str, Any]] = {
        "health": {"nodeCounts": _yaml_counts(standing.counts), **sizes},
        "scaleUp": {"backoffInfo": {"errorCode": backoff.code, "errorMessage": backoff.message}} if backoff else {},
        "scaleDown": {"candidates": standing.candidates},
    }
    fields: dict[str, Any] = {"name": group.name} if group else {}
    for (name, detail), condition in zip(details.items(), section.conditions, strict=True):
        times = {"lastProbeTime": _rfc3339(now), "lastTransitionTime": _rfc3339(condition.since)}
        fields[name] = {"status": condition.status, **detail, **times}
    return fields


def _yaml_counts(counts: NodeCounts) -> dict[str, Any]:
    return {
        "registered": {
            "total": counts.registered,
            "ready": counts.ready,
            "notStarted": counts.not_started,
            "beingDeleted": counts.being_deleted,
            "unready": {"total": counts.unready, "resourceUnready": counts.resource_unready},
        },
        "longUnregistered": counts.long_unregistered,
        "unregistered": counts.unregistered,
    }


def _as_text(sections: list[Section], removals: list[Turnover], now: float) -> str:
    cluster, *groups = (_text_section(section, now) for section in sections)
    text = f"Cluster-autoscaler status at {_go_time(now)}:\nCluster-wide:\n{cluster}"
    if groups:
        text += "\nNodeGroups:\n" + "\n".join(groups)
    return text + ("\nRemovals:\n" + "".join(map(_text_removal, removals)) if removals else "")


def _text_removal(turnover: Turnover) -> str:
    counts = f"left={turnover.nodes_left} underWay={turnover.under_way} poolSize={turnover.pool_size}"
    waits = "".join(f"    {node}: {why}\n" for node, why in turnover.waiting.items())
    return f"  {turnover.pool}: {turnover.cause} ({counts})\n{waits}"


def _text_section(section: Section, now: float) -> str:
    group, counts = section.group, section.standing.counts
    size = f"cloudProviderTarget={group.desired}" if group else f"registered={counts.registered}"
    limits = f" {size} (minSize={group.min_size}, maxSize={group.max_size})" if group else ""
    details = {
        "Health:": f"ready={counts.ready} unready={counts.unready} (resourceUnready={counts.resource_unready}) "
        f"notStarted={counts.not_started} longNotStarted=0 registered={counts.registered} "
        f"longUnregistered={counts.long_unregistered}{limits}",
        "ScaleUp:": f"ready={counts.ready} {size}",
        "ScaleDown:": f"candidates={section.standing.candidates}",
    }
    rows = [("Name:", group.name)] if group else []
    for (name, detail), condition in zip(details.items(), section.conditions, strict=True):
        rows.append((name, f"{condition.status} ({detail})"))
        rows.append(("", f"LastProbeTime:      {_go_time(now)}"))
        rows.append(("", f"LastTransitionTime: {_go_time(condition.since)}"))
    return "".join(f"  {name:13}{text}\n" for name, text in rows)


def _go_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S.%f}000 +0000 UTC"


def _rfc3339(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
