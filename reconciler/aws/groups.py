"""Turns AWS's description of a group into the model's."""

import logging
import zlib
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec
from msgspec import Struct, structs

from reconciler.aws.api import Api
from reconciler.aws.descriptions import Description, Member, Requirements
from reconciler.aws.instance_types import InstanceTypes, least_meeting
from reconciler.aws.managed import ManagedGroups, implied_tags
from reconciler.aws.templates import Template, Templates, version_of
from reconciler.control.ports import Denied, Refused
from reconciler.model.groups import Group, Instance, Market
from reconciler.model.machines import AMI_DISK_GIB, Machine
from reconciler.model.names import CPU, MEMORY
from reconciler.model.prediction import build_group
from reconciler.model.tags import read_tags

log = logging.getLogger(__name__)

_LIVE_STATES = ("Pending", "InService", "ReplacingRootVolume", "RootVolumeReplaced")


class _Facts(Struct, frozen=True, kw_only=True):
    """All that a Group is made from."""

    description: Description
    templates: Sequence[Template]  # Those that could be read.
    machines: Sequence[Machine]  # Those that are known, or else one of no size.
    managed_tags: Mapping[str, str]
    unreadable: str  # Why a launch cannot be predicted.
    blind: bool  # Its templates may not be read, so its type and version are guesses.


class GroupReader:
    def __init__(self, api: Api) -> None:
        self._templates, self._types, self._managed = Templates(api), InstanceTypes(api), ManagedGroups(api)
        self._last: dict[str, tuple[_Facts, Group]] = {}
        self._warned: set[str] = set()

    def read(self, descriptions: Sequence[Description]) -> list[tuple[Group, Sequence[Machine]]]:
        """Each group, with the machines that it may launch."""
        self._templates.prefetch(descriptions)
        self._managed.prefetch(descriptions)
        return [(self._group(facts), facts.machines) for facts in map(self._gather, descriptions)]

    def warn_once(self, message: str, topic: str = "") -> None:
        if (topic or message) not in self._warned:
            self._warned.add(topic or message)
            log.warning("%s", message)

    def _gather(self, description: Description) -> _Facts:
        found = self._templates.of(description)
        templates = [template for template in found if isinstance(template, Template)]
        denial = next((template for template in found if isinstance(template, Denied)), None)
        if denial:
            self.warn_once(f"Groups are predicted from their running instances: {denial}", "templates")
        machines = self._machines(description, templates)
        # A denial alone does no harm while the group's policy or its instances name the types.
        refusals = [template for template in found if not (machines and isinstance(template, Denied))]
        known = [machine for machine in machines if isinstance(machine, Machine)]
        return _Facts(
            description=description,
            templates=templates,
            machines=known or [least_meeting(Requirements(), {})],
            managed_tags=self._managed_tags(description),
            unreadable=next((str(each) for each in (*refusals, *machines) if isinstance(each, Refused)), ""),
            blind=len(templates) < len(found),
        )

    def _machines(self, description: Description, templates: Sequence[Template]) -> list[Machine | Refused]:
        choices = (
            [override.instance_requirements or override.instance_type for override in description.overrides]
            or [template.requirements or template.instance_type for template in templates]
            or sorted({member.instance_type for member in description.instances})
        )
        return [self._machine(description, choice) for choice in dict.fromkeys(choices) if choice]

    def _machine(self, description: Description, choice: Requirements | str) -> Machine | Refused:
        if isinstance(choice, str):
            return self._types.get(choice)
        return least_meeting(choice, read_tags(description.name, description.tag_values).template.allocatable)

    def _managed_tags(self, description: Description) -> Mapping[str, str]:
        tags = self._managed.tags_of(description)
        if not isinstance(tags, Refused):
            return tags
        topic = "managed" if isinstance(tags, Denied) else ""
        self.warn_once(f"A managed node group's labels and taints come from its tags alone: {tags}", topic)
        return {}

    def _group(self, facts: _Facts) -> Group:
        name = facts.description.name
        last_facts, group = self._last.get(name, (None, None))
        if group is None or facts != last_facts:
            group, warnings = _translate(facts)
            for warning in warnings:
                if warning != group.unusable:
                    self.warn_once(f"Group {name}: skipped {warning}")
            if group.unusable:
                self.warn_once(f"Group {name} is left alone: {group.unusable}")
            self._last[name] = (facts, group)
        return group


