"""The `node` commands. They only annotate a Node: the reconciler does the work."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from reconciler.cli.main import BadInput
from reconciler.cli.options import cluster_options
from reconciler.control.ports import PortError
from reconciler.core.causes import TERMS
from reconciler.model.nodes import Cause, Phase, Removal

if TYPE_CHECKING:
    from reconciler.kube.nodes import NamedNode


def _of_a_node(command: Callable[..., Any]) -> Callable[..., Any]:
    return click.argument("name")(cluster_options(command))


@contextmanager
def _found(name: str, kubeconfig: str | None, context: str | None) -> Iterator["NamedNode"]:
    from reconciler.kube.api import connect
    from reconciler.kube.nodes import NamedNode, NoSuchNode

    try:
        yield NamedNode(connect(kubeconfig, context), name.removeprefix("node/"))
    except NoSuchNode as error:
        raise BadInput(str(error)) from None
    except PortError as error:
        raise click.ClickException(str(error)) from None


@click.group()
def node() -> None:
    """Protect a node, or have it drained and terminated."""


@node.command()
@_of_a_node
def protect(name: str, kubeconfig: str | None, context: str | None) -> None:
    """Keep a node from scale-down, consolidation, rollouts and repair. AWS can still take it."""
    with _found(name, kubeconfig, context) as found:
        removal = found.protect(True).removal
    if removal and (removal.phase is Phase.TERMINATING or not TERMS[removal.cause].kept_by):
        raise click.ClickException(f"{name} is annotated, but too late: it is going ({removal.cause})")
    click.echo(f"{name} is protected." + (" Its drain will stop." if removal else ""))


@node.command()
@_of_a_node
def unprotect(name: str, kubeconfig: str | None, context: str | None) -> None:
    """Let a node be removed again."""
    with _found(name, kubeconfig, context) as found:
        found.protect(False)
    click.echo(f"{name} is not protected.")


@node.command()
@_of_a_node
@click.option("--cancel", is_flag=True, help="Take the request back, and return the node to service.")
def drain(name: str, kubeconfig: str | None, context: str | None, cancel: bool) -> None:
    """Make room for a node's pods, evict them, and terminate it."""
    with _found(name, kubeconfig, context) as found:
        click.echo(_cancel(found) if cancel else _request(found))


def _request(found: "NamedNode") -> str:
    node = found.read()
    if not node.instance_id:
        raise BadInput(f"{node.name} is not an EC2 instance, so Tidepool cannot remove it")
    if node.protected:
        raise BadInput(f"{node.name} is protected; run `tidepool node unprotect {node.name}` first")
    if node.removal:
        return f"{node.name} is already going ({node.removal.cause}, {node.removal.phase})."
    found.mark(node, Removal(cause=Cause.REQUESTED, phase=Phase.MAKING_ROOM, since=time.time()))
    return (
        f"The reconciler will make room for the pods of {node.name}, drain it and terminate it.\n"
        "Whatever it waits for is under `removals` in its status ConfigMap."
    )


def _cancel(found: "NamedNode") -> str:
    node = found.read()
    if node.removal is None or node.removal.cause is not Cause.REQUESTED:
        raise BadInput(f"no drain was requested for {node.name}; to stop another kind, use `tidepool node protect`")
    if node.removal.phase is Phase.TERMINATING:
        raise click.ClickException(f"it is too late: {node.name} is being terminated")
    found.mark(node, None)
    return f"{node.name} is back in service."
