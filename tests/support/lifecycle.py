"""What users and AWS do to a simulated pool in the course of its life."""

from msgspec.structs import replace

from reconciler.model.lifecycle import Notice
from reconciler.model.nodes import Cause, Phase, Removal

KEEP = {"cluster-autoscaler.kubernetes.io/safe-to-evict": "false"}


def edit_node(sim, name, **changes):
    node = sim.cluster.store.nodes[name]
    if (edited := replace(node, **changes)) != node:
        sim.cluster.store.put(edited)


def request_drain(sim, name):
    edit_node(sim, name, removal=Removal(cause=Cause.REQUESTED, phase=Phase.MAKING_ROOM, since=sim.agenda.now))


def tag(sim, where=None, **policy):
    for name in sim.groups(**where or {}):
        sim.cloud.tag(name, **policy)


def update_template(sim, **template):
    for name in sim.groups():
        sim.cloud.update_template(name, **template)


def notify(sim, node, kind, **fields):
    key = f"{kind} of {node.name} at {sim.agenda.now}"
    sim.process.notify(Notice(key=key, instance_id=node.instance_id, kind=kind, **fields))


def marked(sim):
    return {node.name: node.removal for node in sim.nodes() if node.removal}


def outdated(sim):
    return sum(instance.outdated for group in sim.cloud.truth.values() for instance in group.live)


def names(nodes):
    return [node.name for node in nodes]
