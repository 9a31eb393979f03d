"""Options that several commands share, spelt as kubectl spells them."""

from collections.abc import Callable
from typing import Any

import click

Command = Callable[..., Any]


def cluster_options(command: Command) -> Command:
    command = click.option("--context", metavar="NAME", help="The kubeconfig context, if not the current one.")(command)
    return click.option("--kubeconfig", metavar="FILE", help="Instead of $KUBECONFIG or ~/.kube/config.")(command)


def namespace_option(meaning: str) -> Callable[[Command], Command]:
    return click.option("-n", "--namespace", metavar="NAME", default="", help=meaning)


def output_option(command: Command) -> Command:
    forms = click.Choice(["text", "json"])
    return click.option("-o", "--output", type=forms, default="text", help="Text, or JSON for scripts.")(command)


def inspection_command(namespace_meaning: str, subject: str = "") -> Callable[[Command], click.Command]:
    """A read-only command that plans, and so also takes the loop's flags. A `subject` comes among them."""

    def decorate(command: Command) -> click.Command:
        usage = f"{subject} [--FLAG=VALUE]...".strip()
        command = click.argument("flags", nargs=-1, type=click.UNPROCESSED, metavar=usage)(command)
        return click.command(
            context_settings={"ignore_unknown_options": True},
            epilog="The loop's flags are read from the autoscaler's Deployment. Any that you give override them.",
        )(namespace_option(namespace_meaning)(output_option(cluster_options(command))))

    return decorate
