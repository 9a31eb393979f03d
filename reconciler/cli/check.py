"""The `check` command."""

from collections.abc import Sequence

import click

from reconciler.cli.options import inspection_command


@inspection_command("Check only this namespace's pods.")
def check(namespace: str, output: str, kubeconfig: str | None, context: str | None, flags: Sequence[str]) -> None:
    """Audit the groups, the autoscaler's permissions and the pods' requests, with the fix for each finding.

    It changes nothing, and exits with status 1 if it finds an error.
    """
    from reconciler.cli import inspection_text, printing
    from reconciler.cli.audit import audit
    from reconciler.cli.inspection import inspect

    with inspect(kubeconfig, context, flags) as seen:
        answer = audit(seen, namespace)
    printing.print_answer(answer, output, lambda: inspection_text.print_audit(answer), seen.source, seen.notes.lines)
    if not (answer.groups or answer.pods) and not answer.complete:
        raise click.ClickException("neither groups nor pods could be read, so nothing was checked")
    if any(finding.severity == "error" for finding in answer.findings):
        raise SystemExit(1)
