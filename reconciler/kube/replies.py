"""What the API server answered, and which of the port's errors that is."""

from http import HTTPStatus
from typing import Any, Self

import msgspec
from msgspec import Struct
from urllib3 import BaseHTTPResponse

from reconciler.control.ports import Denied, PortError, Refused, Throttled


class Missing(Refused):
    """There is no such object, or no such kind."""


class Expired(Refused):
    """The server cannot resume a watch from where it stopped."""


class RateLimited(Throttled):
    def __init__(self, message: str, retry_seconds: float) -> None:
        super().__init__(message)
        self.retry_seconds = retry_seconds


class Cause(Struct, frozen=True):
    reason: str = ""


class Details(Struct, frozen=True):
    kind: str = ""
    causes: tuple[Cause, ...] = ()


class Failure(Struct, frozen=True):
    """A Status object."""

    code: int = 0
    message: str = ""
    details: Details = Details()


class Reply(Struct, frozen=True):
    status: int
    body: bytes
    retry_seconds: int = 1

    @classmethod
    def of(cls, response: BaseHTTPResponse) -> Self:
        retry_after = response.headers.get("Retry-After", "")
        return cls(response.status, response.read(), int(retry_after) if retry_after.isdecimal() else 1)

    @property
    def ok(self) -> bool:
        return self.status < HTTPStatus.MULTIPLE_CHOICES

    @property
    def failure(self) -> Failure:
        try:
            return msgspec.json.decode(self.body, type=Failure)
        except ValueError:  # Proxies and the server's own rate limiter answer in plain text.
            return Failure(self.status, self.body[:200].decode(errors="replace"))

    def check(self) -> Self:
        if not self.ok:
            raise self.error()
        return self

    def json(self) -> dict[str, Any]:
        try:
            return msgspec.json.decode(self.check().body, type=dict[str, Any])
        except ValueError as error:
            raise PortError(f"the API server's answer cannot be read: {error}") from error

    def error(self) -> PortError:
        message = " ".join(self.failure.message.split())
        match self.status:
            case HTTPStatus.UNAUTHORIZED:
                return Refused("the API server does not accept our credentials")
            case HTTPStatus.FORBIDDEN if 'User "' in message:  # RBAC's wording. Admission control says 403 too.
                return Denied(message)
            case HTTPStatus.NOT_FOUND:
                return Missing(message)
            case HTTPStatus.GONE:
                return Expired(message)
            case HTTPStatus.TOO_MANY_REQUESTS:
                return RateLimited(f"the API server is throttling us: {message}", self.retry_seconds)
        kind = Refused if self.status < HTTPStatus.INTERNAL_SERVER_ERROR else PortError
        return kind(f"the API server answered {self.status}: {message}")
