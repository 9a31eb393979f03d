"""A pool's minimum and maximum, which each of its groups states for itself."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from reconciler.model.groups import Group, Policy

Bounds = tuple[int, int | None]


def with_pool_bounds(groups: Mapping[str, Group]) -> list[Group]:
    """By name, each with the bounds that hold for its whole pool. A retiring group's own are out of date."""
    stated = defaultdict(list)
    for group in groups.values():
        if not group.policy.retiring:
            stated[group.policy.pool].append(group.policy)
    bounds = {pool: _bounds(policies) for pool, policies in stated.items()}
    return [_bounded(group, bounds.get(group.policy.pool, (0, None))) for _, group in sorted(groups.items())]


def _bounds(policies: Sequence[Policy]) -> Bounds:
    """Tags change one group at a time, so the widest reading stands until all agree."""
    least = min(policy.pool_min_nodes for policy in policies)
    maximums = [policy.pool_max_nodes for policy in policies if policy.pool_max_nodes is not None]
    most = max(maximums, default=None)
    sizes = [max(policy.pool_size, least) for policy in policies if policy.pool_size is not None]
    if not sizes or any(policy.autoscaling for policy in policies):
        return least, most
    sizes = [size if most is None else min(size, most) for size in sizes]
    return min(sizes), max(sizes)


def _bounded(group: Group, bounds: Bounds) -> Group:
    if (group.policy.pool_min_nodes, group.policy.pool_max_nodes) == bounds:
        return group
    return replace(group, policy=replace(group.policy, pool_min_nodes=bounds[0], pool_max_nodes=bounds[1]))
