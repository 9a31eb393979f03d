"""The `tidepool` command. It imports little, so that help and mistakes are answered at once."""

import os
from importlib import import_module

import click

from reconciler.model.flag_table import FLAGS_BY_TOPIC, Flag
from reconciler.model.flags import FlagError, default_of, parse_command_line

# Each is the function of that name in the module of that name.
COMMANDS = {
    "simulate": "Run a scenario, or replay a saved cluster on a stack's pools, with no cluster or credentials.",
    "check": "Audit groups, permissions and requests, with the fix for each finding.",
    "status": "Show each pool by zone: size, limits, use, back-off and recent activity.",
    "explain": "Say why a pod is pending, or why a node is still there.",
    "cost": "Show the bill by pool, the lower bound, and what keeps idle nodes.",
    "recommend": "List each VPA's current and recommended requests, with the monthly saving.",
    "webhook": "Serve the admission webhook that sizes new pods.",
    "pool": "Resize a pool by hand, or switch its autoscaling or its rollouts.",
    "node": "Protect a node, or have it drained and terminated.",
}
HELP_OPTIONS = ["-h", "--help"]


class BadInput(click.ClickException):
    """One line, without the usage text that click adds to its own errors."""

    exit_code = 2


class Tidepool(click.Group):
    """Loads commands on demand, and leaves the loop's flags, which are in Go's syntax, to their own parser."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            raise BadInput(f"unknown command {cmd_name!r}: give {', '.join(COMMANDS)}, or only flags to run the loop")
        command: click.Command = getattr(import_module(f"reconciler.cli.{cmd_name}"), cmd_name)
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and not args[0].startswith("-"):
            return super().parse_args(ctx, args)
        ctx.obj = args
        return super().parse_args(ctx, [arg for arg in args if arg in (*HELP_OPTIONS, "--version")])

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))
        click.Command.format_options(self, ctx, formatter)
        for topic, flags in FLAGS_BY_TOPIC.items():
            with formatter.section(topic):
                formatter.write_dl([_help_row(flag) for flag in flags], col_max=40)


def _help_row(flag: Flag) -> tuple[str, str]:
    usage = f"--{flag.name}={flag.type.placeholder}".removesuffix("=")
    default = default_of(flag)
    repeatable = " Repeatable." if flag.type.repeatable else ""
    return usage, flag.help + repeatable + (f" [{default}]" if default else "")


@click.group(
    cls=Tidepool,
    invoke_without_command=True,
    subcommand_metavar="| COMMAND [ARGS]...",
    context_settings={"help_option_names": HELP_OPTIONS, "max_content_width": 120},
)
@click.version_option(package_name="tidepool")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Resize the node pools of an EKS cluster. With no command, run the loop.

    Flags are written as for Cluster Autoscaler: --name=value, --name value, and --name or --name=false for a switch.
    Its flags that are not listed here are accepted, and named at start-up as not acted on.
    """
    if ctx.invoked_subcommand:
        return
    try:
        configuration = parse_command_line(ctx.obj)
    except FlagError as error:
        if command := next((word for word in ctx.obj if word in COMMANDS), None):  # kubectl takes flags anywhere.
            raise BadInput(f"put the command before its flags: tidepool {command} ...") from None
        raise BadInput(str(error)) from None

    from reconciler.cli.run import run

    run(configuration)


# The arrays are small: a pool of BLAS threads would only cost start-up time and memory.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
