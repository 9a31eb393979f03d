"""Breeds moves, a round in each pass, and keeps the best that no trial has seen strand a pod."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace
from numpy.random import Generator

from reconciler.core.consolidation.proposals import openings, permitted, repacked, variations
from reconciler.core.consolidation.state import Contender, Counts, Region, Search
from reconciler.core.consolidation.trials import stranded_worth

PROPOSALS_A_ROUND = 600
ROUNDS_TO_A_REPACKING = 4  # The packer takes as long as a round's trials.
TRIALS_TO_PROVE = 32
RETRIALS = 5  # In one round, for each move that has not failed yet.
SURVIVING_QUANTILES = (0, 0.1, 0.3, 0.6)
FLAWED_SURVIVORS = 8
STRANDING_PENALTY = 1.5  # Room for a stranded pod costs more than the average.
ROUNDS_WITHOUT_PROGRESS = 25
ROUNDS_WITHOUT_A_MOVE = 8


def is_over(search: Search) -> bool:
    # Few nodes make few moves.
    patience = min(ROUNDS_WITHOUT_PROGRESS if search.proven else ROUNDS_WITHOUT_A_MOVE, 2 * len(search.region.sources))
    hopeless = search.rounds > 1 and not (search.contenders or search.proven)
    return hopeless or search.rounds >= min(search.effort.rounds, search.improved_in + patience + 2)


def advance(search: Search) -> Search:
    region, random = search.region, np.random.default_rng(search.rounds)
    best = search.proven[-1] if search.proven else Contender(np.zeros(len(region.prices), np.int16), 0, trials=1)
    retried = _retried([each for each in search.contenders if not each.failures])
    entrants = retried + _newcomers(search, best, random)
    ranked = sorted(_tried(region, search.contenders, entrants, random), key=_fitness, reverse=True)
    search = replace(search, rounds=search.rounds + 1)
    if proven := [each for each in ranked if not each.failures and each.trials >= TRIALS_TO_PROVE]:
        best = proven[0]
        search = replace(search, proven=(*search.proven, best), improved_in=search.rounds)
    better = [each for each in ranked if each.gain > best.gain]
    sound, flawed = ([each for each in better if bool(each.failures) is failed] for failed in (False, True))
    return replace(search, contenders=(*_survivors(sound), *flawed[:FLAWED_SURVIVORS]))


def _retried(sound: Sequence[Contender]) -> list[Contender]:
    """The best move that has stood a retrial gets all the trials that it still needs."""
    finalist = next((each for each in sound if each.trials > RETRIALS), None)
    return [each for each in sound for _ in range(TRIALS_TO_PROVE - each.trials if each is finalist else RETRIALS)]


def _survivors(sound: Sequence[Contender]) -> list[Contender]:
    """The boldest newcomers were mostly lucky, so modest ones survive too."""
    veterans = [each for each in sound if each.trials > RETRIALS][:2]
    newcomers = [each for each in sound if each.trials <= RETRIALS]
    ranks = sorted({int(share * len(newcomers)) for share in SURVIVING_QUANTILES}) if newcomers else []
    return [*veterans, *(newcomers[rank] for rank in ranks)]


def _fitness(contender: Contender) -> float:
    return contender.gain - STRANDING_PENALTY * contender.stranded_worth / contender.trials


def _newcomers(search: Search, best: Contender, random: Generator) -> list[Contender]:
    region, parents = search.region, [best, *search.contenders]
    if search.rounds:
        drawn = random.integers(len(parents), size=PROPOSALS_A_ROUND)
        moves = variations(region, np.array([each.move for each in parents])[drawn], random)
        to_beat = np.array([max(_fitness(each), best.gain) for each in parents])[drawn]
    else:
        moves = openings(region, PROPOSALS_A_ROUND, random)
        to_beat = np.zeros(len(moves))
    if search.rounds % ROUNDS_TO_A_REPACKING == 1:
        moves, to_beat = np.vstack([repacked(region, best.move, random), moves]), np.append(best.gain, to_beat)
    moves = moves[(moves @ region.gains > to_beat + 1e-9) & permitted(region, moves)]
    known = {each.move.tobytes() for each in parents}
    fresh: dict[bytes, Counts] = {key: move for move in moves if (key := move.tobytes()) not in known}
    return [Contender(move, float(move @ region.gains)) for move in list(fresh.values())[: search.effort.newcomers]]


def _tried(
    region: Region, contenders: Sequence[Contender], entrants: Sequence[Contender], random: Generator
) -> list[Contender]:
    records = {each.move.tobytes(): each for each in (*contenders, *entrants)}
    losses = stranded_worth(region, np.array([each.move for each in entrants]), random).tolist() if entrants else []
    for entrant, loss in zip(entrants, losses, strict=True):
        move, gain, trials, failures, lost = records[entrant.move.tobytes()]
        records[move.tobytes()] = Contender(move, gain, trials + 1, failures + (loss > 0), lost + loss)
    return list(records.values())
