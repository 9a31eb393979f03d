"""Reads the VPAs, and prints what following them would save."""

from collections.abc import Sequence
from urllib.parse import quote

import click

from reconciler.cli.main import BadInput
from reconciler.cli.printing import print_json, table, usd
from reconciler.control.ports import PortError
from reconciler.core.vertical.rulebook import OPERATED, Rulebook
from reconciler.core.vertical.savings import Saving, savings
from reconciler.kube.api import Api, connect
from reconciler.kube.lists import collection_path, list_all
from reconciler.kube.replies import Missing
from reconciler.model.changes import Changed
from reconciler.model.manifests import KINDS, NODES, PODS
from reconciler.model.manifests.vertical import RULES
from reconciler.model.names import CPU, MEMORY
from reconciler.model.quantities import format_amount


def show_savings(namespace: str, output: str, kubeconfig: str | None, context: str | None) -> None:
    try:
        found = _read(connect(kubeconfig, context), quote(namespace, safe=""))
    except Missing:
        raise BadInput("this cluster has no VerticalPodAutoscaler API; the Autoscaler component installs it") from None
    except PortError as error:
        raise click.ClickException(str(error)) from None
    if output == "json":
        print_json(found)
    elif found:
        _print(found)
    else:
        click.echo(
            'No VPA has both pods and a recommendation. One with updateMode "Off" recommends and changes nothing.'
        )


def _read(api: Api, namespace: str) -> list[Saving]:
    rulebook = Rulebook()
    for kind in (*RULES, *(kind for kind in KINDS if kind.value in OPERATED)):
        rulebook.apply(Changed(kind.value, list_all(api, kind, collection_path(kind, namespace), "")[0]))
    pods = list_all(api, PODS, collection_path(PODS, namespace), PODS.field_selector, cached=True)[0]
    nodes = list_all(api, NODES, collection_path(NODES), "", cached=True)[0]
    return savings(pods, {node.name: node for node in nodes}, rulebook)


def _print(found: Sequence[Saving]) -> None:
    rows = []
    for one in found:
        notes = one.conditions + [f"{one.unpriced_pods} not priced"] * bool(one.unpriced_pods)
        cpu = _change(CPU, one.millicores, one.recommended_millicores)
        memory = _change(MEMORY, one.memory_bytes, one.recommended_memory_bytes)
        rows.append((one.vpa, one.mode, one.pods, cpu, memory, usd(one.usd_per_month), ", ".join(notes)))
    numbers = ("PODS", "CPU", "MEMORY", "SAVING/MONTH")
    table(("VPA", "MODE", *numbers, "NOTES"), rows, numbers=numbers)
    click.echo(f"\nIn all {usd(sum(one.usd_per_month for one in found))} a month, at list prices.")


def _change(resource: str, old: int, new: int) -> str:
    return " -> ".join(dict.fromkeys(format_amount(resource, amount) for amount in (old, new)))
