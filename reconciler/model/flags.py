"""Reads flags, from a command line in Go's syntax or from a mapping in a stack file or scenario."""

import csv
from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import Struct

from reconciler.model.flag_table import FLAGS_BY_TOPIC, Flag
from reconciler.model.flag_types import SWITCH
from reconciler.model.options import Options
from reconciler.model.settings import Settings

FLAGS = {name: flag for flags in FLAGS_BY_TOPIC.values() for flag in flags for name in (flag.name, *flag.aliases)}

IGNORED = {
    row["flag"]: row["takes"] == "value"
    for row in csv.DictReader(Path(__file__).with_name("ignored_flags.csv").read_text().splitlines())
}
"""Cluster Autoscaler's other flags, of 1.36 and earlier, and whether each takes a value."""


class FlagError(ValueError):
    """Its message is one line that names the flag and the fix."""


class Configuration(Struct, frozen=True, kw_only=True):
    settings: Settings
    options: Options
    ignored: tuple[str, ...]  # The flags given that are accepted but not acted on.


def settings_from(values: Mapping[str, object]) -> Settings:
    """Check flags given by name, without dashes. A value is text, a number, a boolean, or a list for several uses."""
    return _configure(use for name, value in values.items() for use in _uses_in(_known(str(name)), value)).settings


def parse_command_line(arguments: Sequence[str]) -> Configuration:
    return _configure(_uses_on_command_line(arguments))


def default_of(flag: Flag) -> str:
    """As it would be written on the command line."""
    holder = Settings() if flag.field in Settings.__struct_fields__ else Options()
    return flag.type.show(getattr(holder, flag.field))


def _uses_in(name: str, value: object) -> Iterator[tuple[str, str]]:
    texts = []
    for item in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(item, str | int | float):
            raise FlagError(f"--{name} needs a plain value, not {'nothing' if item is None else 'a nested one'}")
        # Pulumi hands whole numbers over as floats.
        texts.append(str(int(item) if isinstance(item, float) and item.is_integer() else item))
    if name in FLAGS and not FLAGS[name].type.repeatable:
        texts = [",".join(texts)]  # So that a list of expanders is a chain.
    return ((name, text) for text in texts)


def _uses_on_command_line(arguments: Sequence[str]) -> Iterator[tuple[str, str]]:
    remaining = iter(arguments)
    name = ""
    for argument in remaining:
        if not argument.startswith("-"):
            hint = f"--{name}={argument}" if name and not _takes_value(name) else "flags as --name=value"
            raise FlagError(f"unexpected argument {argument!r}: write {hint}")
        if argument.startswith("-v") and argument[2:].isdigit():
            argument = f"-v={argument[2:]}"
        written, equals, text = argument.lstrip("-").partition("=")
        name = _known(written)
        if not equals:
            text = _value_after(name, next(remaining, None)) if _takes_value(name) else "true"
        yield name, text


def _value_after(name: str, argument: str | None) -> str:
    if argument is None or argument.startswith("--"):
        raise FlagError(f"--{name} needs a value: write --{name}=VALUE")
    return argument


def _takes_value(name: str) -> bool:
    return FLAGS[name].type is not SWITCH if name in FLAGS else IGNORED[name]


def _known(written: str) -> str:
    name = written.replace("_", "-")
    if name in FLAGS or name in IGNORED:
        return name
    if " " in name and (first := name.split(" ")[0]) in FLAGS:
        raise FlagError(f"{'--' + written!r} is one argument with a space in it: write --{first}=VALUE")
    nearest = get_close_matches(name, [*FLAGS, *IGNORED], n=1)
    hint = f"did you mean --{nearest[0]}?" if nearest else "`tidepool --help` lists them"
    raise FlagError(f"unknown flag {'--' + written!r}: {hint}")


def _configure(uses: Iterable[tuple[str, str]]) -> Configuration:
    fields: dict[str, Any] = {}
    ignored: dict[str, None] = {}
    for name, text in uses:
        if flag := FLAGS.get(name):
            try:
                value = flag.type.parse(text.strip())
            except ValueError:
                raise FlagError(f"--{name} must be {flag.type.expected}, not {text!r}") from None
            fields[flag.field] = fields.get(flag.field, ()) + value if flag.type.repeatable else value
        else:
            ignored[name] = None
    settings = Settings(**{field: fields.pop(field) for field in Settings.__struct_fields__ if field in fields})
    options = Options(**fields)
    _check_together(settings, options)
    return Configuration(settings=settings, options=options, ignored=tuple(ignored))


def _check_together(settings: Settings, options: Options) -> None:
    if options.max_inactivity_seconds <= settings.scan_interval_seconds:
        raise FlagError("--max-inactivity must be longer than --scan-interval, or the health check would fail")
    if not options.lease_retry_seconds < options.renew_deadline_seconds < options.lease_seconds:
        raise FlagError(
            "--leader-elect-renew-deadline must be longer than --leader-elect-retry-period "
            "and shorter than --leader-elect-lease-duration"
        )
