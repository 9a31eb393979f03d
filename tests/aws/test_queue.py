from uuid import uuid4

import boto3
import pytest

from reconciler.aws import queue
from reconciler.core.state import ClusterState
from reconciler.model.lifecycle import DELIVERIES, Notice
from tests.support.aws import events
from tests.support.aws.cloud import REGION


@pytest.mark.parametrize("by_url", [False, True])
def test_a_notice_outlives_its_first_deliveries_and_other_messages_go_at_once(aws, monkeypatch, by_url):
    monkeypatch.setattr(queue, "REDELIVERY_SECONDS", 0)
    monkeypatch.setattr(queue, "WAIT_SECONDS", 1)
    sqs, name, state = boto3.client("sqs", region_name=REGION), str(uuid4()), ClusterState()
    url = sqs.create_queue(QueueName=name)["QueueUrl"]
    for body in ("{", events.state_change("i-1", "running"), events.warning("i-1")):
        sqs.send_message(QueueUrl=url, MessageBody=body)
    feed = queue.NoticeFeed(url if by_url else name, state.apply, lambda: True)

    def stored():
        counts = sqs.get_queue_attributes(QueueUrl=url, AttributeNames=["All"])["Attributes"]
        return int(counts["ApproximateNumberOfMessages"]) + int(counts["ApproximateNumberOfMessagesNotVisible"])

    for _ in range(DELIVERIES - 1):
        feed.receive()
        assert (stored(), [notice.kind for notice in state.all(Notice).values()]) == (1, ["warning"])
    feed.receive()
    assert (stored(), state.all(Notice)) == (0, {})
