"""An exception in a pass ends the process, and its successor reads the same objects. So no mix of them may raise."""

from random import Random

import pytest
from msgspec.structs import replace

from reconciler.control import handover
from reconciler.control.observer import Pass
from reconciler.control.retirement import report_on
from reconciler.control.status import StatusWriter
from reconciler.model.changes import Changed
from reconciler.model.groups import Allowance, Group, Instance, NodeTemplate
from reconciler.model.lifecycle import Notice
from reconciler.model.manifests import read
from reconciler.model.names import HOSTNAME, REMOVAL_TAINT
from reconciler.model.nodes import Cause, Node, Phase, Removal, Taint
from reconciler.model.plan import Evict, Mark, Terminate
from reconciler.model.pods import Pod
from tests.support.planned import NOW, Planned, timestamp
from tests.support.simulated import apart_from, bare_pod, spread

NAMES = "abcdef"
TIMES = (0, NOW - 5000, NOW, NOW + 5000, -1e300, 1e300)


def usually(random, usual, *odd):
    return usual if random.random() < 0.75 else random.choice(odd)


def odd_group(random, group):
    """Its instances may be in another group too, as they are while one is moved."""
    instances = [
        Instance(
            id=f"i-{name}",
            instance_type=usually(random, "m6i.large", "", "unheard.of"),
            state=usually(random, "live", "leaving", "aside"),
            **{flag: random.random() < 0.3 for flag in ("protected", "outdated", "held")},
        )
        for name in random.sample(NAMES, random.randint(0, 4))
    ]
    policy = {
        "declared": usually(random, True, False),
        "retiring": usually(random, None, "drain", "force", "detach"),
        "pool_min_nodes": usually(random, 0, 3, 200),
        "pool_max_nodes": usually(random, 100, None, 0, 2),
        "disruption_budget": usually(random, None, Allowance(0)),
    }
    fields = {
        "zones": usually(random, group.zones, ("",), ("us-east-1a", "us-east-1c")),  # As aws/ gives no zones.
        "instance_types": usually(random, group.instance_types, ()),
        "desired": usually(random, len(instances), 0, 9),
        "min_size": usually(random, 0, 2),
        "max_size": usually(random, 100, 0, 2),
    }
    if random.random() < 0.1:
        fields |= {"template": NodeTemplate(labels={}, allocatable={}), "cores": 0, "unusable": "its size is unknown"}
    return replace(group, instances=tuple(instances), policy=replace(group.policy, **policy), **fields)


def odd_node(random, name, template):
    cause, phase, size = random.choice(list(Cause)), random.choice(list(Phase)), random.choice([-1, 0, 2, 10**18])
    return Node(
        name=name,
        instance_id=usually(random, f"i-{name}", "", "i-a"),
        labels=usually(random, {**template.labels, HOSTNAME: name}, {}),
        allocatable=usually(random, template.allocatable, {}),
        taints=usually(random, (), (Taint(REMOVAL_TAINT),), (Taint("node.kubernetes.io/not-ready"),)),
        created_at=usually(random, 0, NOW, NOW + 5000),
        ready_changed_at=usually(random, 0, NOW),
        removal=usually(random, None, Removal(cause=cause, phase=phase, since=random.choice(TIMES), group_size=size)),
        malformed="unreadable" if random.random() < 0.05 else "",
        **{flag: usually(random, flag == "ready", True, False) for flag in ("ready", "cordoned", "protected")},
    )


def odd_pod(random, number):
    """Its node, or the one that it is nominated for, may not exist."""
    spec = {"priority": usually(random, 0, -100, 100), "nodeName": random.choice([*NAMES, "", "", "unknown"])}
    spec |= usually(random, {}, spread("shop"), apart_from("shop"))
    pod = bare_pod(f"pod-{number}", cpu=usually(random, "400m", "0", "900"), labels={"app": "shop"}, **spec)
    if kind := usually(random, "ReplicaSet", "", "StatefulSet", "DaemonSet"):
        pod["metadata"]["ownerReferences"] = [{"kind": kind, "name": "shop", "uid": kind, "controller": True}]
    pod["metadata"] |= usually(random, {}, {"deletionTimestamp": timestamp(NOW)})
    return read(pod | {"status": {"nominatedNodeName": usually(random, "", *NAMES, "unknown")}})


def change_something(random, cluster, groups):
    name, group = random.choice(NAMES), random.choice(groups)
    kind = random.choice(["warning", "advice", "maintenance", "ending"])
    notice = Notice(key=name, instance_id=f"i-{name}", kind=kind, due_at=random.choice(TIMES))
    pod = odd_pod(random, random.randrange(12))
    value = random.choice([odd_group(random, group), odd_node(random, name, group.template), notice, pod])
    cluster.state.apply(usually(random, Changed(type(value), [value]), Changed(type(value), removed=[value.key])))


@pytest.mark.parametrize("seed", range(100))
def test_no_mix_of_odd_objects_stops_the_loop_or_touches_an_unreadable_node(seed):
    random = Random(seed)
    timers = {"unneeded_seconds": 0, "delay_after_add_seconds": 0, "delay_after_failure_seconds": 0}
    cluster = Planned(zones=("us-east-1a", "us-east-1b"), consolidate=bool(seed % 2), **timers)
    groups = list(cluster.state.all(Group).values())
    cluster.put(*(odd_group(random, group) for group in groups), *(odd_pod(random, number) for number in range(8)))
    cluster.put(*(odd_node(random, name, groups[0].template) for name in NAMES[1:]))
    for _ in range(10):
        for action in cluster.step():
            if isinstance(action, Evict):
                assert not cluster.state.all(Node)[action.pod.node_name].malformed
                cluster.state.apply(Changed(Pod, removed=[action.pod.key]))
            elif isinstance(action, Mark | Terminate) and action.node:
                assert not action.node.malformed
                if isinstance(action, Mark):
                    cluster.edit(action.node.name, removal=action.removal)
        run = Pass(snapshot=cluster.state, plan=cluster.plan, now=cluster.now, took_seconds=0)
        StatusWriter("text").render(run)
        handover.save(cluster.memory, cluster.now)
        for group in cluster.state.all(Group).values():
            report_on(group, run)
        change_something(random, cluster, groups)
        cluster.now += random.choice([0.1, 1, 30, 1000])
