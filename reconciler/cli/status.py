"""The `status` command."""

from collections.abc import Sequence

from reconciler.cli.options import inspection_command

ACTIVITIES = 8


@inspection_command("Where the autoscaler runs, if it has to be told.")
def status(namespace: str, output: str, kubeconfig: str | None, context: str | None, flags: Sequence[str]) -> None:
    """Show each pool by zone: size, limits, use, back-off, rollout and recent scaling activity."""
    from reconciler.cli import inspection_text, printing
    from reconciler.cli.inspection import inspect
    from reconciler.core.insight.status import take_status
    from reconciler.model.groups import Group
    from reconciler.model.nodes import Node

    with inspect(kubeconfig, context, flags, autoscaler_namespace=namespace, needs=(Node, Group)) as seen:
        sight, groups = seen.look(), seen.state.all(Group)
        activities = seen.attempt(
            "read recent activity", lambda: seen.cloud and seen.cloud.activities(groups, ACTIVITIES)
        )
        answer = take_status(sight, activities or [])
    now = sight.situation.now
    printing.print_answer(
        answer, output, lambda: inspection_text.print_status(answer, now), seen.source, seen.notes.lines
    )
