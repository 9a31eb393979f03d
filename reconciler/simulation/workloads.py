"""The controllers that make pods."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from reconciler.core.board import untolerated
from reconciler.model.groups import Allowance
from reconciler.model.names import NODE_NAME
from reconciler.model.nodes import Node
from reconciler.model.objects import Claim, DaemonSet
from reconciler.model.pods import Owner, Pod, Shape
from reconciler.model.selectors import Requirement, matches, selector_of
from reconciler.model.workloads import WORKLOADS
from reconciler.simulation.pods import Pods, Timing, healthy
from reconciler.simulation.store import Store
from reconciler.simulation.volumes import Volumes

Kind = Literal["Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "Job", "DaemonSet", "Pod"]

REVISION = "0"  # Stands for the hash in the name of a Deployment's ReplicaSet, and in a label of its pods.


class Workload(Struct, frozen=True, kw_only=True):
    kind: Kind
    template: Pod  # Its key is the workload's.
    timing: Timing = Timing()
    replicas: int = 1  # A Job's parallelism.
    completions: int | None = None
    ordered: bool = True  # Whether a StatefulSet starts and stops its pods one by one.
    claims: tuple[Claim, ...] = ()  # One of each is made for every pod. `{pod}` in the key stands for the pod's name.
    surge: Allowance = Allowance(25, percent=True)
    unavailable: Allowance = Allowance(25, percent=True)

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.template.key}"


@dataclass(slots=True)
class _Controller:
    spec: Workload
    owner: Owner
    revision: int = 0
    pods: dict[str, Pod] = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)  # By pod key.
    daemon_nodes: dict[str, str] = field(default_factory=dict)  # By pod key.
    serials: Iterator[int] = field(default_factory=partial(count, 1))
    completed: int = 0

    @property
    def active(self) -> list[Pod]:
        return [pod for pod in self.pods.values() if not pod.shape.terminating]

    def outdated(self, pod: Pod) -> bool:
        return self.revisions[pod.key] != self.revision


class Workloads:
    def __init__(self, store: Store, pods: Pods, volumes: Volumes) -> None:
        self._store, self._pods, self._volumes = store, pods, volumes
        self._controllers: dict[str, _Controller] = {}  # By workload key, which is also the owner's uid.
        self._outdated: set[str] = set()
        store.listen(Pod, self._note_pod)
        store.listen(Node, self._note_node)

    def get(self, key: str) -> Workload | None:
        return self._controllers[key].spec if key in self._controllers else None

    def replicas_of(self, owner: Owner) -> int:
        spec = self.get(owner.uid)
        return spec.replicas if spec else 0

    def apply(self, spec: Workload) -> None:
        if spec.kind == "Pod":
            if spec.template.key not in self._store.pods:
                self._create(spec, spec.template)
            return
        owner = Owner(spec.kind, spec.template.name, spec.key)
        if spec.kind == "Deployment":
            owner = Owner("ReplicaSet", f"{owner.name}-{REVISION}", spec.key)
        controller = self._controllers.setdefault(spec.key, _Controller(spec, owner))
        if spec.template != controller.spec.template and spec.kind in ("Deployment", "StatefulSet", "DaemonSet"):
            controller.revision += 1
        controller.spec = spec
        self._outdated.add(spec.key)
        if spec.kind == "DaemonSet":
            self._store.put(DaemonSet(key=spec.template.key, shape=spec.template.shape, sizing=spec.template.sizing))
        else:
            self._publish(spec)

    def delete(self, key: str) -> None:
        kind, _, name = key.partition("/")
        if kind == "Pod" and name in self._store.pods:
            self._pods.delete(self._store.pods[name])
        if kind == "DaemonSet":
            self._store.remove(DaemonSet, name)
        if kind in WORKLOADS:
            self._store.remove(WORKLOADS[kind], name)
        if controller := self._controllers.pop(key, None):
            self._delete(controller.active)

    def settle(self) -> None:
        syncs: dict[str, Callable[[_Controller], None]] = {
            "StatefulSet": self._sync_stateful_set,
            "DaemonSet": self._sync_daemon_set,
            "Job": self._sync_job,
        }
        outdated, self._outdated = self._outdated, set()
        for key in sorted(outdated & self._controllers.keys()):
            controller = self._controllers[key]
            syncs.get(controller.spec.kind, self._sync_replicas)(controller)

    def _publish(self, spec: Workload) -> None:
        """These controllers make their pods at once, so a workload is never short of pods that are about to come."""
        template = spec.template
        self._store.put(
            WORKLOADS[spec.kind](
                key=template.key,
                uid=spec.key,
                wanted=spec.replicas,
                held=True,
                selector=selector_of(template.shape.labels),
                template=template.shape,
                handling=template.handling,
                sizing=template.sizing,
                predictable=not spec.claims,
            )
        )

    def _note_pod(self, before: Pod | None, after: Pod | None) -> None:
        pod = after or before
        if not (pod and pod.owner and (controller := self._controllers.get(pod.owner.uid))):
            return
        self._outdated.add(pod.owner.uid)
        if after is None:
            controller.completed += pod.uid in self._pods.finished
            for by_pod in (controller.pods, controller.revisions, controller.daemon_nodes):
                by_pod.pop(pod.key, None)
        elif pod.key in controller.revisions:  # Not one that is left from a deleted workload of the same name.
            controller.pods[pod.key] = pod

    def _note_node(self, before: Node | None, after: Node | None) -> None:
        self._outdated.update(
            key for key, controller in self._controllers.items() if controller.spec.kind == "DaemonSet"
        )

    def _sync_replicas(self, controller: _Controller) -> None:
        """Keep the count, and roll to a new template within the surge and the unavailability allowed."""
        spec, active = controller.spec, controller.active
        old = [pod for pod in active if controller.outdated(pod)]
        new = [pod for pod in active if not controller.outdated(pod)]
        surge = spec.surge.of(spec.replicas)
        self._delete(self._least_useful(new, len(new) - spec.replicas))
        for _ in range(min(spec.replicas - len(new), spec.replicas + surge - len(active))):
            self._add(controller)
        if old:
            share = spec.unavailable
            unavailable = share.amount * spec.replicas // 100 if share.percent else share.amount
            staying = len(old) + sum(map(healthy, new))
            self._delete(self._least_useful(old, staying - spec.replicas + (unavailable or int(not surge))))

    def _sync_stateful_set(self, controller: _Controller) -> None:
        spec = controller.spec
        keys = [f"{spec.template.key}-{ordinal}" for ordinal in range(spec.replicas)]
        for key in keys:
            if key not in self._store.pods:
                self._add(controller, key)
            if spec.ordered and not healthy(self._store.pods[key]):
                return
        last_first = sorted(controller.pods.values(), key=lambda pod: (len(pod.key), pod.key), reverse=True)
        if surplus := last_first[: max(len(last_first) - spec.replicas, 0)]:
            self._delete(surplus[:1] if spec.ordered else surplus)
        elif all(map(healthy, last_first)):
            self._delete([pod for pod in last_first if controller.outdated(pod)][:1])

    def _sync_job(self, controller: _Controller) -> None:
        spec, active = controller.spec, controller.active
        if spec.completions is not None:
            wanted = min(spec.replicas, spec.completions - controller.completed)
        else:  # Once one pod has finished, no more are started.
            wanted = min(spec.replicas, len(active)) if controller.completed else spec.replicas
        self._delete(self._least_useful(active, len(active) - wanted))
        for _ in range(wanted - len(active)):
            self._add(controller)

    def _sync_daemon_set(self, controller: _Controller) -> None:
        nodes, template = self._store.nodes, controller.spec.template
        homeless = [pod for pod in controller.active if controller.daemon_nodes[pod.key] not in nodes]
        self._delete(homeless + [pod for pod in controller.active if controller.outdated(pod)][:1])
        for name in sorted(nodes.keys() - set(controller.daemon_nodes.values())):
            if _wants_daemon(nodes[name], template.shape):
                pinned = replace(template.shape, node_terms=((Requirement(NODE_NAME, "In", (name,)),),))
                controller.daemon_nodes[self._add(controller, shape=pinned)] = name

    def _add(self, controller: _Controller, key: str = "", shape: Shape | None = None) -> str:
        template = controller.spec.template
        names = (f"{template.key}-{serial:03}" for serial in controller.serials)
        key = key or next(name for name in names if name not in self._store.pods)
        controller.revisions[key] = controller.revision
        self._create(controller.spec, replace(template, key=key, owner=controller.owner, shape=shape or template.shape))
        return key

    def _create(self, spec: Workload, pod: Pod) -> None:
        claims = [replace(claim, key=claim.key.replace("{pod}", pod.name)) for claim in spec.claims]
        for claim in claims:
            self._volumes.claim(claim)
        if claims:
            pod = replace(pod, shape=replace(pod.shape, claims=(*pod.shape.claims, *(claim.key for claim in claims))))
        self._pods.create(pod, spec.timing)

    def _delete(self, pods: list[Pod]) -> None:
        for pod in pods:
            if current := self._store.current(pod):
                self._pods.delete(current)

    def _least_useful(self, pods: list[Pod], how_many: int) -> list[Pod]:
        """As a ReplicaSet chooses: unbound, unready, on the node with most of them, much newer, and then by lot."""
        if how_many <= 0:
            return []
        crowds = Counter(pod.node_name for pod in pods)

        def use(pod: Pod) -> tuple[bool, bool, int, int, str]:
            age = int(self._pods.age_seconds(pod)).bit_length()
            return bool(pod.node_name), pod.ready, -crowds[pod.node_name], age, pod.uid

        return sorted(pods, key=use)[:how_many]


def _wants_daemon(node: Node, shape: Shape) -> bool:
    labels = {**node.labels, NODE_NAME: node.name}
    return any(matches(term, labels) for term in shape.node_terms) and not untolerated(node.taints, shape.tolerations)
