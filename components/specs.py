"""The plain settings of each component. They check themselves, whether read from a stack file or built in Python."""

import re
from collections.abc import Mapping
from ipaddress import IPv4Network
from typing import Annotated, Any, Literal

import pulumi

from reconciler.model.config import ConfigError, Section, as_text, within
from reconciler.model.flags import FLAGS, parse_command_line, settings_from
from reconciler.model.labels import check_label
from reconciler.model.options import Options
from reconciler.model.quantities import parse_amount

DEFAULT_CIDR = "10.0.0.0/16"
OLDEST_MINOR_VERSION = 30
MOST_ALLOCATED_MINOR_VERSION = 31
_PRIVATE_RANGES = [IPv4Network(each) for each in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]

# The Deployment's replicas, probes and Role are built around these options' defaults.
FIXED_OPTIONS = ("kubeconfig", "context", "namespace", "lease_namespace", "leader_elect", "address")


def _version(raw: object) -> str:
    """YAML reads an unquoted 1.30 as 1.3, which EKS has never offered."""
    if raw == "":
        return ""
    match = re.fullmatch(r"v?1\.([0-9]{1,2})", str(raw).strip())
    if not match:
        raise ValueError(f'{raw!r} is not a Kubernetes version; write one like "1.36", with no patch number')
    return f"1.{match[1]:0<2}"


def _cidr(raw: object) -> str:
    try:
        return str(IPv4Network(as_text(raw).strip()))
    except ValueError:
        raise ValueError(f"{raw!r} is not an address range; write one like 10.0.0.0/16") from None


Cidr = Annotated[str, _cidr]


class NetworkSpec(Section, frozen=True, kw_only=True):
    cidr: Cidr = DEFAULT_CIDR
    nat: Literal["per-zone", "single"] = "per-zone"
    subnet_ids: tuple[str, ...] = ()

    def check(self) -> None:
        if not 16 <= IPv4Network(self.cidr).prefixlen <= 20:
            raise ConfigError("cidr", f"{self.cidr} is the wrong size; give a range from /16 to /20")
        if self.subnet_ids and (self.cidr, self.nat) != (DEFAULT_CIDR, "per-zone"):
            raise ConfigError("subnetIds", "no VPC is made for your own subnets; remove cidr and nat")


class ClusterSpec(Section, frozen=True, kw_only=True):
    name: str
    version: Annotated[str, _version] = ""
    zones: int | tuple[str, ...] | None = None
    scheduler: Literal["LeastAllocated", "MostAllocated"] | None = None
    admins: tuple[str, ...] = ()
    public_access_cidrs: tuple[Cidr, ...] = ()
    existing: bool = False
    node_role: str = ""
    former_stack: str = ""

    @property
    def stack(self) -> str:
        """The name by which tags know the stack that declares this, as `project/stack`."""
        name = self.former_stack or pulumi.get_stack()
        return name if "/" in name else f"{pulumi.get_project()}/{name}"

    def check(self) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][-A-Za-z0-9_]{0,99}", self.name):
            raise ConfigError("name", f"{self.name!r} cannot name a cluster; use up to 100 letters, digits, - and _")
        if self.existing:
            self._check_existing()
        else:
            self._check_new()

    def _check_existing(self) -> None:
        only_for_new = {
            "version": self.version,
            "zones": self.zones,
            "scheduler": self.scheduler,
            "admins": self.admins,
            "publicAccessCidrs": self.public_access_cidrs,
        }
        for key, value in only_for_new.items():
            if value:
                raise ConfigError(key, "cannot be set for an existing cluster; remove it")

    def _check_new(self) -> None:
        if not self.version:
            raise ConfigError("version", 'is required; add one like "1.36", or existing: true to use a running cluster')
        minor = int(self.version.removeprefix("1."))
        if minor < OLDEST_MINOR_VERSION:
            raise ConfigError("version", f"{self.version} is too old; give 1.{OLDEST_MINOR_VERSION} or later")
        if self.scheduler and minor < MOST_ALLOCATED_MINOR_VERSION:
            raise ConfigError("scheduler", f"EKS offers this from 1.{MOST_ALLOCATED_MINOR_VERSION}; raise version")
        if self.node_role:
            raise ConfigError("nodeRole", "is only for an existing cluster; remove it")
        for cidr in self.public_access_cidrs:
            if any(IPv4Network(cidr).subnet_of(private) for private in _PRIVATE_RANGES):
                raise ConfigError("publicAccessCidrs", f"{cidr} is private, which EKS refuses; give public addresses")
        for admin in self.admins:
            if not re.fullmatch(r"arn:[-a-z]+:iam::[0-9]{12}:(role|user)/\S+", admin):
                raise ConfigError("admins", f"{admin!r} is not an IAM role or user; give its ARN")


class AutoscalerSpec(Section, frozen=True, kw_only=True):
    settings: Mapping[str, Any] = {}  # The reconciler's flags, without their dashes.
    image: str = ""
    source: str = ""
    architecture: Literal["amd64", "arm64"] | None = None
    node_selector: Mapping[str, str] = {}
    cpu: Annotated[str, str] = "100m"
    memory: Annotated[str, str] = "300Mi"

    @property
    def arguments(self) -> list[str]:
        """`settings` as a command line."""
        arguments = []
        for name, value in sorted(self.settings.items()):
            texts = [_flag_text(item) for item in (value if isinstance(value, list | tuple) else [value])]
            flag = FLAGS.get(name.replace("_", "-"))
            uses = texts if flag and flag.type.repeatable else [",".join(texts)]
            arguments += [f"--{name}={text}" for text in uses]
        return arguments

    def check(self) -> None:
        if self.image and self.source:
            raise ConfigError("source", "nothing is built when image is set; remove one of them")
        for resource, quantity in (("cpu", self.cpu), ("memory", self.memory)):
            with within(resource):
                parse_amount(resource, quantity)
        for key, value in self.node_selector.items():
            with within(f"nodeSelector.{key}"):
                check_label(key, value)
        with within("settings"):
            settings_from(self.settings)
            _check_fixed_options(parse_command_line(self.arguments).options)


def _flag_text(value: object) -> str:
    return f"{value:.15g}" if isinstance(value, float) else as_text(value)


def _check_fixed_options(options: Options) -> None:
    for flag in FLAGS.values():
        if flag.field in FIXED_OPTIONS and getattr(options, flag.field) != getattr(Options(), flag.field):
            raise ConfigError(flag.name, "the Deployment depends on this flag's default; remove it")
