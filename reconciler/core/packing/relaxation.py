"""The cutting-stock relaxation: how many nodes of each load to buy, if fractions of nodes were sold."""

from typing import Any

import numpy as np
from msgspec import Struct

from reconciler.core.packing.draft import Draft
from reconciler.core.packing.instance import Instance
from reconciler.core.packing.loads import load_nodes
from reconciler.core.packing.problem import Floats, Ints

_LOADS_PER_ROUND = 96
_WORTH_ADDING = 1.002  # A load's worth over its price.
_PRIMAL_SIMPLEX = 4  # New columns leave the last solution feasible, so it goes on from there.


class Columns(Struct, frozen=True):
    """Ways to load one node."""

    offers: Ints  # [N]
    loads: Ints  # [N, S]

    @classmethod
    def of(cls, draft: Draft) -> "Columns":
        loads = np.zeros((len(draft.bins), len(draft.left)), dtype=np.int64)
        for load, each in zip(loads, draft.bins, strict=True):
            for shape, count in each.pods:
                load[shape] = count
        return cls(np.array([each.offer for each in draft.bins], dtype=np.int64), loads)

    def __add__(self, other: "Columns") -> "Columns":
        return Columns(np.concatenate([self.offers, other.offers]), np.concatenate([self.loads, other.loads]))

    def take(self, rows: Ints) -> "Columns":
        return Columns(self.offers[rows], self.loads[rows])

    def distinct(self) -> "Columns":
        rows = {(offer, self.loads[row].tobytes()): row for row, offer in enumerate(self.offers.tolist())}
        return self.take(np.fromiter(rows.values(), dtype=np.int64))


class Relaxation:
    """The relaxation of what a draft has left, solved over the columns known so far."""

    value: float  # The least cost, with penalties for pods left out.
    nodes: Floats  # [N]: how many of each column.
    worth: Floats  # [S]: what one more pod would cost.
    prices: Floats  # [O], with a toll on offers that use up a binding limit.
    tolls: float  # On all that the limits allow.

    def __init__(self, draft: Draft, columns: Columns, steady_worth: Floats) -> None:
        self.instance = instance = draft.instance
        self.left = draft.left.copy()
        self.usable = draft.offers_for(self.left)
        self.steady_worth = steady_worth  # A running mean: `worth` itself swings too wildly to choose loads by.
        self.columns = columns.take(np.arange(0))
        self._shapes = self.left.nonzero()[0]
        may_bind = instance.weights[:, self.usable].max(axis=1, initial=0) * self.left.sum() > draft.slack
        self._weights, self._slack = instance.weights[may_bind], draft.slack[may_bind].clip(0)
        self._highs = new_highs(presolve="off", simplex_strategy=_PRIMAL_SIMPLEX, simplex_scale_strategy=0)
        lower = np.concatenate([self.left[self._shapes], np.full(may_bind.sum(), -np.inf)])
        upper = np.concatenate([np.full(len(self._shapes), np.inf), self._slack])
        self._highs.addRows(len(lower), lower, upper, 0, [], [], [])
        add_columns(self._highs, penalties(instance)[self._shapes], np.eye(len(self._shapes), len(lower)))
        known = columns.take(self.usable[columns.offers].nonzero()[0])
        instance.work += 700 + known.loads.size / 40
        self.solve_with(Columns(known.offers, np.minimum(known.loads, self.left)).distinct())

    def solve_with(self, new: Columns) -> None:
        instance, shapes = self.instance, self._shapes
        self.columns += new
        entries = np.hstack([new.loads[:, shapes], self._weights.T[new.offers]])
        add_columns(self._highs, instance.prices[new.offers], entries)
        self._highs.run()
        solution = self._highs.getSolution()
        duals = np.array(solution.row_dual)
        self.value = self._highs.getObjectiveValue()
        self.nodes = np.array(solution.col_value)[len(shapes) :]
        self.worth = np.zeros(len(self.left))
        self.worth[shapes] = duals[: len(shapes)].clip(0)
        tolls = (-duals[len(shapes) :]).clip(0)
        self.prices, self.tolls = instance.prices + tolls @ self._weights, float(tolls @ self._slack)
        pivots = self._highs.getInfoValue("simplex_iteration_count")[1]
        instance.work += 600 + len(self.nodes) + pivots * (5 + len(duals) / 5 + len(self.nodes) / 40)

    def improve(self, rounds: int, until_work: float) -> None:
        """Add loads that are worth more than they cost, until two rounds have found none."""
        odds = self.usable.astype(float)
        misses = 0
        for _ in range(rounds):
            if misses == 2 or self.instance.work > until_work or not odds.any():
                return
            self._steady(share=0 if misses else 0.5)
            offers = self.instance.random.choice(len(odds), _LOADS_PER_ROUND, p=odds / odds.sum())
            found = Columns(offers, load_nodes(self.instance, offers, self.steady_worth, self.left)).distinct()
            gains = self._gains(found)
            useful = np.concatenate([self.columns.offers[self.nodes > 0], found.offers[gains > 1]])
            odds = self.usable * (np.sqrt(np.bincount(useful, minlength=len(odds))) + 0.3)
            best = np.argsort(-gains, kind="stable")[: min((gains > _WORTH_ADDING).sum(), len(self._shapes) + 5)]
            if len(best):
                self.solve_with(found.take(best))
            else:
                misses += 1

    def best_columns(self) -> Columns:
        """Those in use and the next best: enough to start a smaller relaxation from."""
        order = np.argsort(-self._gains(self.columns) - (self.nodes > 0), kind="stable")
        return self.columns.take(order[: 4 * len(self._shapes) + len(self._weights) + 10])

    def _gains(self, columns: Columns) -> Floats:
        gains: Floats = columns.loads @ self.worth / self.prices[columns.offers]
        return gains

    def _steady(self, share: float) -> None:
        past = self.steady_worth + 1e-30
        self.steady_worth = share * past * (self.worth @ self.left) / (past @ self.left) + (1 - share) * self.worth


def penalties(instance: Instance) -> Floats:
    """[S]: the cost of leaving a pod out. It is more than any node, and far more at a higher priority."""
    lowest = instance.tiers.max()
    step = min(100, 1e5 ** (1 / max(lowest, 1)))  # A wider range would drown the prices in rounding errors.
    costs: Floats = 10 * instance.prices.max() * float(step) ** (lowest - instance.tiers)
    return costs


def new_highs(**options: str | float) -> Any:
    import highspy  # Only here, so that a process that sees only small problems never pays for loading it.

    highs = highspy.Highs()  # type: ignore[no-untyped-call]
    for name, value in {"output_flag": False, "threads": 1, "simplex_iteration_limit": 20_000, **options}.items():
        highs.setOptionValue(name, value)
    return highs


def add_columns(highs: Any, costs: Floats, entries: Floats, most: Floats | float = np.inf) -> None:
    """Add a variable from 0 to `most` for each row of `entries`."""
    column, row = entries.nonzero()
    starts = np.searchsorted(column, np.arange(len(costs)))
    zeros = np.zeros(len(costs))
    highs.addCols(len(costs), costs, zeros, zeros + most, len(row), starts, row, entries[column, row])
