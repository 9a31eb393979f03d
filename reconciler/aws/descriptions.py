"""The parts of DescribeAutoScalingGroups that we read, decoded straight from its XML.

This call is polled, and lists every instance. botocore's own parser is several times slower, and would
parse a reply again though nothing in it had changed.
"""

from functools import lru_cache
from typing import Any
from xml.etree import ElementTree

import msgspec
from msgspec import Struct


class Described(Struct, frozen=True, rename="pascal", gc=False):
    """Every field that AWS may leave out, or leave empty, has a default."""


class TemplateName(Described, frozen=True):
    launch_template_id: str = ""
    launch_template_name: str = ""
    version: str = "$Default"


class Range(Described, frozen=True):
    min: int = 0


class Requirements(Described, frozen=True):
    v_cpu_count: Range = Range()
    memory_mi_b: Range = Range()


class Override(Described, frozen=True):
    instance_type: str = ""
    weighted_capacity: int = 1
    launch_template_specification: TemplateName | None = None
    instance_requirements: Requirements | None = None
    image_id: str = ""


class MixedTemplate(Described, frozen=True):
    launch_template_specification: TemplateName | None = None
    overrides: tuple[Override, ...] = ()


class Distribution(Described, frozen=True):
    on_demand_base_capacity: int = 0
    on_demand_percentage_above_base_capacity: int = 100


class MixedPolicy(Described, frozen=True):
    launch_template: MixedTemplate = MixedTemplate()
    instances_distribution: Distribution = Distribution()


class Member(Described, frozen=True):
    instance_id: str
    instance_type: str = ""
    lifecycle_state: str = ""
    launch_template: TemplateName | None = None
    launch_configuration_name: str = ""
    protected_from_scale_in: bool = False


class Tag(Described, frozen=True):
    key: str = ""
    value: str = ""


class Process(Described, frozen=True):
    process_name: str = ""


class WarmPool(Described, frozen=True):
    pass


class Description(Described, frozen=True):
    auto_scaling_group_name: str
    min_size: int = 0
    max_size: int = 0
    desired_capacity: int = 0
    desired_capacity_type: str = "units"
    availability_zones: tuple[str, ...] = ()
    launch_configuration_name: str = ""
    launch_template: TemplateName | None = None
    mixed_instances_policy: MixedPolicy | None = None
    warm_pool_configuration: WarmPool | None = None
    suspended_processes: tuple[Process, ...] = ()
    status: str = ""  # Set only while it is being deleted.
    instances: tuple[Member, ...] = ()
    tags: tuple[Tag, ...] = ()

    @property
    def name(self) -> str:
        return self.auto_scaling_group_name

    @property
    def tag_values(self) -> dict[str, str]:
        return {tag.key: tag.value for tag in self.tags}

    @property
    def overrides(self) -> tuple[Override, ...]:
        return self.mixed_instances_policy.launch_template.overrides if self.mixed_instances_policy else ()

    @property
    def sources(self) -> tuple[TemplateName | str, ...]:
        """The launch templates that it launches from, or the name of its launch configuration."""
        mixed = self.mixed_instances_policy
        main = mixed.launch_template.launch_template_specification if mixed else self.launch_template
        named = [override.launch_template_specification or main for override in self.overrides] or [main]
        return tuple(dict.fromkeys(source or self.launch_configuration_name for source in named))


class _Page(Described, frozen=True):
    auto_scaling_groups: tuple[Description, ...] = ()
    next_token: str = ""


_START, _END = b"<DescribeAutoScalingGroupsResult", b"</DescribeAutoScalingGroupsResult>"


def decode_reply(response_dict: dict[str, Any], customized_response_dict: dict[str, Any], **_: object) -> None:
    """A botocore `before-parse` handler. It answers with Descriptions, and leaves botocore an empty result."""
    if response_dict["status_code"] == 200:
        # Cutting the result out drops the XML namespace, and the request id, which never repeats.
        before, start, rest = response_dict["body"].partition(_START)
        result, end, after = rest.rpartition(_END)
        page = _decode(start + result + end)
        customized_response_dict.update(AutoScalingGroups=page.auto_scaling_groups, NextToken=page.next_token)
        response_dict["body"] = before + _START + b"/>" + after


@lru_cache(maxsize=8)
def _decode(xml: bytes) -> _Page:
    return msgspec.convert(_plain(ElementTree.fromstring(xml)), _Page, strict=False)


def _plain(element: ElementTree.Element) -> Any:
    """A list or a dict. Empty elements are left out, since nothing tells an empty list from empty text."""
    if len(element) and element[0].tag == "member":
        return [_plain(child) if len(child) else child.text for child in element]
    return {
        child.tag: _plain(child) if len(child) else child.text
        for child in element
        if len(child) or (child.text and not child.text.isspace())
    }
