"""What the read-only commands learn that the loop has no use for, and what `check` finds."""

from typing import Literal

from msgspec import Struct

Severity = Literal["error", "warning", "advice"]


class Activity(Struct, frozen=True, kw_only=True):
    """One of AWS's scaling activities."""

    group: str
    at: float
    status: str
    description: str
    message: str = ""


class Rival(Struct, frozen=True, kw_only=True):
    """Something else that sets a group's desired capacity."""

    group: str
    kind: Literal["scaling policy", "scheduled action"]
    name: str


class Right(Struct, frozen=True, kw_only=True):
    """One verb on one Kubernetes resource."""

    verb: str
    group: str
    resource: str
    name: str = ""
    namespace: str = ""

    @property
    def target(self) -> str:
        resource, _, subresource = self.resource.partition("/")
        kind = ".".join(filter(None, (resource, self.group)))
        return "/".join(filter(None, (kind, subresource))) + (f" named {self.name}" if self.name else "")


class Finding(Struct, frozen=True, kw_only=True):
    check: str
    severity: Severity
    subject: str
    problem: str
    fix: str
