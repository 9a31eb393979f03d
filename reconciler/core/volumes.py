"""Where a pod's claims let it run, and how many more volumes each node can attach."""

from collections.abc import Mapping

import numpy as np

from reconciler.core.arrays import UNLIMITED, Ints, Mask
from reconciler.core.board import Board
from reconciler.model.names import NODE_NAME, REGION, ZONE
from reconciler.model.objects import AttachLimits, Claim, StorageClass, Volume
from reconciler.model.pods import Shape
from reconciler.model.selectors import Requirement

LEGACY = "failure-domain.beta.kubernetes.io/"
ZONE_LABELS = (ZONE, REGION, LEGACY + "zone", LEGACY + "region")


class Volumes:
    def __init__(self, board: Board) -> None:
        self._board, self._snapshot = board, board.snapshot
        self._slots: dict[str, Ints] = {}
        self.predicted_limits: dict[int, Mapping[str, int]] = {}
        """By row, for nodes that have no CSINode yet."""

    def room(self, shape: Shape) -> Ints:
        """For each row, how many pods of this shape its volumes allow."""
        allowed = np.ones(len(self._board.nodes), bool)
        wanted: dict[str, Ints] = {}
        for key in dict.fromkeys(shape.claims):
            allowed &= self._reaches(key)
            if driver := self._driver(key):
                attaching = wanted.setdefault(driver, np.zeros(len(allowed), np.int64))
                attaching += 1
                attaching[list(self._board.holders_by_row(key))] -= 1
        for driver, attaching in wanted.items():
            allowed &= (attaching == 0) | (attaching <= self.free_slots(driver))
        return np.where(allowed, UNLIMITED, 0)

    def drivers(self, shape: Shape) -> list[str]:
        """One entry for each volume that the pod attaches."""
        return [driver for key in dict.fromkeys(shape.claims) if (driver := self._driver(key))]

    def free_slots(self, driver: str) -> Ints:
        board = self._board
        if driver not in self._slots or len(self._slots[driver]) != len(board.nodes):
            slots = np.fromiter((self._limit(row, driver) for row in range(len(board.nodes))), np.int64)
            for key in self._snapshot.all(Claim):
                if self._driver(key) == driver:
                    for row in board.holders_by_row(key):
                        slots[row] -= 1
            self._slots[driver] = slots
        return self._slots[driver]

    def note_move(self, shape: Shape, row: int, count: int) -> None:
        """Call just after the board has booked the pods."""
        for key in dict.fromkeys(shape.claims):
            slots = self._slots.get(self._driver(key))
            if slots is not None and row < len(slots):
                users = self._board.holders_by_row(key)[row]
                slots[row] -= (users > 0) - (users - count > 0)

    def _limit(self, row: int, driver: str) -> int:
        reported = self._snapshot.all(AttachLimits).get(self._board.nodes[row].name)
        if reported and driver in reported.volumes_by_driver:
            return reported.volumes_by_driver[driver]
        return self.predicted_limits.get(row, {}).get(driver, UNLIMITED)

    def _driver(self, key: str) -> str:
        claim = self._snapshot.all(Claim).get(key)
        if claim is None:
            return ""
        source = self._snapshot.all(Volume).get(claim.volume) or self._class_of(claim)
        return source.driver if source else ""

    def _class_of(self, claim: Claim) -> StorageClass | None:
        return self._snapshot.all(StorageClass).get(claim.storage_class)

    def _reaches(self, key: str) -> Mask | bool:
        claim = self._snapshot.all(Claim).get(key)
        if claim is None or claim.deleting or (claim.single_pod and self._board.holders_by_row(key)):
            return False
        if claim.volume:
            volume = self._snapshot.all(Volume).get(claim.volume)
            return volume is not None and self._board.matching(volume.node_terms) & self._in_zone(volume)
        storage = self._class_of(claim)
        if storage is None or not (storage.waits_for_consumer and storage.driver):
            return False
        allowed = self._board.matching(storage.node_terms)
        if claim.selected_node:
            return allowed & self._board.matching(((Requirement(NODE_NAME, "In", (claim.selected_node,)),),))
        return allowed

    def _in_zone(self, volume: Volume) -> Mask | bool:
        if not volume.zone_labels:
            return True
        allowed = np.ones(len(self._board.nodes), bool)
        for wanted in volume.zone_labels:
            # A volume's legacy label is also met by the node's current one.
            current = Requirement(wanted.key.replace(LEGACY, "topology.kubernetes.io/"), "In", wanted.values)
            allowed &= self._board.matching(((wanted,), (Requirement(wanted.key, "DoesNotExist"), current)))
        unlabelled = tuple(Requirement(key, "DoesNotExist") for key in ZONE_LABELS)
        return allowed | self._board.matching((unlabelled,))
