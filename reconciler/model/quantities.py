"""Kubernetes quantities and Go durations: read at the edge, and written for people."""

import math
import re
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache

from reconciler.model.groups import Allowance
from reconciler.model.names import CPU, DISK, MEMORY

MIB = 2**20
GIB = 2**30
LARGEST_AMOUNT = 2**50  # Beyond any machine, and thousands of these still add up within 64 bits.

_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_BINARY = {"Ki": 2**10, "Mi": MIB, "Gi": GIB, "Ti": 2**40, "Pi": 2**50, "Ei": 2**60}
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(rf"([+-]?{_NUMBER})(?:[eE]([+-]?[0-9]{{1,3}})|([KMGTPE]i|[numkMGTPE]?))")
_LARGEST = 2**63 - 1  # Kubernetes caps a quantity here too.

_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"({_NUMBER})({'|'.join(_SECONDS)})")
_DURATION = re.compile(rf"\+?(?:0|(?:{_DURATION_PART.pattern})+)")


@lru_cache(maxsize=8192, typed=True)
def parse_amount(resource_name: str, quantity: str | float) -> int:
    """Millicores of CPU, or whole units of anything else, rounded up as the scheduler does."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if not match:
        raise ValueError(f"{quantity!r} is not a quantity of {resource_name}; write one like 500m, 2 or 4Gi")
    number, exponent, suffix = match.groups()
    scale = _BINARY.get(suffix) or Fraction(10) ** (int(exponent) if exponent else _POWERS_OF_TEN[suffix])
    amount = Fraction(Decimal(number)) * scale * (1000 if resource_name == CPU else 1)
    if amount < 0:
        raise ValueError(f"{quantity!r} is a negative quantity of {resource_name}")
    return min(math.ceil(amount), _LARGEST)


def format_amount(resource_name: str, amount: int) -> str:
    """Such as `1500m`, `4` or `7.2Gi`. Bytes are rounded, so this is not for machines to read."""
    if resource_name == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if resource_name in (MEMORY, DISK) or resource_name.startswith("hugepages-"):
        for suffix, size in reversed(_BINARY.items()):
            if abs(amount) >= size:
                return f"{amount / size:.1f}".removesuffix(".0") + suffix
    return str(amount)


def parse_duration(text: str) -> float:
    """The seconds in a Go duration, such as `90s` or `1h30m`."""
    if not _DURATION.fullmatch(str(text).strip()):
        raise ValueError(f"{text!r} is not a duration; write one like 90s, 10m or 1h30m")
    return math.fsum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(str(text)))


def format_duration(seconds: float) -> str:
    """A Go duration without its zero parts, such as `1h30m` or `2.5s`, to the millisecond."""
    minutes, milliseconds = divmod(round(abs(seconds) * 1000), 60_000)
    parts = zip((*divmod(minutes, 60), milliseconds / 1000), "hms", strict=True)
    text = "".join(f"{count:.15g}{unit}" for count, unit in parts if count)
    return ("-" if seconds < 0 else "") + text if text else "0s"


def parse_allowance(text: str | int) -> Allowance:
    match = re.fullmatch(r"([0-9]+) ?(%?)", str(text).strip())
    if not match or (match[2] and int(match[1]) > 100):
        raise ValueError(f"{text!r} is not a number of nodes or a percentage; write one like 3 or 20%")
    return Allowance(int(match[1]), percent=bool(match[2]))
