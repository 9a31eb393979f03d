"""The `explain` commands."""

from collections.abc import Collection, Sequence
from difflib import get_close_matches

import click

from reconciler.cli.main import BadInput
from reconciler.cli.options import inspection_command


@click.group()
def explain() -> None:
    """Say why a pod is pending, or why a node is still there."""


@inspection_command("The pod's namespace, if several have a pod of this name.", "NAME")
def pod(namespace: str, output: str, kubeconfig: str | None, context: str | None, flags: Sequence[str]) -> None:
    """Give each pool's verdict on a pending pod, with AWS's error and the next retry."""
    from reconciler.cli import explain_text, printing
    from reconciler.cli.inspection import inspect
    from reconciler.core.insight.pod import explain_pod
    from reconciler.model.groups import Group
    from reconciler.model.nodes import Node
    from reconciler.model.pods import Pod

    name, flags = _name_and_flags(flags)
    with inspect(kubeconfig, context, flags, needs=(Node, Pod, Group), live_prices=True) as seen:
        pods = seen.state.all(Pod)
        found = pods[find_pod(name, namespace, pods)]
        sight = seen.look()
        answer = explain_pod(sight, found)
    now = sight.situation.now
    printing.print_answer(answer, output, lambda: explain_text.print_pod(answer, now), seen.source, seen.notes.lines)


@inspection_command("Where the autoscaler runs, if it has to be told.", "NAME")
def node(namespace: str, output: str, kubeconfig: str | None, context: str | None, flags: Sequence[str]) -> None:
    """Say what keeps a node, and until when. NAME may be its instance id."""
    from reconciler.cli import explain_text, printing
    from reconciler.cli.inspection import inspect
    from reconciler.core.insight.node import explain_node
    from reconciler.model.groups import Group
    from reconciler.model.nodes import Node
    from reconciler.model.pods import Pod

    name, flags = _name_and_flags(flags)
    name, needs = name.removeprefix("node/"), (Node, Pod, Group)
    with inspect(kubeconfig, context, flags, autoscaler_namespace=namespace, needs=needs, live_prices=True) as seen:
        nodes = seen.state.all(Node)
        found = nodes.get(name) or (seen.state.nodes_by_instance.get(name) if name else None)
        if found is None:
            raise BadInput(f"there is no node named {name!r}{_hint(name, nodes)}")
        sight = seen.look()
        answer = explain_node(sight, found)
    now = sight.situation.now
    printing.print_answer(answer, output, lambda: explain_text.print_node(answer, now), seen.source, seen.notes.lines)


explain.add_command(pod)
explain.add_command(node)


def find_pod(name: str, namespace: str, keys: Collection[str]) -> str:
    """NAME may also be `pod/NAME` or `NAMESPACE/NAME`."""
    if name in keys and not namespace:
        return name
    name = name.removeprefix("pod/")
    within = [key for key in keys if not namespace or key.startswith(f"{namespace}/")]
    found = sorted(key for key in within if name in (key, key.partition("/")[2]))
    if len(found) > 1:
        raise BadInput(f"{len(found)} namespaces have a pod named {name!r}; choose with -n, as in {found[0]}")
    if not found:
        where = f" in {namespace}" if namespace else ""
        raise BadInput(f"there is no unfinished pod named {name!r}{where}{_hint(name, within)}")
    return found[0]


def _name_and_flags(given: Sequence[str]) -> tuple[str, Sequence[str]]:
    words = list(given)
    names = [word for word in words if not word.startswith("-")]
    if not names:
        raise BadInput("give the NAME to explain")
    words.remove(names[0])
    return names[0], words


def _hint(name: str, known: Collection[str]) -> str:
    begun = [each for each in known if name and each.rpartition("/")[2].startswith(name)]
    nearest = sorted(begun) or get_close_matches(name, list(known)[:5000], n=1)
    return f"; did you mean {nearest[0]}?" if nearest else ""
