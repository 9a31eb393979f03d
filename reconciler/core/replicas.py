"""Replicas that a controller has been asked for and has not yet made. It makes about 20 a second."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from reconciler.core.quotas import Quotas
from reconciler.core.situation import Situation
from reconciler.core.state import Snapshot
from reconciler.core.vertical.rulebook import Outlook, as_admitted
from reconciler.model.frozen import FrozenMap
from reconciler.model.objects import Claim, StorageClass
from reconciler.model.pods import Owner, Pod, Shape
from reconciler.model.workloads import WORKLOADS, Deployment, ReplicaSet, StatefulSet, Workload

STALL_SECONDS = 120  # A controller that makes no pod for this long is being stopped by something we cannot see.
MOST_EXPECTED = 5000  # Of one workload. Its controller takes longer to make these than a node takes to boot.
FRESH_SECONDS = 10  # An older sibling says nothing about what admission does today.
REVISION_LABEL = "pod-template-hash"
PER_POD_LABELS = (
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
)


class Expected(NamedTuple):
    shapes: Counter[Shape]
    proven: bool  # A real sibling has just come through admission.


def expected_replicas(situation: Situation, quotas: Quotas) -> list[Expected]:
    """One entry for each template."""
    memory, now = situation.memory, situation.now
    known, shortfalls, expected = memory.shortfalls, {}, []
    for workload, missing in _shortfalls(situation.snapshot):
        last_missing, began_at, moved_at = known.get(workload.uid, (missing, now, now))
        moved_at = moved_at if missing == last_missing else now
        shortfalls[workload.uid] = missing, began_at, moved_at
        sibling = newest_sibling(situation.snapshot, workload)
        if now < moved_at + STALL_SECONDS and (shapes := more_replicas(situation, workload, missing, quotas)):
            expected.append(Expected(shapes, sibling is not None and sibling.created_at >= began_at - FRESH_SECONDS))
    memory.shortfalls = shortfalls
    return expected


def find_workload(snapshot: Snapshot, kind: str, key: str) -> Workload | None:
    return snapshot.all(WORKLOADS[kind]).get(key) if kind in WORKLOADS else None


def pods_of(snapshot: Snapshot, workload: Workload) -> list[Pod]:
    """With those of a Deployment's ReplicaSets, and those that are stopping."""
    owners = (workload, *snapshot.replica_sets_of(workload.uid))
    return [pod for owner in owners for pod in snapshot.pods_owned_by(owner.uid)]


def newest_sibling(snapshot: Snapshot, workload: Workload) -> Pod | None:
    owners = [workload, *(each for each in snapshot.replica_sets_of(workload.uid) if _is_current(each, workload))]
    pods = (pod for owner in owners for pod in snapshot.pods_owned_by(owner.uid) if not pod.shape.terminating)
    return max(pods, key=lambda pod: (pod.created_at, pod.key), default=None)


def more_replicas(situation: Situation, workload: Workload, count: int, quotas: Quotas) -> Counter[Shape]:
    """The shapes of its next replicas, less those that will not come or that no node should be bought for."""
    snapshot = situation.snapshot
    sibling = newest_sibling(snapshot, workload)
    if sibling is None and not workload.predictable:
        return Counter()
    shape = _anonymous(sibling.shape, workload) if sibling else workload.template
    owner = sibling.owner if sibling else Owner(workload.kind, workload.key.partition("/")[2], workload.uid)
    shape = as_admitted(snapshot.all(Outlook), shape, owner, (sibling or workload).sizing)
    handling = sibling.handling if sibling else workload.handling
    if workload.handling.gated or not situation.buys_for(shape, handling) or situation.delay_seconds(handling):
        return Counter()
    own_claims = [key for key in sibling.shape.claims if key not in shape.claims] if sibling else []
    if not all(_follows_its_pod(snapshot, key) for key in own_claims):
        return Counter()
    # Where admission changed the requests, it may have changed the limits too.
    limits = workload.limits if shape.requests == workload.template.requests else {}
    count = quotas.take(shape, limits, min(count, MOST_EXPECTED), new_claims=bool(own_claims))
    if isinstance(workload, StatefulSet) and workload.claim_names:
        return Counter(_with_kept_claims(snapshot, workload, shape, count))
    return +Counter({shape: count})


def _shortfalls(snapshot: Snapshot) -> Iterator[tuple[Workload, int]]:
    """A stopping pod counts as present: either its room is about to be free, or its replacement is already real."""
    for kind in WORKLOADS.values():
        for workload in snapshot.all(kind).values():
            missing = workload.wanted - len(snapshot.pods_owned_by(workload.uid))
            if missing > 0 and kind is Deployment:
                for each in snapshot.replica_sets_of(workload.uid):
                    missing -= workload.wanted if each.held else max(each.wanted, len(snapshot.pods_owned_by(each.uid)))
            if missing > 0 and not workload.held:
                yield workload, missing


def _is_current(replica_set: ReplicaSet, deployment: Workload) -> bool:
    labels = {key: value for key, value in replica_set.template.labels.items() if key != REVISION_LABEL}
    unlabelled = replace(replica_set.template, labels=FrozenMap(labels), spreads=(), affinity=(), anti_affinity=())
    return unlabelled == replace(deployment.template, spreads=(), affinity=(), anti_affinity=())


def _anonymous(shape: Shape, workload: Workload) -> Shape:
    """Without what is one pod's own."""
    labels = FrozenMap({key: value for key, value in shape.labels.items() if key not in PER_POD_LABELS})
    claims = tuple(key for key in shape.claims if key in workload.template.claims)
    return shape if (labels, claims) == (shape.labels, shape.claims) else replace(shape, labels=labels, claims=claims)


def _follows_its_pod(snapshot: Snapshot, claim_key: str) -> bool:
    """Whether a new claim like this one will be provisioned wherever its pod goes."""
    claim = snapshot.all(Claim).get(claim_key)
    storage = snapshot.all(StorageClass).get(claim.storage_class) if claim else None
    return storage is not None and storage.waits_for_consumer and bool(storage.driver) and storage.node_terms == ((),)


def _with_kept_claims(snapshot: Snapshot, workload: StatefulSet, shape: Shape, count: int) -> Iterator[Shape]:
    """A StatefulSet's claims outlive its pods, and pin those that come back."""
    name = workload.key.partition("/")[2]
    present = {pod.name for pod in snapshot.pods_owned_by(workload.uid)}
    ordinals = range(workload.first_ordinal, workload.first_ordinal + len(present) + count)
    for pod_name in [each for ordinal in ordinals if (each := f"{name}-{ordinal}") not in present][:count]:
        keys = (f"{shape.namespace}/{claim}-{pod_name}" for claim in workload.claim_names)
        kept = tuple(key for key in keys if key in snapshot.all(Claim))
        yield replace(shape, claims=shape.claims + kept) if kept else shape