def _translate(facts: _Facts) -> tuple[Group, tuple[str, ...]]:
    description, market = facts.description, _market(facts)
    tags = description.tag_values
    group, warnings = build_group(
        name=description.name,
        zones=sorted(description.availability_zones) or [""],
        machines=facts.machines,
        tags={**implied_tags(tags, market), **facts.managed_tags, **tags},
        market=market,
        min_size=description.min_size,
        max_size=description.max_size,
        disk_gib=min((template.disk_gib for template in facts.templates), default=AMI_DISK_GIB),
        volumes=max((template.volumes for template in facts.templates), default=1),
    )
    versions = {template.version for template in facts.templates}
    types = {machine.name for machine in facts.machines}
    sure = not (facts.blind or facts.unreadable)
    group = structs.replace(
        group,
        desired=description.desired_capacity,
        instances=tuple(
            Instance(
                id=member.instance_id,
                instance_type=member.instance_type,
                state=_state(member.lifecycle_state),
                protected=member.protected_from_scale_in,
                outdated=sure and _is_outdated(member, versions, types),
                held=member.lifecycle_state == "Terminating:Wait",
            )
            for member in description.instances
        ),
        template_version=_fingerprint(facts, group),
        launches_synchronously=_launches_synchronously(description),
        unusable=facts.unreadable or group.unusable or _obstacle(description, group),
    )
    return group, warnings


def _market(facts: _Facts) -> Market:
    if policy := facts.description.mixed_instances_policy:
        return "on-demand" if policy.instances_distribution.on_demand_percentage_above_base_capacity else "spot"
    return "spot" if any(template.spot for template in facts.templates) else "on-demand"


def _state(lifecycle_state: str) -> Literal["live", "leaving", "aside"]:
    if lifecycle_state.startswith(_LIVE_STATES):
        return "live"
    return "leaving" if lifecycle_state.startswith("Terminat") else "aside"


def _is_outdated(member: Member, versions: set[str], types: set[str]) -> bool:
    version = version_of(member)
    any_type_will_do = "" in types  # They are chosen by attributes.
    return not ((version is None or version in versions) and (any_type_will_do or member.instance_type in types))


def _fingerprint(facts: _Facts, group: Group) -> str:
    inputs = (facts.templates, facts.description.sources, facts.description.overrides, group.template)
    return f"{zlib.crc32(msgspec.json.encode(inputs, order='deterministic')):08x}"


def _launches_synchronously(description: Description) -> bool:
    """LaunchInstances wants one zone and one market. Whatever else it might refuse takes the older call too."""
    if policy := description.mixed_instances_policy:
        split = policy.instances_distribution
        percent = split.on_demand_percentage_above_base_capacity
        if percent != 100 and (percent or split.on_demand_base_capacity):
            return False
    return len(description.availability_zones) == 1 and not (
        description.launch_configuration_name or description.warm_pool_configuration
    )


def _obstacle(description: Description, group: Group) -> str:
    if description.status:
        return f"its status is {description.status!r}"
    if any(process.process_name == "Launch" for process in description.suspended_processes):
        return "its Launch process is suspended; resume it with `aws autoscaling resume-processes`"
    if description.desired_capacity_type != "units" or any(one.weighted_capacity != 1 for one in description.overrides):
        return "its capacity is not counted in instances; remove its weights, or its desired capacity type"
    if not {CPU, MEMORY} <= group.template.allocatable.keys():
        return (
            "the size of its nodes is unknown; tag it k8s.io/cluster-autoscaler/node-template/resources/cpu and memory"
        )
    return ""
