"""A pod's effective requests, counted as kube-scheduler counts them."""

from collections import Counter

from reconciler.model.frozen import FrozenMap
from reconciler.model.manifests.pod_wire import Container, Recipe, Resources
from reconciler.model.manifests.wire import amounts
from reconciler.model.names import CPU, MEMORY, PODS

# On Counters, `+` sums and `|` takes the larger, resource by resource. Both drop zeros.


def is_sidecar(init_container: Container) -> bool:
    return init_container.restart_policy == "Always"


def effective_requests(recipe: Recipe) -> FrozenMap[int]:
    spec = recipe.spec
    sidecars: Counter[str] = Counter()
    while_starting: Counter[str] = Counter()
    for container in spec.init_containers:
        if is_sidecar(container):
            sidecars += _held(container, recipe)
        else:
            while_starting |= sidecars + _asked(container)
    total = sum((_held(container, recipe) for container in spec.containers), sidecars) | while_starting
    if spec.resources:
        total = Counter({**total, **_pod_level(spec.resources, total)})
    total += Counter(amounts(spec.overhead or {}))
    return FrozenMap(sorted({**total, PODS: 1}.items()))


def _asked(container: Container) -> Counter[str]:
    """A limit with no request is also the request."""
    return Counter(amounts({**container.resources.limits, **container.resources.requests}))


def _held(container: Container, recipe: Recipe) -> Counter[str]:
    """During a resize, a container holds the largest of what it asks for, was granted and has."""
    for status in recipe.statuses:
        if status.name == container.name and status.resources:
            held = Counter(amounts(status.resources.requests)) | Counter(amounts(status.allocated_resources or {}))
            return held if recipe.resize_infeasible else held | _asked(container)
    return _asked(container)


def _pod_level(resources: Resources, of_containers: Counter[str]) -> dict[str, int]:
    """A pod's limit stands in for its request, unless its containers request that CPU or memory themselves."""
    limits = {name: limit for name, limit in resources.limits.items() if _is_huge(name) or name not in of_containers}
    asked = amounts({**limits, **resources.requests})
    return {name: amount for name, amount in asked.items() if name in (CPU, MEMORY) or _is_huge(name)}


def _is_huge(resource_name: str) -> bool:
    return resource_name.startswith("hugepages-")
