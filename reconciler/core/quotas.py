"""How many more pods the ResourceQuotas of a namespace will admit."""

from collections import Counter
from collections.abc import Mapping

from reconciler.core.state import Snapshot
from reconciler.model.pods import Shape
from reconciler.model.workloads import Quota

CLAIM_QUOTAS = ("persistentvolumeclaims", "requests.storage")


class Quotas:
    """Errs low: a scoped quota is taken to cover every pod, and an unknown limit to break its quota."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._left: dict[str, dict[str, int]] = {}

    def take(self, shape: Shape, limits: Mapping[str, int], count: int, *, new_claims: bool = False) -> int:
        """Admit up to `count` pods, and return how many."""
        if Quota in self._snapshot.unreadable:
            return 0
        left = self.left(shape.namespace)
        usage = usage_of(shape.requests, limits)
        for name, amount in left.items():
            if name in usage:
                count = min(count, max(amount // usage[name], 0)) if usage[name] else count
            elif name.startswith("limits.") or (new_claims and name.endswith(CLAIM_QUOTAS)):
                return 0
        for name in left.keys() & usage.keys():
            left[name] -= usage[name] * count
        return count

    def left(self, namespace: str) -> dict[str, int]:
        """By name, the least that any of the namespace's quotas has to spare."""
        if namespace not in self._left:
            quotas = [quota for quota in self._snapshot.all(Quota).values() if quota.namespace == namespace]
            # A pod can be seen before the quota that it was charged to.
            seen = self._seen(namespace) if quotas else Counter()
            left = self._left[namespace] = {}
            for quota in quotas:
                for name, hard in quota.hard.items():
                    spare = hard - max(quota.used.get(name, 0), 0 if quota.scoped else seen[name])
                    left[name] = min(spare, left.get(name, spare))
        return self._left[namespace]

    def _seen(self, namespace: str) -> Counter[str]:
        shapes = Counter(pod.shape for pod in self._snapshot.pending.values() if pod.shape.namespace == namespace)
        for shape, rows in self._snapshot.table.census.rows.items():
            if shape.namespace == namespace:
                shapes[shape] += sum(rows.values())
        seen: Counter[str] = Counter()
        for shape, count in shapes.items():
            seen.update({name: amount * count for name, amount in usage_of(shape.requests, {}).items()})
        return seen


def usage_of(requests: Mapping[str, int], limits: Mapping[str, int]) -> dict[str, int]:
    """One pod's charge, under the names that quotas use."""
    return {f"requests.{name}": n for name, n in requests.items()} | {f"limits.{name}": n for name, n in limits.items()}
