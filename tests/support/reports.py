"""Passes and outcomes, as the loop would hand them to an observer."""

from reconciler.control.observer import Outcome, Pass
from reconciler.core.state import ClusterState
from reconciler.model.changes import Changed
from reconciler.model.groups import Group, NodeTemplate, Policy
from reconciler.model.nodes import Cause, Node, Removal
from reconciler.model.plan import (
    Backoff,
    Evict,
    Launch,
    Mark,
    NodeCounts,
    Obstacle,
    Plan,
    Refusal,
    Setback,
    Standing,
    Terminate,
    Unplaced,
)
from reconciler.model.pods import Pod, Shape

NOW = 1_798_880_400.0  # 2027-01-02 09:00 UTC
NO_CAPACITY = Backoff(failures=1, failed_at=NOW, until=NOW + 300, code="InsufficientInstanceCapacity", message="No m5.")
TOO_BIG = Refusal(Obstacle.RESOURCES, "needs 8 of cpu, has 2")


def pod(name="web-1", **fields):
    return Pod(key=f"shop/{name}", uid=name, **{"shape": Shape(namespace="shop"), **fields})


def pods(count, name="web"):
    return tuple(pod(f"{name}-{number}") for number in range(count))


def group(name, **fields):
    machine = {"zones": ("a",), "instance_types": ("m5.large",), "cores": 2, "memory_bytes": 2**33, "usd_per_hour": 0.1}
    template = NodeTemplate(labels={}, allocatable={})
    return Group(name=name, policy=Policy(pool=name), template=template, **{"max_size": 9, **machine, **fields})


def standing(healthy=True, growing=False, candidates=0, backoff=None, **counts):
    return Standing(
        healthy=healthy, growing=growing, candidates=candidates, backoff=backoff, counts=NodeCounts(**counts)
    )


def run(after=0, known=(), pending=(), **plan):
    state = ClusterState()
    state.apply(Changed(Group, known, complete=True))
    state.apply(Changed(Pod, pending, complete=True))
    plan = Plan(**{"cluster": standing(), "wake_at": NOW + after + 10, **plan})
    return Pass(snapshot=state, plan=plan, now=NOW + after, took_seconds=0.02)


def unplaced(waiting, refusal=TOO_BIG):
    return Unplaced(shape=waiting[0].shape, pods=waiting, refusals={"web-a": refusal})


def setback(timed_out=False):
    return Setback(group="web-a", backoff=NO_CAPACITY, timed_out=timed_out)


def done(action, after=0, error=None):
    return Outcome(action=action, now=NOW + after, error=error)


def launch(count=2, waiting=()):
    return Launch(group="web-a", count=count, size_before=4, pods=waiting, purpose="pending pods")


def mark(phase, why="", was=None):
    def removal(phase):
        return phase and Removal(cause=Cause.UNDERUSED, phase=phase, since=NOW)

    return Mark(node=Node(name="n1", removal=removal(was)), removal=removal(phase), why=why)


def evict(**fields):
    return Evict(pod=pod(node_name="n1", **fields), cause=Cause.UNDERUSED)


def terminate(cause=Cause.UNDERUSED):
    node = None if cause is Cause.NEVER_JOINED else Node(name="n1")
    return Terminate(group="web-a", instance_id="i-1", node=node, cause=cause)
