"""Finds a pool's groups and edits their tags, with the credentials of whoever runs the command."""

from collections.abc import Iterable, Mapping

from reconciler.aws.api import Api
from reconciler.aws.descriptions import Description, decode_reply
from reconciler.aws.tagging import delete_tags, set_tags
from reconciler.model.tags import POOL_TAG


class Pools:
    """Raises Refused if there is no region."""

    def __init__(self) -> None:
        self._api = Api()
        self._api.before_parsing("DescribeAutoScalingGroups", decode_reply)
        self.region = self._api.region

    def groups_of(self, pool: str) -> list[Description]:
        """Of every cluster in the region. An adopted group is a pool by itself."""
        declared = self._describe(Filters=[{"Name": f"tag:{POOL_TAG}", "Values": [pool]}])
        return declared + [
            each for each in self._describe(AutoScalingGroupNames=[pool]) if POOL_TAG not in each.tag_values
        ]

    def retag(self, groups: Iterable[Description], tags: Mapping[str, str | None]) -> None:
        """`None` removes a tag. Doing it again does no harm."""
        for group in groups:
            if written := {key: value for key, value in tags.items() if value is not None}:
                set_tags(self._api, group.name, written)
            if removed := [key for key, value in tags.items() if value is None and key in group.tag_values]:
                delete_tags(self._api, group.name, removed)

    def _describe(self, **which: object) -> list[Description]:
        return list(self._api.read_all("autoscaling:DescribeAutoScalingGroups", "AutoScalingGroups", **which))
