"""Writing a group's tags, which never reach its instances."""

from collections.abc import Iterable, Mapping

from reconciler.aws.api import Api


def set_tags(api: Api, group: str, tags: Mapping[str, str]) -> None:
    listed = [_tag(group, key) | {"Value": value, "PropagateAtLaunch": False} for key, value in tags.items()]
    api.send("autoscaling:CreateOrUpdateTags", Tags=listed)


def delete_tags(api: Api, group: str, keys: Iterable[str]) -> None:
    api.send("autoscaling:DeleteTags", Tags=[_tag(group, key) for key in keys])


def _tag(group: str, key: str) -> dict[str, object]:
    return {"ResourceType": "auto-scaling-group", "ResourceId": group, "Key": key}
