"""Tells the guard of each retiring group how its drain stands, and by doing so that there is a leader."""

import logging
from functools import partial

from reconciler.control.lanes import Lanes
from reconciler.control.observer import Pass
from reconciler.control.ports import Cloud, PortError
from reconciler.model.groups import Group
from reconciler.model.lifecycle import REPORT_SECONDS, Report
from reconciler.model.plan import Hold

log = logging.getLogger(__name__)

LEAST_GAP_SECONDS = 5
PASSING_HOLDS = (Hold.QUEUED, Hold.MAKING_ROOM, Hold.STARTING, Hold.DISABLED)


class RetirementReporter:
    def __init__(self, cloud: Cloud, lanes: Lanes) -> None:
        self._cloud, self._lanes = cloud, lanes
        self._sent: dict[str, Report] = {}
        self._complaint = ""

    def offer(self, run: Pass) -> None:
        groups = [group for group in run.snapshot.all(Group).values() if group.policy.retiring]
        self._sent = {group.name: self._sent[group.name] for group in groups if group.name in self._sent}
        for group in groups if not self._lanes.is_busy(RetirementReporter) else ():
            last = self._sent.get(group.name)
            if last and run.now < last.at + LEAST_GAP_SECONDS:
                continue
            report = report_on(group, run)
            # Half, since the next pass may be a scan away.
            if not last or _substance(report) != _substance(last) or run.now >= last.at + REPORT_SECONDS / 2:
                self._sent[group.name] = report
                self._lanes.add(RetirementReporter, partial(self._send, group.name, report))

    def _send(self, name: str, report: Report) -> None:
        try:
            self._cloud.report(name, report)
        except PortError as error:
            if str(error) != self._complaint:
                log.warning("Could not report on the deletion of %s: %s", name, error)
            self._complaint = str(error)


def report_on(group: Group, run: Pass) -> Report:
    snapshot, at = run.snapshot, int(run.now)
    nodes = [node for instance in group.live if (node := snapshot.nodes_by_instance.get(instance.id))]
    if group.policy.retiring == "detach":
        return Report(at=at, nodes=sum(node.removal is not None for node in nodes), pods=0)
    pods = sum(not pod.shape.daemon for node in nodes for pod in snapshot.pods_on(node.name))
    # Marked nodes first: the others may be waiting only for them.
    nodes.sort(key=lambda node: node.removal is None)
    waits = ((node, run.plan.kept.get(node.name)) for node in nodes)
    obstacles = (f"{node.name}: {kept.detail}" for node, kept in waits if kept and kept.hold not in PASSING_HOLDS)
    return Report(at=at, nodes=len(group.live), pods=pods, obstacle=next(obstacles, ""))


def _substance(report: Report) -> tuple[int, int, str]:
    return report.nodes, report.pods, report.obstacle
