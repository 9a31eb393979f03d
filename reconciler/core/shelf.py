"""The offers, each tried on an imagined empty node: what fits on it, and why the rest does not."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reconciler.core.arrays import UNLIMITED, Ints, Mask
from reconciler.core.board import untolerated
from reconciler.core.draft import Draft
from reconciler.core.offers import Offer, imagine
from reconciler.core.topology import deal, gates_for
from reconciler.model.plan import Obstacle, Refusal
from reconciler.model.pods import Shape
from reconciler.model.quantities import format_amount

DETAILS = {
    Obstacle.NODE_AFFINITY: "does not match the pod's node selector or affinity",
    Obstacle.HOST_PORT: "a DaemonSet holds the pod's host port",
    Obstacle.VOLUME: "the pod's volumes cannot attach there",
    Obstacle.SPREAD: "would break the pod's topology spread",
    Obstacle.POD_AFFINITY: "has no pod that the pod must be near",
    Obstacle.POD_ANTI_AFFINITY: "is near a pod that the pod must avoid",
}


class Part(NamedTuple):
    """Pods that may go on any node of the same offers."""

    shape: Shape
    pods: int
    most: Ints  # On one node of each offer.


class Shelf:
    def __init__(self, draft: Draft, offers: Sequence[Offer]) -> None:
        self._draft, self._layout, self.offers = draft, draft.layout, offers
        self.probes = np.array(imagine(self._layout, offers, exist=False), np.int64)
        # Pods dealt to an offer wait on its pile, so that the next shape's constraints see them in that zone.
        self._piles = self._layout.add_nodes([offer.node(f"@pile{n}") for n, offer in enumerate(offers)], exist=False)

    def parts(self, usable: Mask) -> list[Part]:
        """Split what is left so that no topology constraint spans nodes within a part."""
        parts: list[Part] = []
        piled: list[tuple[Shape, int, int]] = []
        for shape in [shape for shape in self._draft.left if not shape.unmodelled]:
            parts += self._split(shape, usable, piled)
        for shape, row, pods in piled:
            self._layout.place(shape, row, -pods)
            self._layout.exists[row] = False
        return parts

    def refusals(self, shape: Shape) -> list[Refusal | None]:
        """For each offer, the first filter that its empty node fails."""
        if shape.unmodelled:
            return [Refusal(Obstacle.UNMODELLED, f"Tidepool does not model {shape.unmodelled}")] * len(self.offers)
        found: list[Refusal | None] = [None] * len(self.offers)
        for obstacle, room in self._layout.limits(shape, list(gates_for(self._layout, shape))):
            for offer in np.flatnonzero(room[self.probes] <= 0).tolist():
                found[offer] = found[offer] or Refusal(obstacle, self._detail(shape, obstacle, self.probes[offer]))
        return found

    def _split(self, shape: Shape, usable: Mask, piled: list[tuple[Shape, int, int]]) -> list[Part]:
        draft, layout = self._draft, self._layout
        gates = list(gates_for(layout, shape))
        dealing = [gate for gate in gates if gate.needs_dealing]
        room = layout.room(shape, [gate for gate in gates if not gate.needs_dealing])
        most = room[self.probes] * usable
        if not most.any():
            return []
        if not dealing:
            return [Part(shape, draft.left[shape], most)]
        # A pod bought for in one zone may open room that already exists in another, so deal over both.
        existing = draft.open_rows()
        existing = existing[room[existing] > 0]
        rows = np.concatenate([existing, self.probes[most > 0]])
        new = np.arange(len(rows)) >= len(existing)
        parts = []
        for row, pods in deal(dealing, draft.left[shape], rows, np.where(new, UNLIMITED, room[rows]), new).items():
            if layout.accepts[row]:
                layout.place(shape, row, pods)
                draft.note(shape, row, pods)
                continue
            pile = self._piles[row - self.probes[0]]
            layout.exists[pile] = True
            layout.place(shape, pile, pods)
            piled.append((shape, pile, pods))
            alongside = np.logical_and.reduce([gate.codes[self.probes] == gate.codes[row] for gate in dealing])
            parts.append(Part(shape, pods, most * alongside))
        return parts

    def _detail(self, shape: Shape, obstacle: Obstacle, row: int) -> str:
        if obstacle is Obstacle.TAINT:
            return f"the pod does not tolerate {untolerated(self._layout.nodes[row].taints, shape.tolerations)}"
        if obstacle is not Obstacle.RESOURCES:
            return DETAILS[obstacle]
        free = {resource: int(self._layout.free(resource)[row]) for resource in shape.requests}
        short = next(resource for resource, amount in shape.requests.items() if free[resource] < amount)
        needs, has = (format_amount(short, amount) for amount in (shape.requests[short], max(free[short], 0)))
        return f"needs {needs} of {short}, has {has} after DaemonSets"
