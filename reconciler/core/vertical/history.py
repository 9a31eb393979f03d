"""What each VPA's containers have used, and the estimates that follow from it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec import Struct

from reconciler.core.arrays import Ints
from reconciler.core.vertical.histograms import Histograms, Samples
from reconciler.model.names import CPU, MEMORY
from reconciler.model.pods import Pod
from reconciler.model.quantities import MIB
from reconciler.model.vertical import Checkpoint, Usage
from reconciler.model.vertical_sizing import Sizing

DAY_SECONDS = 86_400
CPU_WEIGHT = 0.1
PERCENTILES = (0.5, 0.9, 0.95)  # The lower bound, the target and the upper bound.
MARGIN = 1.15
UNBOUNDED = 10**14

OOM_RATIO, OOM_LEAST_RISE_BYTES = 1.2, 100 * MIB
OOM_FRESH_SECONDS = 600  # A pod shows its last kill for ever, and must not be raised for it after every restart.
BLIND_RISE = 4  # With no metrics at all, further kills raise memory to at most this many times the first rise.
CLOCK_SKEW_SECONDS = 300

SAVE_EVERY_SECONDS = 600
ORPHAN_SECONDS = 600  # A VPA that is deleted and made again within this time keeps its history.
RETIRED_SECONDS = 8 * DAY_SECONDS


@dataclass(slots=True)
class Record:
    """Of all the containers of one name under one VPA."""

    row: int
    first_sample_at: float = 0.0
    last_sample_at: float = 0.0
    samples: int = 0
    changed_at: float = 0.0
    saved_at: float = 0.0
    restored_at: float = 0.0  # Kills before this are in the histogram already.
    first_oom_peak: int = 0

    @property
    def days(self) -> float:
        """Upstream's confidence."""
        return max(min((self.last_sample_at - self.first_sample_at) / DAY_SECONDS, self.samples / 1440), 0)


class _Track(Struct, gc=False):
    """Of one container."""

    sampled_at: float = 0.0
    killed_at: float = 0.0
    day_ends_at: float = 0.0
    usage_peak: int = 0
    peak: int = 0  # As it stands in the histogram, which counts kills too.


class History:
    def __init__(self, now: float) -> None:
        self.records: dict[str, dict[str, Record]] = {}  # By VPA, then container.
        self._cpu, self._memory = Histograms(10, now), Histograms(10**7, now)
        self._tracks: dict[str, dict[str, dict[str, _Track]]] = {}  # By VPA, pod uid and container.
        self._rows = 0
        self._spare_rows: list[int] = []
        self._orphaned_at: dict[str, float] = {}

    # Learning

    def observe(self, pods_by_vpa: Mapping[str, Sequence[Pod]], usage: Mapping[str, Usage], now: float) -> None:
        cpu: Samples = []
        memory: Samples = []
        known, self._tracks = self._tracks, {}
        for vpa, pods in pods_by_vpa.items():
            records = self.records.setdefault(vpa, {})
            earlier, tracked = known.pop(vpa, {}), self._tracks.setdefault(vpa, {})
            for pod in pods:
                containers = pod.sizing.containers
                tracks = tracked[pod.uid] = earlier.get(pod.uid) or {one.name: _Track() for one in containers}
                if not records.keys() >= tracks.keys():
                    for name in [name for name in tracks if name not in records]:
                        self._add_record(vpa, name)
                used = usage.get(pod.key)
                # A StatefulSet's pod has the name, and for a moment the metrics, of the one that it replaced.
                if used and pod.created_at <= used.at and now - DAY_SECONDS < used.at < now + CLOCK_SKEW_SECONDS:
                    _note_usage(records, tracks, used, now, cpu, memory)
                if pod.sizing.oom_kills:
                    _note_kills(records, tracks, pod.sizing, now, memory)
        for histograms, samples in ((self._cpu, cpu), (self._memory, memory)):
            histograms.advance(now)
            histograms.add(samples)

    def estimates(self) -> dict[str, Ints]:
        """By resource, each row's lower bound, target and upper bound. The target is zero where nothing is known."""
        found = {CPU: self._cpu.percentiles(PERCENTILES), MEMORY: self._memory.percentiles(PERCENTILES)}
        days = np.full(len(found[CPU]), 1e-30)
        for records in self.records.values():
            for record in records.values():
                days[record.row] += record.days
        doubt = np.column_stack([(1 + 0.001 / days) ** -2, np.ones(len(days)), 1 + 1 / days])
        return {
            resource: np.minimum(np.floor(np.floor(values) * MARGIN) * doubt, UNBOUNDED).astype(np.int64)
            for resource, values in found.items()
        }

    # Checkpoints

    def restore(self, checkpoint: Checkpoint) -> None:
        """ValueError if it makes no sense, and then none of it is used."""
        if checkpoint.container in self.records.get(checkpoint.vpa, ()):
            raise ValueError("another checkpoint is for the same container")
        record = self._add_record(checkpoint.vpa, checkpoint.container)
        try:
            self._cpu.load(record.row, checkpoint.cpu)
            self._memory.load(record.row, checkpoint.memory)
        except ValueError:
            self._drop(checkpoint.vpa, checkpoint.container)
            raise
        record.first_sample_at, record.last_sample_at = checkpoint.first_sample_at, checkpoint.last_sample_at
        record.samples = checkpoint.samples
        record.changed_at = record.saved_at = record.restored_at = checkpoint.saved_at

    def unsaved(self, now: float) -> Iterator[tuple[Record, Checkpoint]]:
        """Those that are due, longest unsaved first. Whoever saves one sets its record's `saved_at`."""
        due = [
            (record.saved_at, vpa, container)
            for vpa, records in self.records.items()
            for container, record in records.items()
            if record.changed_at > record.saved_at and now >= record.saved_at + SAVE_EVERY_SECONDS
        ]
        for _, vpa, container in sorted(due):
            record = self.records[vpa][container]
            checkpoint = Checkpoint(
                key=_checkpoint_key(vpa, container),
                vpa=vpa,
                container=container,
                saved_at=now,
                first_sample_at=record.first_sample_at,
                last_sample_at=record.last_sample_at,
                samples=record.samples,
                cpu=self._cpu.save(record.row),
                memory=self._memory.save(record.row),
            )
            yield record, checkpoint

    def forget(self, vpas: Mapping[str, object], now: float) -> list[str]:
        """Drop what belongs to deleted VPAs, or to containers that pods no longer have. Return the checkpoints."""
        self._orphaned_at = {vpa: self._orphaned_at.get(vpa, now) for vpa in self.records if vpa not in vpas}
        dropped = []
        for vpa, records in list(self.records.items()):
            orphaned = now >= self._orphaned_at.get(vpa, now) + ORPHAN_SECONDS
            latest = max([record.changed_at for record in records.values()], default=0)
            for container, record in list(records.items()):
                if orphaned or 0 < record.changed_at < latest - RETIRED_SECONDS:
                    self._drop(vpa, container)
                    dropped.append(_checkpoint_key(vpa, container))
            if orphaned:
                del self.records[vpa]
        return dropped

    def _add_record(self, vpa: str, container: str) -> Record:
        if not self._spare_rows:
            self._spare_rows.append(self._rows)
            self._rows += 1
            self._cpu.reserve(self._rows)
            self._memory.reserve(self._rows)
        record = self.records.setdefault(vpa, {})[container] = Record(self._spare_rows.pop())
        return record

    def _drop(self, vpa: str, container: str) -> None:
        row = self.records[vpa].pop(container).row
        for tracks in self._tracks.get(vpa, {}).values():
            if container in tracks:
                tracks[container] = _Track()
        self._cpu.clear(row)
        self._memory.clear(row)
        self._spare_rows.append(row)


