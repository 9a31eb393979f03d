"""The spare room that pools keep for steps that no forecast can see, as pods that never come."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from reconciler.core.fleet import Roster
from reconciler.core.situation import Situation
from reconciler.core.templates import template_of
from reconciler.model.frozen import FrozenMap
from reconciler.model.horizontal import Headroom
from reconciler.model.names import PODS, POOL_LABEL
from reconciler.model.pods import Shape, Toleration
from reconciler.model.selectors import selector_of

NAMESPACE = "@headroom"  # No real namespace has this name, so no quota or namespaced rule covers these pods.


def headroom(situation: Situation) -> Counter[Shape]:
    pools: dict[str, list[Roster]] = defaultdict(list)
    for roster in situation.fleet:
        if roster.group.policy.headroom and roster.group.policy.autoscaling:
            pools[roster.group.policy.pool].append(roster)
    spare: Counter[Shape] = Counter()
    for rosters in pools.values():
        wanted = rosters[0].group.policy.headroom or Headroom()
        requests, count = _share(situation, rosters, wanted.percent) if wanted.percent else (wanted.size, wanted.pods)
        if count:
            spare[_pinned(situation, rosters, FrozenMap({**requests, PODS: 1}))] += count
    return spare


def _share(situation: Situation, rosters: Sequence[Roster], percent: int) -> tuple[dict[str, int], int]:
    """So many more of the pool's average pod. A share of its nodes would grow with every node that it bought."""
    nodes = (node for roster in rosters for node in (*roster.ready, *roster.removing))
    shapes = Counter(pod.shape for node in nodes for pod in situation.snapshot.pods_on(node.name))
    totals: Counter[str] = Counter()
    for shape, count in shapes.items():
        if not (shape.daemon or shape.terminating or situation.is_expendable(shape)):
            totals.update({name: amount * count for name, amount in shape.requests.items()})
    pods = totals[PODS]
    # A pod cannot have part of a GPU.
    return {name: -(-total // pods) for name, total in totals.items()}, -(-pods * percent // 100)


def _pinned(situation: Situation, rosters: Sequence[Roster], requests: FrozenMap[int]) -> Shape:
    """An adopted group has no label of its own, so any node with all of its labels will do."""
    labels = [roster.group.template.labels for roster in rosters]
    terms = (selector_of({POOL_LABEL: each[POOL_LABEL]} if POOL_LABEL in each else each) for each in labels)
    taints = (taint for roster in rosters for taint in template_of(situation, roster.group).taints)
    return Shape(
        namespace=NAMESPACE,
        requests=requests,
        node_terms=tuple(dict.fromkeys(terms)),
        tolerations=tuple(dict.fromkeys(Toleration(taint.key, "Equal", taint.value, taint.effect) for taint in taints)),
    )
