import logging
from collections import Counter
from uuid import uuid4

import pytest

from reconciler.control.actor import Actor
from reconciler.control.ledger import Account, Ledger
from reconciler.control.resizing import Resizer
from reconciler.core import planner
from reconciler.core.drain import Drains, steps
from reconciler.core.limits import Limits
from reconciler.core.orders import dispatch
from reconciler.core.rehearsal import Rehearsal
from reconciler.simulation.cloud import SimulatedCloud
from tests.faults.promises import Broken, Promises
from tests.faults.trial import run_story
from tests.support.simulated import budget, daemon_set, deployment, minutes, pool, simulated, spread, stateful_set

LOST = "no pod is lost"
TWICE = "nothing is launched twice"


def nothing(*_, **__):
    return None


def launch_with_a_new_token(cloud, group, count, _, launch=SimulatedCloud.launch):
    return launch(cloud, group, count, str(uuid4()))


# By safeguard: how to break it, what the story needs for that to matter, and the promise that is then broken.
SAFEGUARDS = {
    "the last look at a node": ([(Actor, "_require_empty", nothing)], "late_bindings slow_watches scale_in", LOST),
    "waiting for pods to stop": ([(Drains, "_has_emptied", lambda *_: True)], "rollout declared", LOST),
    "protection before a withdrawal": ([(Resizer, "_protect", nothing)], "adopted late_launches scale_out", LOST),
    "the ledger of our own writes": ([(Account, "settled", lambda it: it.read)], "stale_reads scale_out", TWICE),
    "a launch's token": (
        [(SimulatedCloud, "launch", launch_with_a_new_token)],
        "declared lost_replies rollout",
        TWICE,
    ),
    "handing writes to the next leader": ([(Ledger, "inherit", nothing)], "clean_stops stale_reads rollout", TWICE),
    "waiting for reads before terminating again": (
        [(steps, "READ_LAG_SECONDS", 0), (Ledger, "inherit", nothing), (Promises, "_check_launches", nothing)],
        "clean_stops stale_reads declared scale_in",
        "no decrement is made twice",
    ),
    "blockers": (
        [(steps, "obstacle", nothing), (dispatch, "obstacle", nothing)],
        "annotated rollout",
        "what keeps a node is heeded",
    ),
    "the rehearsal": ([(Rehearsal, "drain", nothing)], "declared protection", "pods fit elsewhere"),
    "room first": ([(steps, "lack_of_room", nothing)], "resize scale_out", "pods fit elsewhere"),
    "the new node first": ([(steps, "lack_of_room", nothing)], "rollout declared", "the new node comes first"),
    "the pause on stale data": ([(planner, "_why_paused", nothing)], "watch_outage", "no scale-down on stale data"),
    "the pause while unhealthy": ([(planner, "_why_paused", nothing)], "node_failure", "no scale-down while unhealthy"),
    "limits": ([(Limits, "refusal", nothing)], "limited declared rollout scale_out resize", "launches are bounded"),
    "the disruption budget": (
        [(dispatch, "budgets_left", lambda _: Counter(web=99))],
        "declared rollout",
        "a pool's disruption budget holds",
    ),
    "resuming a termination": (
        [(Drains, "_confirm", nothing)],
        "lost_replies rollout",
        "everything ends, and nothing stays tainted",
    ),
    "knowing a new node from an old one": (
        [(SimulatedCloud, "_unlist", lambda cloud, machine: cloud.update_template(machine.group))],
        "declared rollout",
        "a steady workload causes no changes",
    ),
}


@pytest.fixture(autouse=True)
def _quiet(caplog):
    caplog.set_level(logging.CRITICAL)


@pytest.mark.parametrize("seed", range(30))
def test_the_promises_hold_under_random_faults(seed):
    """`make faults` runs 10,000 seeds."""
    run_story(seed)


@pytest.mark.parametrize(("breakages", "wanted", "promise"), SAFEGUARDS.values(), ids=list(SAFEGUARDS))
def test_breaking_a_safeguard_breaks_a_promise(monkeypatch, breakages, wanted, promise):
    for breakage in breakages:
        monkeypatch.setattr(*breakage)
    broken = set()
    for seed in range(40):
        try:
            run_story(seed, wanted.split())
        except Broken as error:
            broken.add(error.promise)
        if promise in broken:
            break
    assert promise in broken


@pytest.mark.parametrize("consolidate", [False, True])
def test_a_steady_workload_sees_no_node_change_in_a_day(consolidate):
    workloads = (
        deployment("shop", 24, cpu="700m"),
        deployment("api", 5, cpu="300m", **spread("api")),
        stateful_set("db", 2, cpu="500m"),
        budget("shop", maxUnavailable=1),
        daemon_set("logs"),
    )
    pools = {"web": pool("m6i.large", "m6i.xlarge", minSize=2)}
    sim = simulated(pools, *workloads, consolidate=consolidate, scan_interval_seconds=minutes(5))
    sim.run(minutes(5))
    sim.scale("Deployment/shop", 7)
    sim.run(minutes(120))
    settled, evictions = sim.nodes(), len(sim.ledger.evicted)
    assert evictions
    sim.run(minutes(24 * 60))
    assert (sim.nodes(), len(sim.ledger.evicted), sim.pending()) == (settled, evictions, [])
