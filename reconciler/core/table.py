"""Nodes as rows of arrays, kept up to date one event at a time."""

from collections import defaultdict

import numpy as np

from reconciler.core.arrays import Ints, padded
from reconciler.core.census import Census
from reconciler.model.nodes import Node
from reconciler.model.pods import Pod

NO_NODE = Node(name="")
"""Fills a row that is spare, or whose pods were seen before their node."""


class NodeTable:
    def __init__(self) -> None:
        self.rows: dict[str, int] = {}
        self.nodes: list[Node] = []
        self.pods: list[dict[str, Pod]] = []
        self.census = Census()
        self.allocatable: dict[str, Ints] = defaultdict(self._zeros)
        self.requested: dict[str, Ints] = defaultdict(self._zeros)
        self.requested_by_daemons: dict[str, Ints] = defaultdict(self._zeros)
        self._spare_rows: list[int] = []

    def set_node(self, name: str, node: Node) -> None:
        row = self._row(name)
        for resource in self.nodes[row].allocatable:
            self.allocatable[resource][row] = 0
        for resource, amount in node.allocatable.items():
            self.allocatable[resource][row] = amount
        self.nodes[row] = node
        self._release_if_unused(name)

    def add_pod(self, pod: Pod) -> None:
        row = self._row(pod.node_name)
        self.pods[row][pod.key] = pod
        self._count(pod, row, 1)

    def remove_pod(self, pod: Pod) -> None:
        row = self.rows[pod.node_name]
        del self.pods[row][pod.key]
        self._count(pod, row, -1)
        self._release_if_unused(pod.node_name)

    def _count(self, pod: Pod, row: int, sign: int) -> None:
        shape = pod.shape
        self.census.add(shape, row, sign)
        for resource, amount in shape.requests.items():
            self.requested[resource][row] += sign * amount
            if shape.daemon:
                self.requested_by_daemons[resource][row] += sign * amount

    def _row(self, name: str) -> int:
        if name not in self.rows:
            if not self._spare_rows:
                self._grow()
            self.rows[name] = self._spare_rows.pop()
        return self.rows[name]

    def _release_if_unused(self, name: str) -> None:
        row = self.rows[name]
        if self.nodes[row] is NO_NODE and not self.pods[row]:
            self._spare_rows.append(self.rows.pop(name))

    def _grow(self) -> None:
        new_rows = range(len(self.nodes), len(self.nodes) * 9 // 8 + 8)
        self._spare_rows += reversed(new_rows)
        self.nodes += [NO_NODE] * len(new_rows)
        self.pods += [{} for _ in new_rows]
        for columns in (self.allocatable, self.requested, self.requested_by_daemons):
            columns.update({resource: padded(column, len(self.nodes)) for resource, column in columns.items()})

    def _zeros(self) -> Ints:
        return np.zeros(len(self.nodes), np.int64)
