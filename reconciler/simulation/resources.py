"""The objects that a user applies to the simulated cluster, and deletes from it."""

from typing import Any

from msgspec import Struct

from reconciler.model import manifests
from reconciler.model.objects import Claim, Namespace, StorageClass
from reconciler.model.vertical import Vpa
from reconciler.simulation.budgets import BudgetSpec
from reconciler.simulation.cluster import SimulatedCluster
from reconciler.simulation.workloads import Workload


class Resource(Struct, frozen=True):
    key: str  # Kind/namespace/name, or Kind/name.
    value: Any  # A Workload, a BudgetSpec, or a value of the model.
    is_default: bool = False

    @property
    def scalable(self) -> bool:
        return isinstance(self.value, Workload) and self.value.kind not in ("Pod", "DaemonSet")

    def apply_to(self, cluster: SimulatedCluster) -> None:
        match self.value:
            case Workload(template=template):
                if (name := template.shape.namespace) not in cluster.store.state.all(Namespace):
                    cluster.store.put(manifests.read({"kind": "Namespace", "metadata": {"name": name}}))
                cluster.workloads.apply(self.value)
            case BudgetSpec():
                cluster.budgets.apply(self.value)
            case Vpa():
                cluster.vertical.apply(self.value)
            case Claim():
                cluster.volumes.claim(self.value)
            case StorageClass() if self.is_default:
                cluster.volumes.default_class = self.value.key
                cluster.store.put(self.value)
            case _:
                cluster.store.put(self.value)

    def delete_from(self, cluster: SimulatedCluster) -> None:
        match self.value:
            case Workload():
                cluster.workloads.delete(self.value.key)
            case BudgetSpec():
                cluster.budgets.delete(self.value.key)
            case _:
                cluster.store.remove(type(self.value), self.value.key)
