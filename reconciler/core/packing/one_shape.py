"""The commonest problem, and the one that is most in a hurry: pods that are all alike."""

import numpy as np

from reconciler.core.packing.draft import Draft
from reconciler.core.packing.instance import Instance
from reconciler.core.packing.problem import Bin


def pack_one_shape(instance: Instance, shape: int) -> Draft:
    """Fill the nodes that are cheapest for each pod, and at each step see what it costs to end on a single offer."""
    holds = np.maximum(instance.alone[:, shape], 1).astype(np.int64)
    takes_shape = instance.alone[:, shape] > 0
    rates = (instance.prices / holds).astype(np.float32)  # Single precision, so that equal rates tie.
    by_rate = np.lexsort((-holds, rates))
    draft = Draft(instance)
    endings = []
    while left := int(draft.left[shape]):
        allowed = instance.nodes_allowed(draft.slack) * takes_shape
        needed = -(-left // holds)
        costs = np.where(needed <= allowed, needed * instance.prices, np.inf).astype(np.float32)
        if np.isfinite(costs[last := int(np.lexsort((needed, costs))[0])]):
            endings.append(_add(draft.copy(), last, shape, left, int(holds[last])))
        choices = by_rate[((allowed > 0) & (holds < left))[by_rate]]
        if not len(choices):
            break
        best = int(choices[0])
        # The last full nodes go one by one: a smaller offer may share their pods and the remainder better.
        nodes = min(max(left // holds[best] - 2, 1), allowed[best])
        _add(draft, best, shape, int(nodes * holds[best]), int(holds[best]))
    return min([*endings, draft], key=Draft.rank)


def _add(draft: Draft, offer: int, shape: int, pods: int, pods_per_node: int) -> Draft:
    full_nodes, rest = divmod(pods, pods_per_node)
    if full_nodes:
        draft.add(Bin(offer, ((shape, pods_per_node),), full_nodes))
    if rest:
        draft.add(Bin(offer, ((shape, rest),), 1))
    return draft
