"""Carries what is tied to a zone of one region over to the zones of another."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, cycle

from msgspec.structs import replace

from reconciler.model.objects import StorageClass, Volume
from reconciler.model.selectors import Selector
from reconciler.simulation.resources import Resource
from reconciler.simulation.workloads import Workload

REGION = r"[a-z]+(-[a-z]+)+-\d+"
_ZONE = re.compile(rf"{REGION}([a-z]|-[a-z]+-\d+[a-z])")


def region_of(zone: str) -> str:
    match = re.match(REGION, zone)
    return match[0] if match else ""


def is_zone(name: str) -> bool:
    return bool(_ZONE.fullmatch(name))


def zones_named(resources: Iterable[Resource]) -> set[str]:
    terms = {term for resource in resources for term in _terms(resource.value)}
    return {name for term in terms for one in term if one.key.endswith("/zone") for name in one.values if is_zone(name)}


def map_zones(saved: Collection[str], region: str, zones: Sequence[str]) -> dict[str, str]:
    """A zone of another region keeps its letter if it can. The rest take the zones left over, and then share."""
    foreign = sorted(zone for zone in saved if region_of(zone) != region)
    kept = {zone: region + zone[-1] for zone in foreign if region + zone[-1] in zones}
    others = chain((zone for zone in zones if zone not in kept.values()), cycle(zones))
    return {zone: kept.get(zone) or next(others) for zone in foreign}


def moved(resource: Resource, zones: Mapping[str, str]) -> Resource:
    names = {**zones, **{region_of(old): region_of(new) for old, new in zones.items()}}

    def move(*terms: Selector) -> tuple[Selector, ...]:
        return tuple(
            tuple(
                replace(one, values=tuple(names.get(name, name) for name in one.values))
                if one.key.endswith(("/zone", "/region"))
                else one
                for one in term
            )
            for term in terms
        )

    match value := resource.value:
        case Workload(template=pod):
            shape = replace(pod.shape, node_terms=move(*pod.shape.node_terms))
            value = replace(value, template=replace(pod, shape=shape))
        case Volume():
            value = replace(value, node_terms=move(*value.node_terms), zone_labels=move(value.zone_labels)[0])
        case StorageClass():
            value = replace(value, node_terms=move(*value.node_terms))
    return replace(resource, value=value)


def _terms(value: object) -> Iterator[Selector]:
    match value:
        case Workload():
            yield from value.template.shape.node_terms
        case Volume():
            yield from (*value.node_terms, value.zone_labels)
        case StorageClass():
            yield from value.node_terms
