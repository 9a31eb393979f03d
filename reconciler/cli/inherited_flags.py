"""The running autoscaler's flags, with those of the command line on top."""

from collections.abc import Callable, Sequence

from reconciler.kube.survey import DISCOVERY_FLAGS, flag_name
from reconciler.model.flags import Configuration, FlagError, parse_command_line


def inherit(running: Sequence[str], given: Sequence[str], note: Callable[[str], None]) -> Configuration:
    """A running flag that cannot be read is noted and left out. A given one is a FlagError."""
    uses: list[list[str]] = []
    for word in running:
        if word.startswith("--") or not uses or (word.startswith("-") and word[1:2].isalpha()):
            uses.append([])
        uses[-1].append(word)
    if any(flag_name(word) in DISCOVERY_FLAGS for word in given):  # These would add up, not override.
        uses = [use for use in uses if flag_name(use[0]) not in DISCOVERY_FLAGS]
    try:
        return parse_command_line([*(word for use in uses for word in use), *given])
    except FlagError:
        parse_command_line(given)
    accepted: list[str] = []
    for use in uses:
        try:
            parse_command_line([*accepted, *use, *given])
        except FlagError as error:
            note(f"One of the autoscaler's flags is left out: {error}")
        else:
            accepted += use
    return parse_command_line([*accepted, *given])
