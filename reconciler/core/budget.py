"""A pool's disruption budget: how many of its nodes may be on their way out at once."""

from collections import Counter

from reconciler.core.situation import Situation, overridden


def budgets_left(situation: Situation) -> Counter[str]:
    """By pool, how many more removals may begin. Every marked node uses one up, whatever its cause and phase."""
    nodes: Counter[str] = Counter()
    going: Counter[str] = Counter()
    for roster in situation.fleet:
        pool = roster.group.policy.pool
        nodes[pool] += len(roster.ready) + len(roster.unready) + len(roster.removing)
        going[pool] += len(roster.removing)
    left: Counter[str] = Counter()
    for roster in situation.fleet:
        policy = roster.group.policy
        allowance = overridden(situation.settings.disruption_budget, policy.disruption_budget)
        left[policy.pool] = max(allowance.of(nodes[policy.pool]) - going[policy.pool], 0)
    return left
