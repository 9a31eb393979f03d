"""Which Auto Scaling groups are ours, from Cluster Autoscaler's two flags. Needs no AWS client."""

import re
from collections.abc import Mapping, Sequence

from msgspec import Struct

_BY_TAG = "asg:tag="


class Discovery(Struct, frozen=True, kw_only=True):
    tags: Mapping[str, str] = {}  # A group needs them all. An empty value admits any.
    named: Mapping[str, tuple[int, int]] = {}  # The least and most nodes of each.

    def admits(self, name: str, tags: Mapping[str, str]) -> bool:
        tagged = all(key in tags and value in ("", tags[key]) for key, value in self.tags.items())
        return name in self.named or (bool(self.tags) and tagged)

    def bounds(self, name: str, min_size: int, max_size: int) -> tuple[int, int]:
        """A flag can narrow a group's own bounds. AWS would refuse anything wider."""
        least, most = (min(max(size, min_size), max_size) for size in self.named.get(name, (min_size, max_size)))
        return least, most


def parse_discovery(auto_discovery: Sequence[str], nodes: Sequence[str]) -> Discovery:
    """Repeating the tag flag narrows the search, as in Cluster Autoscaler. Named groups are added to it."""
    if not auto_discovery and not nodes:
        raise ValueError(
            "no groups to manage; give --node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled,"
            "k8s.io/cluster-autoscaler/CLUSTER or --nodes=MIN:MAX:NAME"
        )
    return Discovery(
        tags={key: value for text in auto_discovery for key, value in _parse_tags(text).items()},
        named=dict(_parse_named(text) for text in nodes),
    )


def _parse_tags(text: str) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.strip().removeprefix(_BY_TAG).split(",")]
    tags = {key.strip(): value.strip() for key, _, value in pairs}
    if not text.strip().startswith(_BY_TAG) or "" in tags:
        raise ValueError(f"--node-group-auto-discovery: cannot read {text!r}; write {_BY_TAG}KEY[=VALUE],KEY[=VALUE]")
    return tags


def _parse_named(text: str) -> tuple[str, tuple[int, int]]:
    match = re.fullmatch(r"([0-9]+):([0-9]+):(.+)", text.strip())
    if not match:
        raise ValueError(f"--nodes: cannot read {text!r}; write MIN:MAX:NAME, such as 1:10:web")
    least, most = int(match[1]), int(match[2])
    if least > most:
        raise ValueError(f"--nodes: in {text!r} the minimum is above the maximum; write MIN:MAX:NAME")
    return match[3], (least, most)
