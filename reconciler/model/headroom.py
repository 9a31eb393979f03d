"""A pool's headroom as it is written: `20%`, `{pods: 4, cpu: 1}` in a file, or `pods=4 cpu=1` in a tag."""

import re
from collections.abc import Mapping, Sequence

from reconciler.model.config import ConfigError, as_integer, as_mapping, suggest, within
from reconciler.model.frozen import FrozenMap
from reconciler.model.horizontal import Headroom
from reconciler.model.machines import Machine, allocatable
from reconciler.model.names import CPU, DISK, GPU, MEMORY, PODS
from reconciler.model.quantities import format_amount, parse_amount

MOST_PODS = 10_000
MOST_PERCENT = 1000

_KEYS = (PODS, CPU, MEMORY, DISK, GPU)


def parse_headroom(raw: object) -> Headroom:
    if isinstance(raw, Headroom):
        return raw
    if isinstance(raw, Mapping):
        return _sized(as_mapping(raw))
    if share := re.fullmatch(r"([0-9]+) ?%", str(raw).strip()):
        if int(share[1]) > MOST_PERCENT:
            raise ValueError(f"is {raw}; give at most {MOST_PERCENT}%")
        return Headroom(percent=int(share[1]))
    if pairs := re.findall(r"([^\s=,]+)=([^\s,]*)", str(raw)):
        return _sized(dict(pairs))
    raise ValueError(f"{raw!r} is neither a share nor pods; write one like 20%, or pods=4 cpu=1 memory=2Gi")


def write_headroom(headroom: Headroom) -> str:
    if not headroom.size:
        return f"{headroom.percent}%"
    amounts = (f"{name}={amount}{'m' * (name == CPU)}" for name, amount in sorted(headroom.size.items()))
    return " ".join((f"{PODS}={headroom.pods}", *amounts))


def check_fits(headroom: Headroom, machines: Sequence[Machine], disk_gib: int) -> None:
    nodes = [allocatable(machine, disk_gib) for machine in machines]
    if not any(all(node.get(name, 0) >= amount for name, amount in headroom.size.items()) for node in nodes):
        size = ", ".join(f"{name} {format_amount(name, amount)}" for name, amount in headroom.size.items())
        raise ConfigError("headroom", f"a pod of {size} fits none of the pool's types; ask for more, smaller pods")


def _sized(given: Mapping[str, object]) -> Headroom:
    size = {}
    for key, value in given.items():
        with within(key):
            if key not in _KEYS:
                raise ValueError(f"unknown key; {suggest(key, _KEYS)}")
            if key != PODS and (amount := parse_amount(key, str(value))):
                size[key] = amount
    with within(PODS):
        if not 0 <= (pods := as_integer(given.get(PODS, 1))) <= MOST_PODS:
            raise ValueError(f"is {pods}; give 0 to {MOST_PODS:,}")
    if not size:
        raise ValueError("gives its pods no size; add cpu or memory")
    return Headroom(pods=pods, size=FrozenMap(size))
