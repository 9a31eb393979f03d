"""Plays many drains at once against a model of the scheduler, each in another order and with other luck."""

from math import log

import numpy as np
from numpy.random import Generator

from reconciler.core.arrays import Floats, Ints, Mask
from reconciler.core.consolidation.state import Amounts, Counts, Region
from reconciler.core.scoring import Points, crowding, room_points, spread_points

BLUR_POINTS = 2  # The scheduler breaks ties by lot. A little more than that covers the model's error.
OVERTAKING_SHARE = 0.85  # A pod of this share of another's size may come first. Real waves are narrower.
FAR = 1e6


def stranded_worth(region: Region, moves: Counts, random: Generator) -> Floats:
    """For each move, the worth of the pods that found no node in one trial."""
    pods, evicted = _turns(region, moves, random)
    trials = Trials(region, moves, random)
    ceilings = trials.ceilings(pods) * evicted[:, :, None]
    placed = np.array([trials.schedule(region.shapes[pod], ceilings[turn]) for turn, pod in enumerate(pods)], bool)
    worth: Floats = (region.worth[pods] * (evicted & ~placed.reshape(evicted.shape))).sum(axis=0)
    return worth


def _turns(region: Region, moves: Counts, random: Generator) -> tuple[Ints, Mask]:
    """[T, M]: the pod whose turn it is in each move, and whether that move still has one."""
    evicted = moves[:, region.homes] > 0
    # A controller makes its pods in a run, but the runs of one wave overlap.
    luck = 0.6 * random.random((len(moves), len(region.siblings)))[:, region.shapes] + 0.4 * random.random(
        evicted.shape
    )
    lateness = np.where(evicted, luck * log(OVERTAKING_SHARE) - np.log1p(region.bulks), np.inf)
    pods = lateness.argsort(axis=1)[:, : evicted.sum(axis=1).max()]
    return pods.T, np.take_along_axis(evicted, pods, axis=1).T


class Trials:
    """M copies of a region, each with W hosts: its nodes, then those that the move buys."""

    def __init__(self, region: Region, moves: Counts, random: Generator) -> None:
        self._region, self._random, self._each = region, random, np.arange(len(moves))
        bought = moves[:, region.nodes :].cumsum(axis=1)
        slots = (bought[:, :, None] <= np.arange(bought.max(initial=0))).sum(axis=1)
        filled = slots < len(region.offers)
        self._slots = region.nodes + slots * filled
        columns = np.hstack([np.tile(np.arange(region.nodes), (len(moves), 1)), self._slots])
        self._open = np.hstack([moves[:, : region.nodes] == 0, filled])
        self._free = np.ascontiguousarray(region.free[:, columns])
        self._allocatable = np.ascontiguousarray(region.allocatable[:, columns])
        self._siblings = np.ascontiguousarray(region.siblings[:, columns].transpose(1, 0, 2))
        self._zones = region.zones[columns]
        self._zone_siblings = np.tile(region.zone_siblings, (len(moves), 1, 1))
        move, pod = moves[:, region.homes].nonzero()
        np.subtract.at(self._zone_siblings, (move, region.shapes[pod], region.zones[region.homes[pod]]), 1)
        self._zone_cells = self._zones + self._each[:, None] * region.zone_siblings.shape[1]
        self._zone_count = np.float32(len(np.unique(region.zones)))

    def ceilings(self, pods: Ints) -> Counts:
        """[T, M, W]"""
        region = self._region
        of_nodes, of_slots = region.ceilings[:, : region.nodes][pods], region.ceilings[pods[:, :, None], self._slots]
        ceilings: Counts = np.concatenate([of_nodes, of_slots], axis=2) * self._open
        return ceilings

    def schedule(self, shapes: Ints, ceilings: Counts) -> Mask:
        """Place one pod in each copy, and say where that was possible."""
        each, needs = self._each, self._region.needs[:, shapes]
        left, siblings = self._free - needs[:, :, None], self._siblings[each, shapes]
        fits = (left.min(axis=0) >= 0) & (siblings < ceilings)
        barred = ~fits * np.float32(FAR)
        points = room_points(*left[:2] / self._allocatable) + self._spread(shapes, siblings, fits, barred)
        hosts = (points + BLUR_POINTS * self._random.random(points.shape, np.float32) - barred).argmax(axis=1)
        placed: Mask = fits[each, hosts]
        self._free[:, each, hosts] -= needs * placed
        self._siblings[each, shapes, hosts] += placed
        self._zone_siblings[each, shapes, self._zones[each, hosts]] += placed
        return placed

    def _spread(self, shapes: Ints, siblings: Counts, fits: Mask, barred: Amounts) -> Points:
        in_zone = self._zone_siblings[self._each, shapes].take(self._zone_cells)
        crowds = crowding(siblings, in_zone, fits.sum(axis=1, keepdims=True, dtype=np.float32), self._zone_count)
        least, most = (crowds + barred).min(axis=1, keepdims=True), (crowds * fits).max(axis=1, keepdims=True)
        points: Points = spread_points(crowds, least, np.maximum(most, 1)) * self._region.spreads_softly[shapes, None]
        return points
