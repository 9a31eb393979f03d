"""Reads the cluster and the groups once, as the leader sees them, for the commands that only look."""

import gc
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import click

from reconciler.aws.discovery import Discovery, parse_discovery
from reconciler.aws.survey import AwsSurvey
from reconciler.cli.inherited_flags import inherit
from reconciler.cli.main import BadInput
from reconciler.cli.printing import progress
from reconciler.control import handover
from reconciler.control.ledger import Ledger
from reconciler.control.ports import Denied, PortError
from reconciler.core.insight.sight import Sight, look
from reconciler.core.state import ClusterState
from reconciler.kube.api import connect
from reconciler.kube.cluster import KubeCluster
from reconciler.kube.lists import collection_path, list_all
from reconciler.kube.replies import Missing
from reconciler.kube.survey import Installation, find_installations
from reconciler.model.changes import Changed, Keyed, Outdated
from reconciler.model.groups import Group, LaunchFailure
from reconciler.model.manifests import KINDS, NODES, Kind
from reconciler.model.names import REGION
from reconciler.model.nodes import Node
from reconciler.model.options import Options
from reconciler.model.pods import Pod
from reconciler.model.settings import Settings

T = TypeVar("T")

PARALLEL_LISTS = 6


class Notes(logging.Handler):
    """What the reader should know of an answer. The ports' warnings land here too."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.lines: list[str] = []

    def add(self, line: str) -> None:
        if line not in self.lines:
            self.lines.append(line)

    def emit(self, record: logging.LogRecord) -> None:
        self.add(_plain(record.getMessage()))


class Inspection:
    """Use `inspect`. A kind in `needs` must be read; any other that cannot be is noted, and taken to be empty."""

    def __init__(self, kubeconfig: str | None, context: str | None, notes: Notes, say: Callable[[str], None]) -> None:
        self.api, self.notes, self.say = connect(kubeconfig, context), notes, say
        self.state = ClusterState()
        self.installations: list[Installation] = []
        self.cloud: AwsSurvey | None = None
        self.settings, self.options = Settings(), Options()
        self._discovery: Discovery | None = None
        self._unfound = "no autoscaler's Deployment was found"

    @property
    def source(self) -> str:
        """Whose flags these are."""
        return next((f"{each.namespace}/{each.name}" for each in self.installations), "")

    def attempt(self, what: str, read: Callable[[], T]) -> T | None:
        try:
            return read()
        except PortError as error:
            self.notes.add(f"Could not {what}: {_plain(str(error))}")
            return None

    def configure(self, namespace: str, flags: Sequence[str]) -> None:
        self.say("Finding the autoscaler")
        self._unfound += f" in {namespace}" if namespace else ""
        try:
            self.installations = find_installations(self.api, namespace)
        except Denied:
            self._unfound = "you may not list Deployments, to find the autoscaler's flags"
        running = (
            self.installations[0].arguments if self.installations else [f"--namespace={namespace}"] * bool(namespace)
        )
        try:
            configuration = inherit(running, flags, self.notes.add)
            self.settings, self.options = configuration.settings, configuration.options
            options = self.options
            is_told = options.auto_discovery or options.named_groups
            self._discovery = parse_discovery(options.auto_discovery, options.named_groups) if is_told else None
        except ValueError as error:
            raise BadInput(str(error)) from None
        if not self.installations and self._discovery:
            self.notes.add(f"Flags that you did not give have their defaults: {self._unfound}.")

    def read(self, needs: Sequence[type[Keyed]], *, live_prices: bool, cleanup: ExitStack) -> None:
        if Group in needs and not self._discovery:
            raise BadInput(self._no_discovery())
        workers = ThreadPoolExecutor(PARALLEL_LISTS)
        cleanup.callback(workers.shutdown, wait=False, cancel_futures=True)
        lists = {kind.value: workers.submit(self._list, kind) for kind in KINDS}
        self.say("Listing nodes")
        unlisted = self._take(NODES, lists[Node], needs)
        self.say("Reading the groups")
        try:
            self._read_groups(live_prices, cleanup)
        except PortError as error:
            if Group in needs:
                raise
            self.notes.add(f"Could not read the groups: {_plain(str(error))}")
            self.state.apply(Changed(Group, complete=True, unreadable=True))
        for kind in KINDS:
            if kind is not NODES:
                self.say(f"Listing {kind.resource}")
                unlisted += self._take(kind, lists[kind.value], needs)
        if unlisted:
            self.notes.add(f"Could not list {', '.join(unlisted)}, so this leaves them out.")

    def look(self) -> Sight:
        """Plan as the leader would now, with its timers and back-offs."""
        cluster = KubeCluster(self.api, self.options.namespace, self.options.status_config_map)
        recalled = self.attempt("read the leader's timers and back-offs", cluster.recall)
        if recalled == "":
            self.notes.add("No Tidepool has saved timers here, so waits are counted from now.")
        if not any(each.acts for each in self.installations) and self.installations:
            self.notes.add(f"{self.source} has no replicas or is a dry run, so it will not act on any of this.")
        if Pod in self.state.unreadable:
            self.state.apply(Outdated(Pod))
        self.say("Planning")
        now = time.time()
        return look(self.state, handover.restore(recalled or "", now, Ledger()), self.settings, now)

    def _list(self, kind: Kind[Any]) -> list[Keyed]:
        path = collection_path(kind, self.options.namespace if kind.local else "")
        return list_all(self.api, kind, path, kind.field_selector, cached=True)[0]

    def _take(self, kind: Kind[Any], listing: Future[list[Keyed]], needs: Sequence[type[Keyed]]) -> list[str]:
        try:
            self.state.apply(Changed(kind.value, listing.result(), complete=True))
        except (Denied, Missing):
            if kind.value in needs:
                raise
            self.state.apply(Changed(kind.value, complete=True, unreadable=True))
            return [kind.resource]
        return []

    def _read_groups(self, live_prices: bool, cleanup: ExitStack) -> None:
        if not self._discovery:
            raise PortError(self._no_discovery())
        region = next((node.labels[REGION] for node in self.state.all(Node).values() if REGION in node.labels), "")
        cloud = AwsSurvey(self._discovery, region)
        cleanup.callback(cloud.close)
        groups = cloud.groups()
        if live_prices and groups:
            self.say("Reading prices")
            if cloud.await_prices():
                groups = cloud.groups()
            elif not any("bundled" in line for line in self.notes.lines):
                self.notes.add("AWS gave no prices, so the bundled ones for us-east-1 are used.")
        self.cloud = cloud
        self.state.apply(Changed(Group, groups, complete=True))
        since = time.time() - self.settings.provision_seconds
        unfilled = [group.name for group in groups if group.desired > len(group.live)]
        failures = self.attempt("read failed launches", lambda: [cloud.launch_failure(n, since) for n in unfilled])
        self.state.apply(Changed(LaunchFailure, [failure for failure in failures or () if failure]))

    def _no_discovery(self) -> str:
        return f"{self._unfound}; give --node-group-auto-discovery=asg:tag=KEY,... or --nodes=MIN:MAX:NAME"


@contextmanager
def inspect(
    kubeconfig: str | None,
    context: str | None,
    flags: Sequence[str],
    *,
    autoscaler_namespace: str = "",
    needs: Sequence[type[Keyed]] = (),
    live_prices: bool = False,
) -> Iterator[Inspection]:
    """Progress shows until the block ends, so print after it. A PortError becomes one line."""
    notes = Notes()
    with ExitStack() as cleanup:
        if gc.isenabled():  # A large list would set off hundreds of collections, in a process that is soon over.
            gc.disable()
            cleanup.callback(gc.enable)
        logging.getLogger("reconciler").addHandler(notes)
        cleanup.callback(logging.getLogger("reconciler").removeHandler, notes)
        try:
            inspection = Inspection(kubeconfig, context, notes, cleanup.enter_context(progress()))
            inspection.configure(autoscaler_namespace, flags)
            inspection.read(needs, live_prices=live_prices, cleanup=cleanup)
            yield inspection
        except PortError as error:
            raise click.ClickException(_plain(str(error))) from None


def _plain(message: str) -> str:
    """The ports speak to the reconciler's owner, but these are the user's own credentials."""
    return " ".join(message.replace("the reconciler's IAM policy", "your IAM policy").split())
