"""The disruption controller, and the Eviction API's check."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from msgspec import Struct

from reconciler.control.ports import Refused
from reconciler.core.selector_index import SelectorIndex
from reconciler.model.groups import Allowance
from reconciler.model.objects import Budget
from reconciler.model.pods import Owner, Pod
from reconciler.model.selectors import Selector, matches
from reconciler.simulation.pods import healthy
from reconciler.simulation.store import Store


class BudgetSpec(Struct, frozen=True, kw_only=True):
    key: str
    selector: Selector
    min_available: Allowance | None = None
    max_unavailable: Allowance | None = None
    always_lets_unready_go: bool = False

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    def selects(self, pod: Pod) -> bool:
        return pod.shape.namespace == self.namespace and matches(self.selector, pod.shape.labels)


class Budgets:
    def __init__(self, store: Store, replicas_of: Callable[[Owner], int]) -> None:
        self._store, self._replicas_of = store, replicas_of
        self._specs: dict[str, BudgetSpec] = {}
        self._by_namespace: dict[str, SelectorIndex[str]] = defaultdict(SelectorIndex)
        self._selected: dict[str, dict[str, Pod]] = {}
        self._outdated: set[str] = set()
        store.listen(Pod, self._note)

    def apply(self, spec: BudgetSpec) -> None:
        self._unindex(spec.key)
        self._specs[spec.key] = spec
        self._by_namespace[spec.namespace].add(spec.key, spec.selector)
        self._selected[spec.key] = {key: pod for key, pod in self._store.pods.items() if spec.selects(pod)}
        self._outdated.add(spec.key)

    def delete(self, key: str) -> None:
        self._unindex(key)
        self._specs.pop(key, None)
        self._selected.pop(key, None)
        self._outdated.discard(key)
        self._store.remove(Budget, key)

    def settle(self) -> None:
        for key in sorted(self._outdated):
            if (status := self._status(self._specs[key])) != self._store.state.all(Budget).get(key):
                self._store.put(status)
        self._outdated.clear()

    def allow(self, pod: Pod) -> bool:
        """Whether the pod may be evicted now."""
        if not pod.started or pod.shape.terminating:
            return True
        specs = [self._specs[key] for key in self._covering(pod)]
        if len(specs) > 1:
            raise Refused(f"{pod.key} has more than one PodDisruptionBudget, which eviction does not support")
        return all(
            status.disruptions_allowed > 0 or (not pod.ready and status.lets_unready_go)
            for status in map(self._status, specs)
        )

    def broken_by(self, losing: Sequence[Pod]) -> list[str]:
        return [
            key
            for key, spec in self._specs.items()
            if sum(healthy(pod) and spec.selects(pod) for pod in losing) > self._status(spec).disruptions_allowed
        ]

    def _note(self, before: Pod | None, after: Pod | None) -> None:
        if before:
            for key in self._covering(before):
                del self._selected[key][before.key]
                self._outdated.add(key)
        if after:
            for key in self._covering(after):
                self._selected[key][after.key] = after
                self._outdated.add(key)

    def _covering(self, pod: Pod) -> Iterator[str]:
        return self._by_namespace[pod.shape.namespace].matching(pod.shape.labels)

    def _unindex(self, key: str) -> None:
        if spec := self._specs.get(key):
            self._by_namespace[spec.namespace].discard(key, spec.selector)

    def _status(self, spec: BudgetSpec) -> Budget:
        pods = list(self._selected[spec.key].values())
        healthy_count, wanted = sum(map(healthy, pods)), self._wanted(spec, pods)
        return Budget(
            key=spec.key,
            namespace=spec.namespace,
            selector=spec.selector,
            disruptions_allowed=max(healthy_count - wanted, 0),
            lets_unready_go=spec.always_lets_unready_go or healthy_count >= wanted > 0,
        )

    def _wanted(self, spec: BudgetSpec, pods: list[Pod]) -> int:
        """How many must be healthy. Shares are of what the pods' controllers ask for, not of the pods that exist."""
        expected = sum(map(self._replicas_of, {pod.owner for pod in pods if pod.owner}))
        if spec.min_available and not spec.min_available.percent:
            return spec.min_available.amount
        if expected and spec.min_available:
            return spec.min_available.of(expected)
        if expected and spec.max_unavailable:
            return max(expected - spec.max_unavailable.of(expected), 0)
        return len(pods)
