"""The `recommend` command."""

import click

from reconciler.cli.options import cluster_options, namespace_option, output_option


@click.command()
@namespace_option("Only this namespace.")
@output_option
@cluster_options
def recommend(namespace: str, output: str, kubeconfig: str | None, context: str | None) -> None:
    """List each VPA's current and recommended requests for one pod, and the monthly saving, largest first."""
    from reconciler.cli.savings import show_savings

    show_savings(namespace, output, kubeconfig, context)
