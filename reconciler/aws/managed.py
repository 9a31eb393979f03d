"""EKS managed node groups, whose labels and taints EKS keeps to itself and not in the group's tags."""

from collections.abc import Iterable, Mapping

from reconciler.aws.api import Api
from reconciler.aws.descriptions import Description
from reconciler.aws.lookups import Lookup
from reconciler.control.ports import Refused
from reconciler.model.groups import Market
from reconciler.model.prediction import OS
from reconciler.model.tags import LABEL_PREFIX, OPTION_PREFIX, RESOURCE_PREFIX, TAINT_PREFIX

_CLUSTER_TAG, _NAME_TAG = "eks:cluster-name", "eks:nodegroup-name"
_EKS_LABEL = LABEL_PREFIX + "eks.amazonaws.com/"
_LIFETIME_SECONDS = 300


class ManagedGroups:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._lookup = Lookup(self._fetch, lambda _: _LIFETIME_SECONDS)

    def prefetch(self, groups: Iterable[Description]) -> None:
        self._lookup.prefetch(key for group in groups if (key := _key(group.tag_values)))

    def tags_of(self, group: Description) -> Mapping[str, str] | Refused:
        """What EKS knows of its nodes, as the tags that would say the same. Nothing, if EKS does not manage it."""
        key = _key(group.tag_values)
        return self._lookup.get(key) if key else {}

    def _fetch(self, key: tuple[str, str]) -> Mapping[str, str]:
        found = self._api.read("eks:DescribeNodegroup", clusterName=key[0], nodegroupName=key[1])["nodegroup"]
        hints = (LABEL_PREFIX, TAINT_PREFIX, RESOURCE_PREFIX, OPTION_PREFIX)
        tags = {name: value for name, value in found.get("tags", {}).items() if name.startswith(hints)}
        tags |= {LABEL_PREFIX + name: value for name, value in found.get("labels", {}).items()}
        for taint in found.get("taints", ()):
            effect = taint["effect"].title().replace("_", "")  # EKS writes NO_SCHEDULE.
            tags[TAINT_PREFIX + taint["key"]] = f"{taint.get('value', '')}:{effect}"
        if found.get("amiType", "").startswith("WINDOWS"):
            tags[LABEL_PREFIX + OS] = "windows"
        return tags


def implied_tags(tags: Mapping[str, str], market: Market) -> dict[str, str]:
    """The labels that EKS gives a managed node, which can be known without asking it."""
    if _NAME_TAG not in tags:
        return {}
    return {_EKS_LABEL + "nodegroup": tags[_NAME_TAG], _EKS_LABEL + "capacityType": market.upper().replace("-", "_")}


def _key(tags: Mapping[str, str]) -> tuple[str, str] | None:
    return (tags[_CLUSTER_TAG], tags[_NAME_TAG]) if tags.get(_CLUSTER_TAG) and tags.get(_NAME_TAG) else None
