"""The least that the running pods could cost, on any nodes that the groups offer.

Only rules that hold on every node are kept, so that the answer is a true bound: requests, selectors, taints, and one
pod to a node for host ports and anti-affinity to itself. Spreads, volumes, minimum sizes and headroom are left out.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from reconciler.core.arrays import UNLIMITED, Ints, padded
from reconciler.core.board import Query
from reconciler.core.fleet import Roster
from reconciler.core.insight.sight import Sight
from reconciler.core.layout import Layout
from reconciler.core.offers import imagine, offers_of
from reconciler.core.packing import Problem, lower_bound
from reconciler.model.names import HOSTNAME
from reconciler.model.pods import Shape


def least_usd_per_hour(sight: Sight) -> float:
    situation = sight.situation
    rosters = [roster for roster in situation.fleet if roster.live or not roster.group.unusable]
    hosts: dict[Shape, Counter[int]] = {}  # Its pods, by the index of their roster.
    for index, roster in enumerate(rosters):
        for node in sight.nodes_of(roster):
            for pod in situation.snapshot.pods_on(node.name):
                if not (pod.shape.daemon or pod.shape.terminating):
                    hosts.setdefault(pod.shape, Counter())[index] += 1
    return lower_bound(_problem(sight, rosters, hosts)) if hosts else 0.0


def _problem(sight: Sight, rosters: Sequence[Roster], hosts: dict[Shape, Counter[int]]) -> Problem:
    """Each group is one offer, as roomy and as welcoming as the best of its nodes, present and next."""
    layout = Layout(sight.situation.snapshot)
    rows, starts = _rows(sight, layout, rosters)
    resources = sorted({resource for shape in hosts for resource in shape.requests})
    room = np.array([np.maximum.reduceat(_emptied(layout, resource)[rows], starts) for resource in resources]).T
    counts: Counter[tuple[tuple[int, ...], tuple[int, ...]]] = Counter()
    for shape, by_roster in hosts.items():
        admits = layout.matching(shape.node_terms) & layout.tolerating(shape.tolerations, cordons=False)
        allowed = np.logical_or.reduceat(admits[rows], starts)
        allowed[list(by_roster)] = True
        needs = tuple(shape.requests.get(resource, 0) for resource in resources)
        # Two workloads that each want a node to a pod can share their nodes, so each is given its own row.
        key = (len(counts),) if _lives_alone(layout, shape) else ()
        counts[needs + key, tuple((allowed * (1 if key else UNLIMITED)).tolist())] += by_roster.total()
    return Problem(
        needs=np.array([needs[: len(resources)] for needs, _ in counts], np.int64),
        counts=np.array(list(counts.values())),
        room=room.clip(0),
        prices=np.array([max(roster.group.usd_per_hour, 1e-6) for roster in rosters]),
        most=np.array([most for _, most in counts], np.int64),
        limit_weights=np.zeros((0, len(rosters))),
        limit_bounds=np.zeros(0),
        priorities=np.zeros(len(counts), np.int64),
    )


def _rows(sight: Sight, layout: Layout, rosters: Sequence[Roster]) -> tuple[list[int], list[int]]:
    """The layout's rows, group after group, and where each group's begin."""
    offers = [offers_of(sight.situation, roster.group) for roster in rosters]
    imagined = iter(imagine(layout, [offer for each in offers for offer in each], exist=False))
    rows: list[int] = []
    starts = []
    for roster, its_offers in zip(rosters, offers, strict=True):
        starts.append(len(rows))
        rows += [next(imagined) for _ in its_offers] + [layout.rows[node.name] for node in sight.nodes_of(roster)]
    return rows, starts


def _emptied(layout: Layout, resource: str) -> Ints:
    """What each row has with only its DaemonSets on it."""
    table = layout.snapshot.table
    return layout.free(resource) + padded(
        table.requested[resource] - table.requested_by_daemons[resource], len(layout.nodes)
    )


def _lives_alone(layout: Layout, shape: Shape) -> bool:
    terms = (term for term in shape.anti_affinity if term.topology_key == HOSTNAME)
    return bool(shape.host_ports) or any(layout.selects(Query((term,)), shape) for term in terms)
