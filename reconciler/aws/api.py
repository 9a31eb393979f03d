"""Calls to AWS: clients made on first use, paging, and errors in the port's terms."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import boto3
from botocore import exceptions, xform_name
from botocore.config import Config

from reconciler.control.ports import Denied, PortError, Refused, Throttled

T = TypeVar("T")
Reply = dict[str, Any]

# botocore never retries: a second termination could shrink a group twice, and a refusal of the
# second attempt would hide that the first took effect.
_CONFIG = Config(
    connect_timeout=3,
    read_timeout=20,
    retries={"mode": "standard", "total_max_attempts": 1},
    max_pool_connections=32,
    tcp_keepalive=True,
    user_agent_extra="tidepool",
)
_PRICING_REGIONS = {"eu": "eu-central-1", "ap": "ap-south-1", "cn": "cn-northwest-1"}

_DENIALS = ("AccessDenied", "AccessDeniedException", "UnauthorizedOperation")
_PASSING = (
    "Throttling",
    "ThrottlingException",
    "RequestLimitExceeded",
    "TooManyRequestsException",
    "ScalingActivityInProgress",
    "ExpiredToken",
    "ExpiredTokenException",
    "RequestExpired",
)
_UNDECIDED = ("IdempotentCallInProgress", "RequestTimeout", "RequestTimeoutException")
_NEVER_SENT = (
    exceptions.EndpointConnectionError,
    exceptions.ConnectTimeoutError,
    exceptions.CredentialRetrievalError,
    exceptions.NoCredentialsError,
)


class Api:
    """Actions are named as IAM names them, such as `autoscaling:SetDesiredCapacity`."""

    def __init__(self, region: str = "") -> None:
        try:
            # botocore itself reads only AWS_DEFAULT_REGION, but EKS and the other SDKs use AWS_REGION.
            self._session = boto3.Session(region_name=region or os.environ.get("AWS_REGION") or None)
            self.region: str = self._session.region_name
        except exceptions.BotoCoreError as error:
            raise Refused(f"cannot read the AWS configuration: {error}") from error
        if not self.region:
            raise Refused("no AWS region is set; set AWS_REGION, such as AWS_REGION=us-east-1")
        self._clients: dict[str, Any] = {}
        self._lock = threading.Lock()

    def before_parsing(self, operation: str, handler: Callable[..., None]) -> None:
        """Let `handler` see an operation's raw replies. Call this before the first request."""
        self._session.events.register(f"before-parse.*.{operation}", handler)

    def send(self, action: str, **arguments: Any) -> Reply:
        """Make the call exactly once."""
        service, _, operation = action.partition(":")
        try:
            reply: Reply = getattr(self._client(service), xform_name(operation))(**arguments)
        except exceptions.ClientError as error:
            raise _answered(action, error.response) from error
        except _NEVER_SENT as error:
            raise Throttled(f"{action}: {error}") from error
        except Exception as error:  # botocore's errors share no base: a garbled reply alone has several.
            raise PortError(f"{action}: {error}") from error
        return reply

    def read(self, action: str, **arguments: Any) -> Reply:
        """Make a call that changes nothing, with a second try for a dropped connection or a server's fault."""
        try:
            return self.send(action, **arguments)
        except Refused:
            raise
        except PortError:
            return self.send(action, **arguments)

    def read_all(self, action: str, key: str, **arguments: Any) -> Iterator[Any]:
        """The items under `key`, page after page for as long as they are asked for."""
        while True:
            reply = self.read(action, **arguments)
            yield from reply.get(key, ())
            if not reply.get("NextToken"):
                return
            arguments["NextToken"] = reply["NextToken"]

    def _client(self, service: str) -> Any:
        if service not in self._clients:
            with self._lock:  # Clients are thread-safe, but the session that makes them is not.
                if service not in self._clients:
                    region = _PRICING_REGIONS.get(self.region[:2], "us-east-1") if service == "pricing" else self.region
                    self._clients[service] = self._session.client(service, region_name=region, config=_CONFIG)
        return self._clients[service]


def batches(items: Sequence[T], size: int) -> Iterator[list[T]]:
    return (list(items[start : start + size]) for start in range(0, len(items), size))


def _answered(action: str, reply: Reply) -> PortError:
    code, message = (reply.get("Error", {}).get(key) or "" for key in ("Code", "Message"))
    status = reply.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
    if code in _DENIALS:
        return Denied(f"{action} is not allowed; add it to the IAM policy (AWS says: {message})")
    text = f"{action}: {code}: {message}"
    if code in _PASSING or status == 429:
        return Throttled(text)
    return PortError(text) if status >= 500 or code.removesuffix("Fault") in _UNDECIDED else Refused(text)
