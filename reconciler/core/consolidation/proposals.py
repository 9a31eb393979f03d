"""Moves worth a trial: variations on the best so far, and the packer's replacements for a few nodes."""

import numpy as np
from numpy.random import Generator

from reconciler.core.arrays import Floats, Mask
from reconciler.core.consolidation.state import Counts, Region
from reconciler.core.packing import Problem, pack

MOST_NODES_REPACKED = 4


def permitted(region: Region, moves: Counts) -> Mask:
    """Within every limit, and with no set of groups less balanced than it was, or than by one node."""
    within = np.asarray((moves @ region.weights <= region.bounds).all(axis=1))
    after = region.zone_counts + np.tensordot(moves, region.zone_changes, 1)
    within &= (_skew(after) <= np.maximum(_skew(region.zone_counts), 1)).all(axis=1)
    return within


def openings(region: Region, count: int, random: Generator) -> Counts:
    """Each node going alone, and then runs of the nodes that have least to move for their price."""
    sources = len(region.sources)
    load = np.bincount(region.homes, region.worth, sources)
    merit = (region.gains[:sources] - load) / region.prices[:sources] + random.normal(0, 0.15, (count, sources))
    runs = (-merit).argsort(axis=1).argsort(axis=1) < random.integers(1, sources + 1, (count, 1))
    moves = np.zeros((sources + count, len(region.prices)), np.int16)
    moves[:, :sources] = np.vstack([np.eye(sources, dtype=bool), runs])
    return np.vstack([moves, _with_stand_ins(region, moves, moves[:, :sources] > 0)])


def variations(region: Region, parents: Counts, random: Generator) -> Counts:
    """One for each parent."""
    moves = parents.copy()
    going, bought = moves[:, : len(region.sources)], moves[:, region.nodes :]
    for odds in (0.45, 0.15):
        going -= _one_of(going > 0, odds, random)
        bought -= _one_of(bought > 0, odds / 2, random)
        bought += _one_of(np.ones(bought.shape, bool), odds * 0.7, random)
    for odds in (0.85, 0.35, 0.1):
        going += _one_of(going == 0, odds, random)
    replaced = _one_of(going == 0, 0.15, random)
    going += replaced
    return _with_stand_ins(region, moves, replaced)


def repacked(region: Region, parent: Counts, random: Generator) -> Counts:
    """The parent, with a few more nodes going and the cheapest set that holds their pods coming."""
    move, staying = parent.copy(), np.flatnonzero(parent[: len(region.sources)] == 0)
    going = random.permutation(staying)[: random.integers(1, MOST_NODES_REPACKED + 1)]
    move[going] = 1
    pods = np.flatnonzero(np.isin(region.homes, going))
    if not (len(pods) and region.offers):
        return move
    kinds = np.column_stack([region.shapes[pods], region.ceilings[pods, region.nodes :]])
    kinds, counts = np.unique(kinds, axis=0, return_counts=True)
    problem = Problem(
        needs=np.ceil(region.needs[:, kinds[:, 0]].T).astype(np.int64),
        counts=counts,
        room=region.free[:, region.nodes :].T.astype(np.int64),
        prices=region.prices[region.nodes :],
        most=kinds[:, 1:],
        limit_weights=np.zeros((0, len(region.offers))),
        limit_bounds=np.zeros(0),
        priorities=np.zeros(len(counts), np.int64),
    )
    for each in pack(problem, effort=0).bins:
        move[region.nodes + each.offer] += each.nodes
    return move


def _with_stand_ins(region: Region, moves: Counts, replaced: Mask) -> Counts:
    """For each of these nodes, buy the cheapest that holds all its pods, in its own zone if that is as good."""
    if not region.offers:
        return moves
    sources, offers = len(region.sources), slice(region.nodes, None)
    residents = (region.homes == np.arange(sources)[:, None]).astype(np.float32)
    loads = residents @ region.needs[:, region.shapes].T
    holds = (loads[:, :, None] <= region.free[:, offers]).all(axis=1)
    holds &= residents @ (region.ceilings[:, offers] == 0) == 0
    prices = region.prices[offers] * np.where(region.zones[:sources, None] == region.zones[offers], 1, 1.05)
    stand_ins = np.zeros((sources, len(region.prices)))
    stand_ins[np.arange(sources), region.nodes + np.where(holds, prices, np.inf).argmin(axis=1)] = holds.any(axis=1)
    return moves + (replaced @ stand_ins).astype(np.int16)


def _one_of(choices: Mask, odds: float, random: Generator) -> Mask:
    """In about this share of the rows, one of the row's choices."""
    counted = choices.cumsum(axis=1, dtype=np.int16)
    drawn = np.ceil(counted[:, -1:] * random.random((len(choices), 1))) * (random.random((len(choices), 1)) < odds)
    chosen: Mask = choices & (counted == drawn.astype(np.int16))
    return chosen


def _skew(zone_counts: Floats) -> Floats:
    skew: Floats = np.fmax.reduce(zone_counts, axis=-1) - np.fmin.reduce(zone_counts, axis=-1)
    return skew