def _checkpoint_key(vpa: str, container: str) -> str:
    return f"{vpa}-{container}"


def _note_usage(
    records: Mapping[str, Record], tracks: Mapping[str, _Track], used: Usage, now: float, cpu: Samples, peaks: Samples
) -> None:
    at = used.at
    for one in used.containers:
        track = tracks.get(one.name)
        if track is None or at <= track.sampled_at:
            continue
        record, track.sampled_at = records[one.name], at
        if at > record.last_sample_at:
            record.first_sample_at, record.last_sample_at = record.first_sample_at or at, at
        record.samples, record.changed_at = record.samples + 1, now
        cpu += record.row, one.millicores, CPU_WEIGHT, at
        if one.memory_bytes > track.usage_peak or at >= track.day_ends_at:
            _note_peak(record, track, one.memory_bytes or 1, at, peaks)
            track.usage_peak = one.memory_bytes


def _note_kills(
    records: Mapping[str, Record], tracks: Mapping[str, _Track], sizing: Sizing, now: float, peaks: Samples
) -> None:
    killed_at = {kill.container: kill.at for kill in sizing.oom_kills}
    for container in sizing.containers:
        record, track, at = records[container.name], tracks[container.name], killed_at.get(container.name, 0)
        if at <= max(track.killed_at, record.restored_at, now - OOM_FRESH_SECONDS):
            continue
        used = max(container.requests.get(MEMORY, 0), track.usage_peak)
        needed = max(int(used * OOM_RATIO), used + OOM_LEAST_RISE_BYTES)
        if not record.samples:
            record.first_oom_peak = record.first_oom_peak or needed
            needed = min(needed, BLIND_RISE * record.first_oom_peak)
        _note_peak(record, track, needed, min(at, now), peaks)
        track.killed_at, record.changed_at = at, now


def _note_peak(record: Record, track: _Track, memory_bytes: int, at: float, peaks: Samples) -> None:
    """Each container counts once a day, at its highest."""
    if at >= track.day_ends_at:
        began_at = track.day_ends_at or at
        track.day_ends_at = began_at + ((at - began_at) // DAY_SECONDS + 1) * DAY_SECONDS
        track.peak = track.usage_peak = 0
    if memory_bytes > track.peak:
        if track.peak:
            peaks += record.row, track.peak, -1, track.day_ends_at
        peaks += record.row, memory_bytes, 1, track.day_ends_at
        track.peak = memory_bytes
