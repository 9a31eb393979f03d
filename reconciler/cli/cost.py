"""The `cost` command."""

from collections.abc import Sequence

from reconciler.cli.options import inspection_command


@inspection_command("Where the autoscaler runs, if it has to be told.")
def cost(namespace: str, output: str, kubeconfig: str | None, context: str | None, flags: Sequence[str]) -> None:
    """Show the bill by pool, its distance from the lower bound, and what keeps idle nodes, dearest first."""
    from reconciler.cli import inspection_text, printing
    from reconciler.cli.inspection import inspect
    from reconciler.core.insight.cost import take_cost
    from reconciler.model.groups import Group
    from reconciler.model.nodes import Node
    from reconciler.model.pods import Pod

    needs = (Node, Pod, Group)
    with inspect(kubeconfig, context, flags, autoscaler_namespace=namespace, needs=needs, live_prices=True) as seen:
        sight = seen.look()
        seen.say("Working out the lower bound")
        answer = take_cost(sight)
    printing.print_answer(answer, output, lambda: inspection_text.print_cost(answer), seen.source, seen.notes.lines)
