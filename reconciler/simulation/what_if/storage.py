"""Stand-ins for the claims, volumes and storage classes that pods need and that were not saved."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from reconciler.model.names import EBS_DRIVER, ZONE
from reconciler.model.objects import Claim, StorageClass, Volume
from reconciler.model.pods import Pod
from reconciler.model.selectors import selector_of
from reconciler.simulation.resources import Resource
from reconciler.simulation.volumes import STOCK_CLASS
from reconciler.simulation.what_if.saved import Saved
from reconciler.simulation.workloads import Workload


def with_storage(resources: Sequence[Resource], saved: Saved) -> list[Resource]:
    """Classes and volumes first, then claims, then the rest."""
    values = [resource.value for resource in resources]
    workloads = [one for one in values if isinstance(one, Workload)]
    claims = {key: Claim(key=key) for workload in workloads for key in workload.template.shape.claims}
    claims |= {one.key: one for one in values if isinstance(one, Claim)}
    volumes = {one.key for one in values if isinstance(one, Volume)}
    users = defaultdict(list)
    for pod in saved.pods:
        for key in pod.shape.claims:
            users[key].append(pod)

    added: list[Volume | StorageClass] = []
    for key, claim in claims.items():
        if claim.volume not in volumes:
            volume = _likely_volume(key, users[key], saved)
            claims[key] = replace(claim, volume=volume.key if volume else "", selected_node="")
            added += [volume] if volume else []
    classes = {claim.storage_class for claim in (*claims.values(), *(c for one in workloads for c in one.claims))}
    classes -= {"", *(one.key for one in values if isinstance(one, StorageClass))}
    added += [replace(STOCK_CLASS, key=name) for name in sorted(classes)]
    return [
        *(Resource(f"{type(one).__name__}/{one.key}", one) for one in added),
        *(one for one in resources if isinstance(one.value, Volume | StorageClass)),
        *(Resource(f"PersistentVolumeClaim/{key}", claim) for key, claim in claims.items()),
        *(one for one in resources if not isinstance(one.value, Volume | StorageClass | Claim)),
    ]


def _likely_volume(key: str, users: Sequence[Pod], saved: Saved) -> Volume | None:
    """An EBS volume where its pod ran, unless it can be shared between nodes. None if nothing shows where it is."""
    claim = saved.entries["PersistentVolumeClaim"].get(key)
    modes = [str(mode.value) for mode in claim["spec"]["accessModes"].items()] if claim else []
    names = {pod.node_name for pod in users if pod.node_name}
    if len(names) > 1 or any(mode.endswith("Many") for mode in modes):
        return Volume(key=key)
    node = saved.nodes.get(min(names, default=""))
    if node and ZONE in node.labels:
        return Volume(key=key, driver=EBS_DRIVER, node_terms=(selector_of({ZONE: node.labels[ZONE]}),))
    return None
