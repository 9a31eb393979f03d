"""The `webhook` command. It follows no pods, and loads neither NumPy nor boto3."""

import sys

import click

from reconciler.cli.log import start_logging
from reconciler.cli.main import BadInput
from reconciler.cli.process import Process
from reconciler.model import flag_types
from reconciler.model.options import Options
from reconciler.model.vertical import WEBHOOK_PORT

SWITCH_SECONDS = 0.0005  # How long a watch that is decoding may keep a review waiting, at each of its turns.


@click.command()
@click.option("--address", default=f":{WEBHOOK_PORT}", metavar="HOST:PORT", show_default=True, help="Where to listen.")
@click.option("-n", "--namespace", default=Options().namespace, show_default=True, help="Of its Secret and Lease.")
@click.option("--kubeconfig", metavar="FILE", help="For running outside the cluster.")
@click.option("--context", help="The kubeconfig context, if not the current one.")
@click.option("--logging-format", type=click.Choice(["text", "json"]), default="text", help="Of each log line.")
def webhook(address: str, namespace: str, kubeconfig: str | None, context: str | None, logging_format: str) -> None:
    """Serve the admission webhook that gives new pods their VPA's recommendation."""
    from reconciler.cli.webhook_upkeep import Webhook
    from reconciler.control.ports import PortError
    from reconciler.kube.api import connect

    try:
        listen_at = flag_types.ADDRESS.parse(address)
    except ValueError:
        raise BadInput(f"--address is {address!r}; give HOST:PORT or :PORT") from None
    try:
        api = connect(kubeconfig, context)
    except PortError as error:
        raise BadInput(str(error)) from None
    start_logging(logging_format, Options().verbosity)
    sys.setswitchinterval(SWITCH_SECONDS)
    process = Process()
    with process.until_stopped():
        Webhook(api, namespace, listen_at).run(process.stopping)
    process.exit()
