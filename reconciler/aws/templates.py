"""Launch templates and launch configurations: what they say about the next instance."""

import math
from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec import Struct

from reconciler.aws.api import Api, Reply
from reconciler.aws.descriptions import Description, Member, Requirements, TemplateName
from reconciler.aws.lookups import Lookup
from reconciler.control.ports import Refused
from reconciler.model.machines import AMI_DISK_GIB

_MOVING_SECONDS = 60  # For $Latest and $Default, and for a configuration, whose name can be used again.
_ROOT_DEVICES = ("/dev/xvda", "/dev/sda1")
_DATA_DEVICE = "/dev/xvdb"  # Bottlerocket boots from a small volume, and keeps pods' storage on this one.


class Template(Struct, frozen=True, kw_only=True):
    version: str  # As `version_of` gives it for an instance that it launched.
    instance_type: str = ""
    requirements: Requirements | None = None  # In place of a type.
    spot: bool = False
    disk_gib: int = AMI_DISK_GIB
    volumes: int = 1


_Key = tuple[TemplateName | str, frozenset[str]]


class Templates:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._lookup = Lookup(self._fetch, lambda key: math.inf if _is_pinned(key[0]) else _MOVING_SECONDS)

    def prefetch(self, groups: Iterable[Description]) -> None:
        self._lookup.prefetch(key for group in groups for key in _keys(group))

    def of(self, group: Description) -> list[Template | Refused]:
        return [self._lookup.get(key) for key in _keys(group)]

    def _fetch(self, key: _Key) -> Template:
        source, _ = key
        return self._read_template(source) if isinstance(source, TemplateName) else self._read_configuration(source)

    def _read_template(self, name: TemplateName) -> Template:
        identifier = name.launch_template_id
        which = {"LaunchTemplateId": identifier} if identifier else {"LaunchTemplateName": name.launch_template_name}
        reply = self._api.read("ec2:DescribeLaunchTemplateVersions", Versions=[name.version], **which)
        found = _only(reply["LaunchTemplateVersions"], f"version {name.version} of {name.launch_template_name}")
        data = found.get("LaunchTemplateData", {})
        spot = data.get("InstanceMarketOptions", {}).get("MarketType") == "spot"
        return _template(f"{found['LaunchTemplateId']}:{found['VersionNumber']}", data, spot=spot)

    def _read_configuration(self, name: str) -> Template:
        if not name:
            raise Refused("it has neither a launch template nor a launch configuration")
        reply = self._api.read("autoscaling:DescribeLaunchConfigurations", LaunchConfigurationNames=[name])
        data = _only(reply["LaunchConfigurations"], f"launch configuration {name}")
        return _template(name, data, spot=bool(data.get("SpotPrice")))


def version_of(member: Member) -> str | None:
    """What an instance was launched from. Empty if that is gone, and None if AWS does not say which version."""
    if (name := member.launch_template) is None:
        return member.launch_configuration_name
    return f"{name.launch_template_id}:{name.version}" if _is_pinned(name) else None


def _is_pinned(source: TemplateName | str) -> bool:
    return isinstance(source, TemplateName) and source.version.isdigit()


def _keys(group: Description) -> list[_Key]:
    """An instance of a new version shows that $Latest may have moved: ask again, or it would look outdated."""
    return [
        (source, frozenset(() if _is_pinned(source) else filter(None, map(version_of, group.instances))))
        for source in group.sources
    ]


def _only(found: list[Reply], what: str) -> Reply:
    if not found:
        raise Refused(f"{what} does not exist")
    return found[0]


def _template(version: str, data: dict[str, Any], *, spot: bool) -> Template:
    sizes_gib = {
        device.get("DeviceName"): device["Ebs"].get("VolumeSize", 0)
        for device in data.get("BlockDeviceMappings", ())
        if "Ebs" in device
    }
    root_gib = max(sizes_gib.pop(device, 0) for device in _ROOT_DEVICES)
    return Template(
        version=version,
        instance_type=data.get("InstanceType", ""),
        requirements=msgspec.convert(data.get("InstanceRequirements"), Requirements | None),
        spot=spot,
        disk_gib=root_gib if root_gib >= AMI_DISK_GIB else sizes_gib.get(_DATA_DEVICE) or root_gib or AMI_DISK_GIB,
        volumes=1 + len(sizes_gib),
    )
