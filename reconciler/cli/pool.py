"""The `pool` commands. They only write tags: the reconciler does the work, so no node goes undrained."""

from collections.abc import Callable, Mapping
from typing import Any

import click

from reconciler.cli.main import BadInput
from reconciler.control.ports import PortError
from reconciler.model.lifecycle import RETIRING_TAG
from reconciler.model.phrases import counted
from reconciler.model.tags import AUTOSCALING_TAG, ROLLOUT_TAG, SIZE_TAG, cluster_tag, read_tags

_MANAGED_TAG = "eks:nodegroup-name"
_CLUSTER_PREFIX = cluster_tag("")


class Pool:
    """A pool as its groups' tags describe it."""

    def __init__(self, name: str, cluster: str | None) -> None:
        from reconciler.aws.pools import Pools

        self.name = name
        try:
            self._pools = Pools()
            found = self._pools.groups_of(name)
        except PortError as error:
            raise click.ClickException(str(error)) from None
        self.groups = [
            group
            for group in found
            if RETIRING_TAG not in group.tag_values and (not cluster or cluster_tag(cluster) in group.tag_values)
        ]
        self._check_found(cluster)
        policies = [read_tags(group.name, group.tag_values).policy for group in self.groups]
        self.declared = policies[0].declared
        self.autoscaling = any(policy.autoscaling for policy in policies)
        self.size = sum(group.desired_capacity for group in self.groups)
        self.least = max(policies[0].pool_min_nodes, sum(group.min_size for group in self.groups))
        stated = policies[0].pool_max_nodes
        self.most = sum(group.max_size for group in self.groups) if stated is None else stated

    def retag(self, tags: Mapping[str, str | None]) -> None:
        try:
            self._pools.retag(self.groups, tags)
        except PortError as error:
            raise click.ClickException(f"{error}. Some groups may have changed: run the command again") from None

    def note_drift(self, what: str) -> None:
        if self.declared:
            click.echo(f"`pulumi up --refresh` {what}, and a plain `pulumi up` may.")

    def _check_found(self, cluster: str | None) -> None:
        if not self.groups:
            where = f"cluster {cluster} in {self._pools.region}" if cluster else self._pools.region
            raise BadInput(f"{where} has no pool or Auto Scaling group named {self.name!r}; check AWS_REGION")
        clusters = {
            key.removeprefix(_CLUSTER_PREFIX)
            for group in self.groups
            for key, value in group.tag_values.items()
            if key.startswith(_CLUSTER_PREFIX) and value == "owned"
        }
        if len(clusters) > 1 and not cluster:
            raise BadInput(f"{' and '.join(sorted(clusters))} each have a pool {self.name}; choose with --cluster")


def _of_a_pool(command: Callable[..., Any]) -> Callable[..., Any]:
    option = click.option("--cluster", metavar="NAME", help="Needed when several clusters have a pool of this name.")
    return click.argument("name")(option(command))


@click.group()
def pool() -> None:
    """Resize a pool by hand, or switch its autoscaling or its rollouts.

    These use your AWS credentials and AWS_REGION. NAME is a pool of the stack, or an adopted Auto Scaling group.
    """


@pool.command()
@_of_a_pool
@click.argument("size", type=click.IntRange(min=0))
def resize(name: str, size: int, cluster: str | None) -> None:
    """Hold a pool at SIZE nodes. To shrink it, the oldest are drained first."""
    found = Pool(name, cluster)
    limits = "minSize and maxSize in the stack file" if found.declared else "the group's minimum and maximum"
    if found.autoscaling:
        raise BadInput(
            f"{name} is autoscaled, so a size of {size} would not stick. "
            f"Run `tidepool pool autoscaling {name} off` first, or change {limits}"
        )
    if not found.least <= size <= found.most:
        raise BadInput(f"{name} may have {found.least} to {found.most} nodes; for {size}, change {limits}")
    found.retag({SIZE_TAG: str(size)})
    how = " The oldest are drained first, as their pods find room." if size < found.size else ""
    click.echo(f"{name} has {counted(found.size, 'node')}, and the reconciler will hold it at {size}.{how}")
    found.note_drift("forgets this size")


@pool.command()
@_of_a_pool
@click.argument("state", type=click.Choice(["on", "off"]))
def autoscaling(name: str, state: str, cluster: str | None) -> None:
    """Let a pool follow its pods, or hold it at its present size."""
    found = Pool(name, cluster)
    if state == "on":
        found.retag({AUTOSCALING_TAG: None, SIZE_TAG: None})
        click.echo(f"{name} is autoscaled, from {found.least} to {counted(found.most, 'node')}.")
    elif not found.autoscaling:
        click.echo(f"Autoscaling is already off for {name}.")
        return
    else:
        size = min(max(found.size, found.least), found.most)
        found.retag({AUTOSCALING_TAG: "false", SIZE_TAG: str(size)})
        click.echo(f"{name} is held at {counted(size, 'node')}. Change that with `tidepool pool resize {name} N`.")
    found.note_drift("restores the stack's `autoscaling`")


@pool.command()
@_of_a_pool
@click.argument("state", type=click.Choice(["on", "off"]))
def rollout(name: str, state: str, cluster: str | None) -> None:
    """Replace a pool's outdated nodes, or stop doing so. It is on for the stack's pools, and off for adopted groups."""
    found = Pool(name, cluster)
    if any(_MANAGED_TAG in group.tag_values for group in found.groups):
        raise BadInput(f"EKS replaces the nodes of {name} itself; use `aws eks update-nodegroup-version`")
    is_default = (state == "on") == found.declared
    found.retag({ROLLOUT_TAG: None if is_default else str(state == "on").lower()})
    click.echo(f"The outdated nodes of {name} will {'be replaced, new node first' if state == 'on' else 'stay'}.")
    if not is_default:
        found.note_drift("turns rollouts on again")
