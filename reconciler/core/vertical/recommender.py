"""From history to each VPA's status: upstream's estimates, within its policy, its pools and its HPA."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from reconciler.core.vertical.ceilings import Ceilings
from reconciler.core.vertical.history import History
from reconciler.core.vertical.wards import Ward
from reconciler.model.horizontal import HorizontalAutoscaler
from reconciler.model.names import CPU, MEMORY
from reconciler.model.pods import Pod
from reconciler.model.quantities import MIB, format_amount
from reconciler.model.vertical import Condition, Mode, Range, Status, Topic, Vpa
from reconciler.model.vertical_sizing import SCALED, Sizing

POD_FLOORS = {CPU: 25, MEMORY: 250 * MIB}
CONFIDENT_DAYS = 0.5
BOUND_DRIFT = 0.02  # The bounds close in with every sample. Less than this is not worth a write.

Recommendation = dict[str, dict[str, Range]]

_NO_RANGE = Range()
_NO_PODS = Condition(Topic.NO_PODS, "NoPodsMatched", "Its target has no pods")
_YOUNG = Condition(Topic.LOW_CONFIDENCE, "ShortHistory", "It has less than 12 hours of history")
_POD_LEVEL = Condition(Topic.UNSUPPORTED, "PodLevelResources", "Pods with resources of their own are not resized")


class Recommender:
    """For one pass."""

    def __init__(self, history: History, ceilings: Ceilings, hpas: Iterable[HorizontalAutoscaler], now: float) -> None:
        self._records, self._estimates = history.records, history.estimates()
        self._ceilings, self._now = ceilings, now
        self._hpas: dict[str, list[HorizontalAutoscaler]] = defaultdict(list)
        for hpa in hpas:
            self._hpas[hpa.workload].append(hpa)

    def status(self, vpa: Vpa, ward: Ward | None, of_updates: Iterable[Condition] = ()) -> Status:
        """Equal to the VPA's own unless something has changed."""
        if vpa.problem:
            return self._dated(vpa, {}, [Condition(Topic.UNSUPPORTED, "InvalidSpec", vpa.problem)])
        if ward is None:  # Its next pod should start at the size that its last one needed.
            kept = (one for one in vpa.status.conditions if one.type in (Topic.CAPPED, Topic.LEFT_TO_HPA))
            return self._dated(vpa, vpa.status.recommendation, [_NO_PODS, *kept])
        pod = max(ward.pods, key=lambda pod: pod.created_at)
        recommendation = self._recommend(vpa, pod.sizing)
        conditions = [
            *self._leave_to_hpas(vpa, ward, recommendation),
            *self._cap(pod, recommendation),
            *self._remarks(vpa, ward, pod.sizing),
            *of_updates,
        ]
        return self._dated(vpa, recommendation, conditions)

    def _recommend(self, vpa: Vpa, sizing: Sizing) -> Recommendation:
        recommendation: Recommendation = {}
        records = self._records[vpa.key]
        floors = {resource: floor // len(sizing.containers) for resource, floor in POD_FLOORS.items()}
        for container in sizing.containers:
            name, policy, ranges = container.name, vpa.policy(container.name), {}
            row, before = records[name].row, vpa.status.recommendation.get(name, {})
            for resource in policy.resources:
                lower, target, upper = self._estimates[resource][row].tolist()
                if not target:
                    continue
                floor, old = floors[resource], before.get(resource, _NO_RANGE)
                lower = old.lower if abs(lower - old.lower) <= BOUND_DRIFT * lower and old.lower <= target else lower
                upper = old.upper if abs(upper - old.upper) <= BOUND_DRIFT * upper and old.upper >= target else upper
                allowed, least = Range(lower, target, upper, target), policy.min_allowed.get(resource, 0)
                if lower < floor or lower < least:
                    least = max(floor, least)
                    allowed = Range(least, max(target, least), max(upper, least), max(target, floor))
                if most := policy.max_allowed.get(resource):
                    allowed = _at_most(allowed, most, most)
                ranges[resource] = old if allowed == old else allowed  # Most are unchanged, and need no second copy.
            if ranges:
                recommendation[name] = ranges
        return recommendation

    def _leave_to_hpas(self, vpa: Vpa, ward: Ward, recommendation: Recommendation) -> Iterator[Condition]:
        """Requests are the denominator of utilisation, so each would chase the other."""
        left = set()
        for hpa in (hpa for key in ward.controllers for hpa in self._hpas.get(key, ()) if vpa.mode is not Mode.OFF):
            for metric in hpa.metrics:
                for name, ranges in recommendation.items():
                    measured = metric.is_resource and metric.container in ("", name) and metric.name in ranges
                    if measured and metric.target_type == "Utilization":
                        ranges[metric.name] = Range(uncapped=ranges[metric.name].uncapped)
                        left.add(f"{metric.name} is left alone, since HPA {hpa.key} scales on its utilisation")
        if left:
            yield Condition(Topic.LEFT_TO_HPA, "SameResource", "; ".join(sorted(left)))

    def _cap(self, pod: Pod, recommendation: Recommendation) -> Iterator[Condition]:
        """Both resources must fit the same node. Memory is served first, since a pod that is short of it dies."""
        rooms = self._ceilings.rooms(pod) if recommendation else ()
        if not rooms:
            return
        fixed, targets = _split(pod.sizing, recommendation)
        memory, cpu = fixed[MEMORY] + targets[MEMORY], fixed[CPU] + targets[CPU]
        room = next((room for room in rooms if room.memory >= memory and room.cpu >= cpu), None)
        room = room or max(rooms, key=lambda room: (min(room.memory, memory), room.cpu))
        short = []
        for resource in SCALED:
            free, wanted = getattr(room, resource) - fixed[resource], targets[resource]
            # Only what no eligible node could hold is out of bounds on that account.
            spare = max([getattr(each, resource) for each in rooms]) - fixed[resource] - wanted
            for ranges in recommendation.values():
                if not (one := ranges.get(resource, _NO_RANGE)).target:
                    continue
                if free < len(recommendation):  # The rest of the pod leaves nothing, and no size would help.
                    ranges[resource] = Range(uncapped=one.uncapped)
                elif wanted > free:
                    share = max(one.target * free // wanted, 1)
                    ranges[resource] = _at_most(one, share, share)
                elif one.upper > one.target + spare:
                    ranges[resource] = _at_most(one, one.target, one.target + spare)
            if wanted > max(free, 0):
                short.append(f"{format_amount(resource, getattr(room, resource))} of {resource}")
        if short:
            message = f"A node of {room.where} has {' and '.join(short)} for the whole pod, after DaemonSets"
            yield Condition(Topic.CAPPED, "NoLargerNode", message)

    def _remarks(self, vpa: Vpa, ward: Ward, sizing: Sizing) -> Iterator[Condition]:
        records = self._records[vpa.key]
        if any(records[one.name].days < CONFIDENT_DAYS for one in sizing.containers):
            yield _YOUNG
        if sizing.pod_level:
            yield _POD_LEVEL
        if ward.winner and vpa.mode is not Mode.OFF:
            yield Condition(Topic.SUPERSEDED, "OlderVpaWins", f"{ward.winner.key} governs the same pods")

    def _dated(self, vpa: Vpa, recommendation: Mapping[str, Mapping[str, Range]], said: list[Condition]) -> Status:
        since = {(one.type, one.holds): one.since for one in vpa.status.conditions}
        conditions = (Condition(Topic.PROVIDED, holds=bool(recommendation)), *said)
        dated = (replace(one, since=since.get((one.type, one.holds)) or int(self._now)) for one in conditions)
        return Status(recommendation, tuple(dated))


def _split(sizing: Sizing, recommendation: Recommendation) -> tuple[dict[str, int], dict[str, int]]:
    """By resource, the requests that will stay as they are, and the sum of the targets."""
    fixed, targets = {resource: sizing.beside.get(resource, 0) for resource in SCALED}, dict.fromkeys(SCALED, 0)
    for container in sizing.containers:
        ranges = recommendation.get(container.name, {})
        for resource in SCALED:
            if target := ranges.get(resource, _NO_RANGE).target:
                targets[resource] += target
            else:
                fixed[resource] += container.requests.get(resource, 0)
    return fixed, targets


def _at_most(one: Range, target: int, upper: int) -> Range:
    return Range(min(one.lower, target), min(one.target, target), min(one.upper, upper), one.uncapped)
