"""Reads the events that EventBridge puts on the interruption queue."""

from collections.abc import Iterator
from email.utils import parsedate_to_datetime

import msgspec
from msgspec import Struct, field

from reconciler.model.lifecycle import EVENT_TYPES, Notice

_, ADVICE, STATE_CHANGE = EVENT_TYPES["aws.ec2"]
ENDING_STATES = ("stopping", "stopped", "shutting-down", "terminated")


class _Entity(Struct, rename="camel"):
    entity_value: str = ""


class _Detail(Struct, rename="camel"):
    instance_id: str = field(default="", name="instance-id")
    state: str = ""
    hooked_instance_id: str = field(default="", name="EC2InstanceId")
    service: str = ""
    event_type_category: str = ""
    status_code: str = ""
    start_time: str = ""
    affected_entities: tuple[_Entity, ...] = ()


class _Event(Struct, rename="kebab"):
    source: str
    detail_type: str
    detail: _Detail


def read_notices(message_id: str, body: str) -> list[Notice]:
    """None for an event that asks for nothing. Raises ValueError for what is not an event."""
    try:
        event = msgspec.json.decode(body, type=_Event)
    except RecursionError as error:
        raise ValueError(str(error)) from error
    if event.detail_type not in EVENT_TYPES.get(event.source, ()):
        return []
    return [notice for notice in _notices(message_id, event) if notice.instance_id]


def _notices(key: str, event: _Event) -> Iterator[Notice]:
    detail = event.detail
    if event.source == "aws.autoscaling":
        yield Notice(key=key, instance_id=detail.hooked_instance_id, kind="ending")
    elif event.source == "aws.health":
        if (detail.service, detail.event_type_category) == (
            "EC2",
            "scheduledChange",
        ) and detail.status_code != "closed":
            due_at = _epoch_seconds(detail.start_time)
            for instance_id in (entity.entity_value for entity in detail.affected_entities):
                yield Notice(key=f"{key}/{instance_id}", instance_id=instance_id, kind="maintenance", due_at=due_at)
    elif event.detail_type != STATE_CHANGE:
        yield Notice(
            key=key, instance_id=detail.instance_id, kind="advice" if event.detail_type == ADVICE else "warning"
        )
    elif detail.state in ENDING_STATES:
        yield Notice(key=key, instance_id=detail.instance_id, kind="ending")


def _epoch_seconds(text: str) -> float:
    try:
        return parsedate_to_datetime(text).timestamp()
    except (ValueError, OverflowError):
        return 0.0
