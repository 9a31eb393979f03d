"""The replicas that one metric asks for. The arithmetic is the controller's, down to where it rounds."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from reconciler.model.horizontal import Behavior, Metric
from reconciler.model.names import CPU

CPU_WARM_UP_SECONDS = 300
FIRST_READINESS_SECONDS = 30


class Measured(Struct, frozen=True, kw_only=True):
    """One pod, as one metric sees it."""

    value: int | None = None
    request: int | None = None  # `None` if any container that counts has none.
    window_began_at: float = math.inf  # Of the sample.
    phase: Literal["Pending", "Running", "Succeeded", "Failed"] = "Running"
    terminating: bool = False
    ready: bool = True
    started_at: float = 0.0
    ready_changed_at: float = 0.0


class Observation(Struct, frozen=True):
    pods: Sequence[Measured]
    total: int | None = None  # Of an Object or External metric.


class Scale(NamedTuple):
    wanted: int
    existing: int


class Proposal(NamedTuple):
    replicas: int
    reading: int  # For the status.


def propose(metric: Metric, seen: Observation, scale: Scale, behavior: Behavior | None, now: float) -> Proposal | None:
    """`None` if the metric fails."""
    if metric.per_pod:
        return _from_pods(metric, seen.pods, scale.wanted, behavior, now)
    if seen.total is None:
        return None
    if metric.target_type == "AverageValue":
        holds = scale.existing and tolerates(behavior, seen.total / (metric.target * scale.existing))
        replicas = scale.existing if holds else math.ceil(seen.total / metric.target)
        return Proposal(replicas, math.ceil(seen.total / max(scale.existing, 1)))
    ratio = seen.total / metric.target
    if not scale.wanted:
        return Proposal(math.ceil(ratio), seen.total)
    if tolerates(behavior, ratio):
        return Proposal(scale.wanted, seen.total)
    ready = sum(pod.phase == "Running" and pod.ready for pod in seen.pods)
    return Proposal(math.ceil(ratio * ready), seen.total) if seen.pods else None


def tolerates(behavior: Behavior | None, ratio: float) -> bool:
    behavior = behavior or Behavior()
    return 1 - behavior.down.tolerance <= ratio <= 1 + behavior.up.tolerance


def _from_pods(
    metric: Metric, pods: Sequence[Measured], replicas: int, behavior: Behavior | None, now: float
) -> Proposal | None:
    if metric.target_type == "Utilization" and any(pod.request is None for pod in pods):
        return None
    sorted_pods = _by_standing(metric, pods, now)
    counted = [(pod.value or 0, pod) for pod in sorted_pods["sampled"]]
    reading = _average(metric, counted)
    if reading is None:
        return None
    ratio = reading / metric.target
    # What is not known is assumed to argue against the change.
    if ratio > 1:
        counted += [(0, pod) for pod in (*sorted_pods["missing"], *sorted_pods["unready"])]
    elif ratio < 1:
        counted += [(_fully_used(metric, pod), pod) for pod in sorted_pods["missing"]]
    cautious = (_average(metric, counted) or 0) / metric.target
    proposed = math.ceil(cautious * len(counted))
    assumed = len(counted) > len(sorted_pods["sampled"])
    backwards = (cautious - 1) * (ratio - 1) < 0 or (cautious - 1) * (proposed - replicas) < 0
    return Proposal(replicas if tolerates(behavior, cautious) or (assumed and backwards) else proposed, reading)


def _by_standing(metric: Metric, pods: Sequence[Measured], now: float) -> Mapping[str, list[Measured]]:
    groups: dict[str, list[Measured]] = {"sampled": [], "missing": [], "unready": []}
    for pod in pods:
        if pod.terminating or pod.phase == "Failed":
            continue
        if pod.phase != "Pending" and pod.value is None:
            groups["missing"].append(pod)
        elif pod.phase == "Pending" or (metric.is_resource and metric.name == CPU and _is_warming_up(pod, now)):
            groups["unready"].append(pod)
        else:
            groups["sampled"].append(pod)
    return groups


def _is_warming_up(pod: Measured, now: float) -> bool:
    if now < pod.started_at + CPU_WARM_UP_SECONDS:
        return not pod.ready or pod.window_began_at < pod.ready_changed_at
    return not pod.ready and pod.ready_changed_at < pod.started_at + FIRST_READINESS_SECONDS


def _average(metric: Metric, counted: Sequence[tuple[int, Measured]]) -> int | None:
    total = sum(value for value, _ in counted)
    if metric.target_type != "Utilization":
        return total // len(counted) if counted else None
    requested = sum(pod.request or 0 for _, pod in counted)
    return 100 * total // requested if requested else None


def _fully_used(metric: Metric, pod: Measured) -> int:
    if metric.target_type != "Utilization":
        return metric.target
    return (pod.request or 0) * max(100, metric.target) // 100
