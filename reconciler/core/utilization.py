"""How much of each node its pods request, leaving out those that are expendable or stopping."""

from typing import NamedTuple

import numpy as np

from reconciler.core.arrays import Floats
from reconciler.core.demand import BYTES_WORTH_A_MILLICORE
from reconciler.core.fleet import Roster
from reconciler.core.situation import Situation, overridden
from reconciler.model.names import CPU, GPU, MEMORY
from reconciler.model.nodes import Node


class Usage(NamedTuple):
    """For each of a group's nodes."""

    shares: list[float]
    thresholds: list[float]
    own_thresholds: list[float]  # Infinite unless the group sets one.


class Utilization:
    def __init__(self, situation: Situation) -> None:
        self._situation, self._table = situation, situation.snapshot.table
        self._requested = {resource: self._table.requested[resource].copy() for resource in (CPU, MEMORY, GPU)}
        for shape in (each for each in self._table.census.rows if each.terminating or situation.is_expendable(each)):
            for row, count in self._table.census.rows[shape].items():
                for resource, column in self._requested.items():
                    column[row] -= shape.requests.get(resource, 0) * count * (not shape.daemon)

    @property
    def total(self) -> float:
        """All requests, as millicores."""
        return float(self._requested[CPU].sum() + self._requested[MEMORY].sum() / BYTES_WORTH_A_MILLICORE)

    def of(self, roster: Roster, nodes: list[Node]) -> Usage:
        """A node with GPUs is judged by them alone."""
        settings, policy = self._situation.settings, roster.group.policy
        rows = [self._table.rows[node.name] for node in nodes]
        without_daemons = overridden(settings.ignore_daemon_utilization, policy.ignore_daemon_utilization)
        cpu, memory, gpu = (self._share(resource, rows, without_daemons) for resource in (CPU, MEMORY, GPU))
        has_gpus = self._table.allocatable[GPU][rows] > 0
        own = np.where(
            has_gpus,
            overridden(np.inf, policy.gpu_utilization_threshold),
            overridden(np.inf, policy.utilization_threshold),
        )
        usual = np.where(has_gpus, settings.gpu_utilization_threshold, settings.utilization_threshold)
        shares, thresholds = np.where(has_gpus, gpu, np.maximum(cpu, memory)), np.where(own < np.inf, own, usual)
        return Usage(shares.tolist(), thresholds.tolist(), own.tolist())

    def _share(self, resource: str, rows: list[int], without_daemons: bool) -> Floats:
        left_out = self._table.requested_by_daemons[resource][rows] * without_daemons
        whole = self._table.allocatable[resource][rows] - left_out
        share: Floats = (self._requested[resource][rows] - left_out) / np.maximum(whole, 1)
        return share
