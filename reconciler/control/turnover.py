"""How far each pool has come with the nodes that have to go, for the status."""

from collections import Counter, defaultdict

from msgspec import Struct

from reconciler.control.observer import Pass
from reconciler.model.groups import Group
from reconciler.model.nodes import Cause, Node
from reconciler.model.plan import Hold

MOST_WAITS = 10


class Turnover(Struct, frozen=True, kw_only=True, rename="camel"):
    pool: str
    cause: Cause
    nodes_left: int
    under_way: int
    pool_size: int
    waiting: dict[str, str]  # By node, for what. Those that only wait their turn are left out.


def turnovers(run: Pass) -> list[Turnover]:
    snapshot = run.snapshot
    leaving: dict[tuple[str, Cause], list[Node]] = defaultdict(list)
    for name, cause in sorted(run.plan.leaving.items()):
        node = snapshot.all(Node)[name]
        if group := snapshot.group_of(node):
            leaving[group.policy.pool, cause].append(node)
    sizes: Counter[str] = Counter()
    for group in snapshot.all(Group).values() if leaving else ():
        sizes[group.policy.pool] += len(group.live)
    return [
        Turnover(
            pool=pool,
            cause=cause,
            nodes_left=len(nodes),
            under_way=sum(node.removal is not None for node in nodes),
            pool_size=sizes[pool],
            waiting=_waits(run, nodes),
        )
        for (pool, cause), nodes in sorted(leaving.items(), key=lambda entry: entry[0])
    ]


def _waits(run: Pass, nodes: list[Node]) -> dict[str, str]:
    verdicts = ((node, run.plan.kept.get(node.name)) for node in sorted(nodes, key=lambda node: node.removal is None))
    waits = [(node.name, kept.detail) for node, kept in verdicts if kept and kept.hold is not Hold.QUEUED]
    return dict(waits[:MOST_WAITS])
