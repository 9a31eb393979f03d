"""Split a problem of very many shapes, so that time grows only in step with their number."""

from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from reconciler.core.packing.draft import Draft
from reconciler.core.packing.first_fit import first_fit
from reconciler.core.packing.instance import Instance
from reconciler.core.packing.problem import Bin, Ints, Packing, Problem

MOST_SHAPES = 400


def pack_in_batches(instance: Instance, pack_batch: Callable[[Problem, int], Packing], effort: int) -> Draft:
    """Higher priorities go first, then shapes with more pods. The batch with most pods gets all the effort."""
    # Equals are shuffled, because a batch packs best when its shapes differ.
    order = np.lexsort((instance.random.random(len(instance.counts)), -instance.counts, instance.tiers))
    order = order[instance.counts[order] > 0]
    batches = np.array_split(order, max(1, -(-len(order) // MOST_SHAPES)))
    largest = max(batches, key=lambda shapes: int(instance.counts[shapes].sum()))
    draft = Draft(instance)
    for shapes in batches:
        packing = pack_batch(_narrowed(draft, np.sort(shapes)), effort if shapes is largest else 0)
        names = sorted(shapes.tolist())
        for each in packing.bins:
            draft.add(Bin(each.offer, tuple((names[shape], count) for shape, count in each.pods), each.nodes))
    return first_fit(draft, np.arange(len(instance.prices)))


def _narrowed(draft: Draft, shapes: Ints) -> Problem:
    """The problem of these shapes alone, within what the draft leaves of the limits."""
    instance, problem = draft.instance, draft.instance.problem
    places = {shape: place for place, shape in enumerate(shapes.tolist())}
    clashes = [
        (places[one], places[other]) for one in places for other in instance.rivals.get(one, ()) if other in places
    ]
    return replace(
        problem,
        needs=problem.needs[shapes],
        counts=problem.counts[shapes],
        most=problem.most[shapes],
        priorities=problem.priorities[shapes],
        clashes=clashes,
        limit_weights=instance.weights,
        limit_bounds=draft.slack.copy(),
    )
