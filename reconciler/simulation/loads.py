"""A scenario's `loads`, checked against the workloads and the autoscalers that it applies."""

from collections.abc import Sequence

from reconciler.model.config import as_mapping, suggest
from reconciler.model.horizontal import SCALABLE_KINDS, HorizontalAutoscaler
from reconciler.simulation.autoscalers import requested
from reconciler.simulation.curves import read_curve
from reconciler.simulation.documents import Entry
from reconciler.simulation.names import find
from reconciler.simulation.resources import Resource
from reconciler.simulation.usage import Curve, Loads
from reconciler.simulation.workloads import Workload


def read_loads(entry: Entry, resources: Sequence[Resource]) -> Loads:
    workloads = {one.key: one.value for one in resources if isinstance(one.value, Workload)}
    loads: dict[str, dict[str, Curve]] = {}
    with entry.blamed():
        names = as_mapping(entry.value or {})
    for name in names:
        with entry[name].blamed():
            curves = loads.setdefault(find(name, workloads), {})
            metrics = as_mapping(names[name])
        curves |= {metric: read_curve(entry[name][metric], metric) for metric in metrics}
    for autoscaler in (one.value for one in resources if isinstance(one.value, HorizontalAutoscaler)):
        if problem := _why_idle(autoscaler, workloads, loads):
            raise entry.error(f"the HorizontalPodAutoscaler {autoscaler.key} {problem}")
    return loads


def _why_idle(autoscaler: HorizontalAutoscaler, workloads: dict[str, Workload], loads: Loads) -> str:
    """An autoscaler with no load at all holds its replicas within its bounds, as one with no metrics does."""
    given = loads.get(autoscaler.workload)
    workload = workloads.get(autoscaler.workload)
    if workload is None or workload.kind not in SCALABLE_KINDS:
        scalable = [key for key, one in workloads.items() if one.kind in SCALABLE_KINDS]
        fix = suggest(autoscaler.workload, scalable) if scalable else "add its manifest"
        return f"scales {autoscaler.workload}, which the scenario cannot scale; {fix}" if loads else ""
    for metric in autoscaler.metrics if given else ():
        if given and metric.name not in given:
            return f"follows {metric.name}; add that to the loads of {workload.template.name}"
        if metric.container and metric.container not in (one.name for one in workload.template.sizing.containers):
            return f"follows the container {metric.container}, which {workload.template.name} does not have"
        if metric.target_type == "Utilization" and requested(metric, workload.template) is None:
            return f"has a target of utilization, so every container must request {metric.name}; add the request"
    return ""
