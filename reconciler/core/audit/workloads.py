"""Pods whose requests say little about what they use. Requests are all that nodes are bought for."""

from collections.abc import Iterator

from reconciler.core.state import Snapshot
from reconciler.model.audit import Finding
from reconciler.model.names import CPU, MEMORY
from reconciler.model.pods import Pod
from reconciler.model.quantities import format_amount
from reconciler.model.vertical_sizing import ContainerSize, Sizing
from reconciler.model.workloads import Job, ReplicaSet

FAR_ABOVE = {MEMORY: 4, CPU: 10}  # Running short of CPU only slows a pod down.


def judge_workloads(snapshot: Snapshot, namespace: str = "") -> Iterator[Finding]:
    """One finding for each workload, however many pods it has."""
    pods = (pod for pod in snapshot.all(Pod).values() if namespace in ("", pod.shape.namespace))
    sized = dict.fromkeys((_workload(snapshot, pod), pod.sizing) for pod in pods if not pod.sizing.pod_level)
    yield from dict.fromkeys(finding for subject, sizing in sized for finding in _judge(subject, sizing))


def _judge(subject: str, sizing: Sizing) -> Iterator[Finding]:
    for container in sizing.containers:
        if missing := [resource for resource in (CPU, MEMORY) if not container.requests.get(resource)]:
            yield Finding(
                check="no-requests",
                severity="warning",
                subject=subject,
                problem=f"container {container.name} requests no {' or '.join(missing)}",
                fix="Set resources.requests, or no node is bought for it and a busy node looks idle. "
                'A VPA with updateMode "Off" and `tidepool recommend` give figures.',
            )
        yield from _far_above(subject, container)


def _far_above(subject: str, container: ContainerSize) -> Iterator[Finding]:
    for resource, ratio in FAR_ABOVE.items():
        request, limit = container.requests.get(resource, 0), container.limits.get(resource, 0)
        if request and limit > request * ratio:
            asked, allowed = (format_amount(resource, amount) for amount in (request, limit))
            yield Finding(
                check="limits-far-above-requests",
                severity="warning" if resource == MEMORY else "advice",
                subject=subject,
                problem=f"container {container.name} requests {asked} of {resource} and may use {allowed}",
                fix="Raise the request to what it uses, or lower the limit: nodes are filled by requests.",
            )


def _workload(snapshot: Snapshot, pod: Pod) -> str:
    owner, namespace = pod.owner, pod.shape.namespace
    if owner is None:
        return f"Pod {pod.key}"
    key = f"{namespace}/{owner.name}"
    made = snapshot.all(Job).get(key) if owner.kind == "Job" else None
    made_too = snapshot.all(ReplicaSet).get(key) if owner.kind == "ReplicaSet" else None
    top = (parent.owner if (parent := made or made_too) else None) or owner
    return f"{top.kind} {namespace}/{top.name}"
