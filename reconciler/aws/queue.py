"""Follows the interruption queue, while this replica leads. A leader may die at any moment, and lose no notice."""

import logging
import threading
from collections.abc import Callable

from reconciler.aws.api import Api, Reply
from reconciler.aws.notices import read_notices
from reconciler.control.ports import PortError
from reconciler.model.changes import Changed, News
from reconciler.model.lifecycle import DELIVERIES, REDELIVERY_SECONDS, Notice

log = logging.getLogger(__name__)

WAIT_SECONDS = 15  # Below the client's read timeout.
STANDBY_SECONDS = 0.25
RETRY_SECONDS = 2


class NoticeFeed:
    def __init__(self, queue: str, tell: Callable[[News], None], is_leader: Callable[[], bool]) -> None:
        self._api, self._queue, self._tell, self._is_leader = Api(), queue, tell, is_leader
        self._url = queue if "://" in queue else ""

    def start(self, stopping: threading.Event) -> None:
        threading.Thread(target=self._run, args=[stopping], name="notices", daemon=True).start()

    def receive(self) -> None:
        """Wait for messages, and tell what they say."""
        self._url = self._url or self._api.read("sqs:GetQueueUrl", QueueName=self._queue)["QueueUrl"]
        reply = self._api.send(
            "sqs:ReceiveMessage",
            QueueUrl=self._url,
            MaxNumberOfMessages=10,
            WaitTimeSeconds=WAIT_SECONDS,
            VisibilityTimeout=REDELIVERY_SECONDS,
            MessageSystemAttributeNames=["ApproximateReceiveCount"],
        )
        messages = [(message, _read(message)) for message in reply.get("Messages", ())]
        self._tell(Changed(Notice, [notice for _, notices in messages for notice in notices]))
        for message, notices in messages:
            if not notices or int(message["Attributes"]["ApproximateReceiveCount"]) >= DELIVERIES:
                self._api.send("sqs:DeleteMessage", QueueUrl=self._url, ReceiptHandle=message["ReceiptHandle"])
                self._tell(Changed(Notice, removed=[notice.key for notice in notices]))

    def _run(self, stopping: threading.Event) -> None:
        complaint = ""
        while not stopping.is_set():
            if not self._is_leader():
                stopping.wait(STANDBY_SECONDS)
                continue
            try:
                self.receive()
                complaint = ""
            except PortError as error:
                if str(error) != complaint:
                    log.warning("Cannot read the interruption queue %s, and will keep trying: %s", self._queue, error)
                complaint = str(error)
                stopping.wait(RETRY_SECONDS)


def _read(message: Reply) -> list[Notice]:
    try:
        return read_notices(message["MessageId"], message["Body"])
    except ValueError as error:
        log.warning("Dropping message %s, which is not an EventBridge event: %s", message["MessageId"], error)
        return []
