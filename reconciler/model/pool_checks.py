"""What a pool's settings must obey, so that a mistake fails before anything is made."""

import re
from collections.abc import Mapping, Sequence

from reconciler.model import names
from reconciler.model.config import ConfigError, suggest, within
from reconciler.model.labels import check_label, kubelet_may_set
from reconciler.model.machines import find_machine, machine_names
from reconciler.model.prediction import AUTOMATIC_LABELS
from reconciler.model.tags import OWN_PREFIX, read_tags

_MAX_TAGS = 50 - 3  # Room is kept for the stack's name, and for the tags that mark a group's deletion.
_MAX_TAG_KEY, _MAX_TAG_VALUE = 128, 256


def check_distinct(key: str, values: Sequence[str]) -> None:
    for value in values:
        if values.count(value) > 1:
            raise ConfigError(key, f"{value} is listed twice; keep one")


def check_types(instance_types: Sequence[str]) -> None:
    if not instance_types:
        raise ConfigError("instanceTypes", "is empty; list at least one, such as m6i.large")
    examples = {}
    for name in instance_types:
        if "," in name:
            raise ConfigError("instanceTypes", f"{name!r} is one text; write a list, as [{name}]")
        if (machine := find_machine(name)) is None:
            fix = suggest(name, machine_names(), "write one like m6i.large")
            raise ConfigError("instanceTypes", f"{name!r} is not a known instance type; {fix}")
        examples[machine.architecture] = name
    check_distinct("instanceTypes", instance_types)
    if len(examples) > 1:
        mixed = " and ".join(f"{architecture} ({name})" for architecture, name in examples.items())
        raise ConfigError("instanceTypes", f"mixes {mixed}; give each architecture a pool of its own")


def check_sizes(min_size: int, max_size: int | None, *, autoscaling: bool) -> None:
    if min_size < 0:
        raise ConfigError("minSize", f"is {min_size}; give 0 or more")
    if max_size is None and autoscaling:
        raise ConfigError("maxSize", "is required; add it, or set autoscaling: false for a fixed size of minSize")
    if max_size is not None and max_size < 0:
        raise ConfigError("maxSize", f"is {max_size}; give 0 or more")
    if max_size is not None and min_size > max_size:
        raise ConfigError("minSize", f"{min_size} is above maxSize {max_size}; lower it or raise maxSize")


def check_labels(labels: Mapping[str, str]) -> None:
    for key, value in labels.items():
        with within(f"labels.{key}"):
            check_label(key, value)
            if key in AUTOMATIC_LABELS or key in (names.POOL_LABEL, names.MARKET_LABEL):
                raise ValueError("is set on every node automatically; remove it")
            if not kubelet_may_set(key):
                raise ValueError(
                    f"a kubelet may not set this label; use example.com/{key.partition('/')[2]} or the like"
                )


def check_launch_settings(ami: str, security_groups: Sequence[str]) -> None:
    if not re.fullmatch(r"|latest|v[0-9]{8}|ami-[0-9a-f]+", ami):
        raise ConfigError("ami", f"{ami!r} names no image; write latest, a release like v20261201, or an AMI id")
    for group in security_groups:
        if not re.fullmatch(r"sg-[0-9a-f]+", group):
            raise ConfigError("securityGroups", f"{group!r} is not a security group's id; write one like sg-0123abcd")


def check_tags(tags: Mapping[str, str], own: Mapping[str, str]) -> None:
    """The user's tags must fit beside those that Tidepool writes."""
    for key in tags:
        if not key or key in own or key.lower().startswith(("aws:", OWN_PREFIX)):
            raise ConfigError(f"tags.{key}", "this key is reserved; choose another")
    for warning in read_tags("", tags).warnings:
        raise ConfigError("tags", warning)
    for key, value in {**own, **tags}.items():
        if len(key) > _MAX_TAG_KEY or len(value) > _MAX_TAG_VALUE:
            limits = f"{_MAX_TAG_KEY} characters of key and {_MAX_TAG_VALUE} of value"
            raise ConfigError("", f"the group tag {key} is too long; shorten it, since a tag holds {limits}")
    if (excess := len(own) + len(tags) - _MAX_TAGS) > 0:
        problem = (
            f"needs {excess} more than the 50 tags that a group holds; remove {excess} of its labels, taints or tags"
        )
        raise ConfigError("", problem)
