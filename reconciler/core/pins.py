"""What keeps a node from even beginning to go."""

from reconciler.core.blockers import blockers, evictable, spent_budget
from reconciler.core.situation import Situation
from reconciler.model.nodes import Node
from reconciler.model.objects import Budget
from reconciler.model.plan import Hold, Kept
from reconciler.model.pods import Pod


def pinned(situation: Situation, node: Node) -> Kept | None:
    budgets = (spent_budget(situation, pod) for pod in evictable(situation, node))
    return next(blockers(situation, node), None) or next(filter(None, budgets), None)


class Pins:
    """One review's answers. Only nodes whose pods have changed since the last are gone through again."""

    def __init__(self, situation: Situation) -> None:
        self._situation, memory = situation, situation.memory
        budgets = situation.snapshot.all(Budget).values()
        given = [(each.key, each.selector, each.disruptions_allowed > 0, each.lets_unready_go) for each in budgets]
        self._known = memory.pins if given == memory.pins_given else {}
        self._found: dict[str, tuple[tuple[Pod, ...], Kept | None]] = {}
        memory.pins, memory.pins_given = self._found, given

    def of(self, node: Node) -> Kept | None:
        pods = tuple(self._situation.snapshot.pods_on(node.name))
        known_pods, kept = self._known.get(node.name, (None, None))
        if pods != known_pods or node.protected or (kept and kept.hold is Hold.PROTECTED):
            kept = pinned(self._situation, node)
        self._found[node.name] = pods, kept
        return kept
