"""A group's tags, in both directions. They are the whole contract between the components and the reconciler."""

from collections.abc import Callable, Mapping
from typing import Any, get_args

from msgspec import Struct

from reconciler.model.config import as_boolean, as_integer, as_number, as_text, choose, suggest
from reconciler.model.groups import NodeTemplate, Policy, RetryPolicy, TypeOrder
from reconciler.model.headroom import parse_headroom, write_headroom
from reconciler.model.labels import check_label, parse_taint
from reconciler.model.lifecycle import RETIRING_TAG, Retirement
from reconciler.model.names import CPU
from reconciler.model.nodes import Taint
from reconciler.model.quantities import MIB, format_duration, parse_allowance, parse_amount, parse_duration

OWN_PREFIX = "tidepool.io/"
POOL_TAG = OWN_PREFIX + "pool"
AUTOSCALING_TAG = OWN_PREFIX + "autoscaling"
SIZE_TAG = OWN_PREFIX + "size"
ROLLOUT_TAG = OWN_PREFIX + "rollout"
ENABLED_TAG = "k8s.io/cluster-autoscaler/enabled"

_TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"
LABEL_PREFIX = _TEMPLATE + "label/"
TAINT_PREFIX = _TEMPLATE + "taint/"
RESOURCE_PREFIX = _TEMPLATE + "resources/"
OPTION_PREFIX = _TEMPLATE + "autoscaling-options/"


class Reading(Struct, frozen=True, kw_only=True):
    """What a group's tags say."""

    policy: Policy
    template: NodeTemplate  # Only as much of it as the tags give.
    warnings: tuple[str, ...]  # One for each tag that was skipped.
    unusable: str  # Set when going on without a skipped tag could do harm.


class _Setting(Struct, frozen=True):
    field: str  # Of Policy.
    parse: Callable[[str], Any]
    write: Callable[[Any], str] = as_text
    vital: bool = False  # It holds the reconciler back, so the default is no safe stand-in.


def _count(text: str) -> int:
    if (count := as_integer(text)) < 0:
        raise ValueError(f"expected 0 or more, got {text!r}")
    return count


def parse_share(raw: object) -> float:
    if not 0 <= (share := as_number(raw)) <= 1:
        raise ValueError(f"expected a share from 0 to 1, such as 0.5, got {raw!r}")
    return share


_SETTINGS = {
    POOL_TAG: _Setting("pool", str),
    OWN_PREFIX + "min-size": _Setting("pool_min_nodes", _count, vital=True),
    OWN_PREFIX + "max-size": _Setting("pool_max_nodes", _count, vital=True),
    AUTOSCALING_TAG: _Setting("autoscaling", as_boolean, vital=True),
    SIZE_TAG: _Setting("pool_size", _count, vital=True),
    ROLLOUT_TAG: _Setting("rollout", as_boolean, vital=True),
    RETIRING_TAG: _Setting("retiring", lambda text: choose(text, get_args(Retirement)), vital=True),
    OWN_PREFIX + "type-order": _Setting("type_order", lambda text: choose(text, get_args(TypeOrder))),
    OWN_PREFIX + "type-rank": _Setting("type_rank", _count),
    OWN_PREFIX + "retry": _Setting("retry", lambda text: choose(text, get_args(RetryPolicy))),
    OWN_PREFIX + "consolidate": _Setting("consolidate", as_boolean, vital=True),
    OWN_PREFIX + "disruption-budget": _Setting("disruption_budget", parse_allowance, str, vital=True),
    OWN_PREFIX + "headroom": _Setting("headroom", parse_headroom, write_headroom),
    OPTION_PREFIX + "scaledownutilizationthreshold": _Setting("utilization_threshold", parse_share, str),
    OPTION_PREFIX + "scaledowngpuutilizationthreshold": _Setting("gpu_utilization_threshold", parse_share, str),
    OPTION_PREFIX + "scaledownunneededtime": _Setting("unneeded_seconds", parse_duration, format_duration),
    OPTION_PREFIX + "scaledownunreadytime": _Setting("unready_seconds", parse_duration, format_duration),
    OPTION_PREFIX + "ignoredaemonsetsutilization": _Setting("ignore_daemon_utilization", as_boolean),
}


def cluster_tag(cluster: str) -> str:
    """The key of the tag that marks a group as this cluster's, with the value `owned`."""
    return f"k8s.io/cluster-autoscaler/{cluster}"


def membership_tags(cluster: str) -> dict[str, str]:
    """What auto-discovery, the IAM policy and EKS's cloud controller look for."""
    return {ENABLED_TAG: "true", cluster_tag(cluster): "owned", f"kubernetes.io/cluster/{cluster}": "owned"}


def write_tags(policy: Policy, template: NodeTemplate) -> dict[str, str]:
    """Settings at their defaults are left out, since a group holds few tags."""
    defaults = Policy(pool="")
    tags = {
        key: setting.write(value)
        for key, setting in _SETTINGS.items()
        if (value := getattr(policy, setting.field)) != getattr(defaults, setting.field)
    }
    tags |= {LABEL_PREFIX + key: value for key, value in template.labels.items()}
    tags |= {TAINT_PREFIX + taint.key: f"{taint.value}:{taint.effect}" for taint in template.taints}
    return tags | {RESOURCE_PREFIX + name: _exact(name, amount) for name, amount in template.allocatable.items()}


def read_tags(group_name: str, tags: Mapping[str, str]) -> Reading:
    settings: dict[str, Any] = {}
    labels: dict[str, str] = {}
    taints: list[Taint] = []
    resources: dict[str, int] = {}
    problems: dict[str, str] = {}
    for key, untrimmed in sorted(tags.items()):
        value = untrimmed.strip()
        try:
            if key in _SETTINGS:
                settings[_SETTINGS[key].field] = _SETTINGS[key].parse(value)
            elif name := _after(LABEL_PREFIX, key):
                check_label(name, value)
                labels[name] = value
            elif name := _after(TAINT_PREFIX, key):
                taints.append(parse_taint(f"{name}={value}" if ":" in value else f"{name}:{value}"))
            elif name := _after(RESOURCE_PREFIX, key):
                resources[name] = parse_amount(name, value)
            elif key.startswith(OPTION_PREFIX):
                options = [name for known in _SETTINGS if (name := _after(OPTION_PREFIX, known))]
                raise ValueError(f"no such option is acted on; {suggest(_after(OPTION_PREFIX, key), options)}")
        except ValueError as error:
            problems[key] = f"tag {key}: {error}"
    pool = settings.pop("pool", "")
    return Reading(
        policy=Policy(pool=pool or group_name, declared=bool(pool), **settings),
        template=NodeTemplate(labels=labels, taints=tuple(taints), allocatable=resources),
        warnings=tuple(problems.values()),
        unusable=next((problem for key, problem in problems.items() if _is_vital(key)), ""),
    )


def _is_vital(key: str) -> bool:
    return key.startswith(TAINT_PREFIX) or (key in _SETTINGS and _SETTINGS[key].vital)


def _after(prefix: str, key: str) -> str:
    return key.removeprefix(prefix) if key.startswith(prefix) else ""


def _exact(resource_name: str, amount: int) -> str:
    if resource_name == CPU:
        return f"{amount}m"
    return f"{amount // MIB}Mi" if amount and amount % MIB == 0 else str(amount)
