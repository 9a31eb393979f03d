"""Controllers that make pods, and the quotas that stop them. Each kind is a class, keyed by `namespace/name`."""

from collections.abc import Mapping

from msgspec import Struct

from reconciler.model.frozen import FrozenMap
from reconciler.model.pods import Handling, Owner, Shape
from reconciler.model.selectors import NOTHING, Selector
from reconciler.model.vertical_sizing import Sizing


class Workload(Struct, frozen=True, kw_only=True):
    key: str
    uid: str
    owner_uid: str = ""
    owner: Owner | None = None
    wanted: int  # The pods that it means to be running now.
    held: bool = False  # It will not make the rest at once: it is paused, failing, or goes one by one.
    selector: Selector = NOTHING
    template: Shape
    handling: Handling = Handling()
    sizing: Sizing = Sizing()
    limits: FrozenMap[int] = FrozenMap()  # Of one pod, for each resource that every container limits.
    predictable: bool = True  # False when admission is sure to change its pods, or each gets claims of its own.

    @property
    def kind(self) -> str:
        return type(self).__name__


class Deployment(Workload, frozen=True):
    pass


class ReplicaSet(Workload, frozen=True):
    pass


class ReplicationController(Workload, frozen=True):
    pass


class StatefulSet(Workload, frozen=True, kw_only=True):
    claim_names: tuple[str, ...] = ()
    first_ordinal: int = 0


class Job(Workload, frozen=True):
    pass


WORKLOADS: Mapping[str, type[Workload]] = {
    kind.__name__: kind for kind in (Deployment, ReplicaSet, ReplicationController, StatefulSet, Job)
}


class Quota(Struct, frozen=True, kw_only=True):
    """A ResourceQuota. Names are as in `requests.cpu`, `limits.memory` and `requests.pods`."""

    key: str
    namespace: str
    hard: Mapping[str, int]
    used: Mapping[str, int] = {}
    scoped: bool = False  # It covers only some of the namespace's pods.
