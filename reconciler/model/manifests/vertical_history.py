"""The metrics API's samples, and upstream's checkpoints."""

from array import array
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, field

from reconciler.model.manifests.kinds import Kind
from reconciler.model.manifests.vertical import quick_amount, timestamp
from reconciler.model.manifests.wire import Identity, Warn, Wire, epoch_seconds
from reconciler.model.names import CPU, MEMORY
from reconciler.model.vertical import API_VERSION, Checkpoint, ContainerUsage, SavedHistogram, Usage

CHECKPOINT_VERSION = "v3"

Unsigned = Annotated[int, Meta(ge=0, lt=2**32)]


class Used(Wire, frozen=True):
    cpu: str | None = None
    memory: str | None = None


class ContainerMetrics(Wire, frozen=True):
    name: str
    usage: Used = Used()


class PodMetrics(Wire, frozen=True):
    metadata: Identity
    timestamp: datetime
    containers: tuple[ContainerMetrics, ...] | None = None


def read_usage(wire: PodMetrics, _: Warn) -> Usage:
    containers = [
        ContainerUsage(one.name, quick_amount(CPU, one.usage.cpu), quick_amount(MEMORY, one.usage.memory))
        for one in wire.containers or ()
        if one.usage.cpu and one.usage.memory
    ]
    return Usage(wire.metadata.key, wire.timestamp.timestamp(), tuple(containers))


class HistogramWire(Wire, frozen=True):
    reference_timestamp: datetime | None = None
    total_weight: float = 0.0
    bucket_weights: dict[Unsigned, Unsigned] | None = None


class CheckpointSpec(Wire, frozen=True):
    vpa: str = field(name="vpaObjectName")
    container: str = field(name="containerName")


class CheckpointStatus(Wire, frozen=True):
    version: str = ""
    last_update_time: datetime | None = None
    first_sample_start: datetime | None = None
    last_sample_start: datetime | None = None
    total_samples_count: int = 0
    cpu_histogram: HistogramWire = HistogramWire()
    memory_histogram: HistogramWire = HistogramWire()


class CheckpointObject(Wire, frozen=True):
    metadata: Identity
    spec: CheckpointSpec
    status: CheckpointStatus = CheckpointStatus()


def read_checkpoint(wire: CheckpointObject, _: Warn) -> Checkpoint:
    status = wire.status
    if status.version != CHECKPOINT_VERSION:
        raise ValueError(f"its version is {status.version!r}, not {CHECKPOINT_VERSION!r}")
    return Checkpoint(
        key=wire.metadata.key,
        vpa=f"{wire.metadata.namespace}/{wire.spec.vpa}",
        container=wire.spec.container,
        saved_at=epoch_seconds(status.last_update_time),
        first_sample_at=epoch_seconds(status.first_sample_start),
        last_sample_at=epoch_seconds(status.last_sample_start),
        samples=max(status.total_samples_count, 0),
        cpu=_saved(status.cpu_histogram),
        memory=_saved(status.memory_histogram),
    )


def _saved(wire: HistogramWire) -> SavedHistogram:
    weights = wire.bucket_weights or {}
    return SavedHistogram(  # Arrays, since every checkpoint of the cluster is in memory at once.
        reference=epoch_seconds(wire.reference_timestamp),
        total_weight=wire.total_weight,
        buckets=array("I", weights),
        weights=array("I", weights.values()),
    )


def checkpoint_manifest(checkpoint: Checkpoint) -> dict[str, Any]:
    namespace, _, name = checkpoint.key.partition("/")
    return {
        "apiVersion": API_VERSION,
        "kind": CHECKPOINTS.name,
        "metadata": {"namespace": namespace, "name": name},
        "spec": {"vpaObjectName": checkpoint.vpa.partition("/")[2], "containerName": checkpoint.container},
        "status": {
            "version": CHECKPOINT_VERSION,
            "lastUpdateTime": timestamp(checkpoint.saved_at),
            "firstSampleStart": timestamp(checkpoint.first_sample_at),
            "lastSampleStart": timestamp(checkpoint.last_sample_at),
            "totalSamplesCount": checkpoint.samples,
            "cpuHistogram": _histogram_manifest(checkpoint.cpu),
            "memoryHistogram": _histogram_manifest(checkpoint.memory),
        },
    }


def _histogram_manifest(saved: SavedHistogram) -> dict[str, Any]:
    weights = dict(zip(map(str, saved.buckets), saved.weights, strict=True))
    return {
        "referenceTimestamp": timestamp(saved.reference),
        "totalWeight": saved.total_weight,
        "bucketWeights": weights,
    }


# fmt: off
USAGE = Kind("PodMetrics", "metrics.k8s.io/v1beta1", "pods", Usage, PodMetrics, read_usage, namespaced=True)
CHECKPOINTS = Kind("VerticalPodAutoscalerCheckpoint", API_VERSION, "verticalpodautoscalercheckpoints", Checkpoint,
                   CheckpointObject, read_checkpoint, namespaced=True)
# fmt: on
