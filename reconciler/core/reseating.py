"""Mends a packing that the scheduler has strayed from, by moving as few booked pods as it can.

Packing afresh would move most of them, and while a pod changes seats, others can take both.
"""

from collections.abc import Iterator

from reconciler.core.demand import bulk
from reconciler.core.draft import Draft
from reconciler.model.pods import Shape

LONGEST_CHAIN = 3
MOST_TRIES = 400
MOST_PODS = 20  # More than this is new demand, and no accident.

Move = tuple[Shape, int, int]  # Shape, row and count.


class Reseating:
    def __init__(self, draft: Draft) -> None:
        self._draft, self._layout = draft, draft.layout
        self._rows = draft.open_rows()
        self._moves: list[Move] = []
        self._tries = 0

    def run(self) -> None:
        """Shorter chains are tried first."""
        left = self._draft.left
        for chain in range(1, LONGEST_CHAIN + 1) if sum(left.values()) <= MOST_PODS else ():
            self._tries = 0
            for shape in list(left):
                while shape in left and self._seat(shape, chain, frozenset()):
                    pass

    def _seat(self, shape: Shape, chain: int, visited: frozenset[int]) -> bool:
        """Book one pod: where it fits, or in the place of others that can be booked in turn."""
        fitting = self._rows[self._layout.room(shape)[self._rows] > 0]
        if len(fitting):
            self._move(shape, int(fitting[0]), 1)
            return True
        for other, row, count in self._swaps(shape, visited) if chain else ():
            if self._tries >= MOST_TRIES:
                break
            self._tries += 1
            undo_to = len(self._moves)
            self._move(other, row, -count)
            if self._layout.room(shape)[row] > 0:
                self._move(shape, row, 1)
                if all(self._seat(other, chain - 1, visited | {row}) for _ in range(count)):
                    return True
            for moved, place, amount in reversed(self._moves[undo_to:]):
                self._move(moved, place, -amount)
            del self._moves[undo_to:]
        return False

    def _swaps(self, shape: Shape, visited: frozenset[int]) -> list[Move]:
        """The lightest first. A spread pod stays, since taking it away can unbalance its siblings."""
        return sorted(self._displaceable(shape, visited), key=lambda move: bulk(move[0]) * move[2])

    def _displaceable(self, shape: Shape, visited: frozenset[int]) -> Iterator[Move]:
        free = {resource: self._layout.free(resource) for resource in shape.requests}
        for row, cargo in self._draft.cargo.items():
            lack = {
                name: need - int(free[name][row]) for name, need in shape.requests.items() if need > free[name][row]
            }
            for other, booked in cargo.items() if lack and row not in visited else ():
                if other != shape and not other.spreads and lack.keys() <= other.requests.keys():
                    count = max(-(-amount // other.requests[name]) for name, amount in lack.items())
                    if count <= booked:
                        yield other, row, count

    def _move(self, shape: Shape, row: int, count: int) -> None:
        self._layout.place(shape, row, count)
        self._draft.note(shape, row, count)
        self._moves.append((shape, row, count))
