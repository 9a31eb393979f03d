"""The real loop and vertical scaling together, in virtual time."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from reconciler.core.memory import Memory
from reconciler.core.quotas import Quotas
from reconciler.core.replicas import find_workload, more_replicas
from reconciler.core.situation import Situation
from reconciler.core.vertical import updater
from reconciler.model import manifests
from reconciler.model.manifests.vertical import status_manifest
from reconciler.model.quantities import GIB, MIB
from reconciler.model.settings import Settings
from reconciler.model.vertical import Topic, Vpa
from reconciler.model.workloads import Quota
from reconciler.simulation.usage import Curve
from tests.support.simulated import budget, daemon_set, deployment, job, minutes, pool, simulated
from tests.support.vertical import container, cpu_hpa, read_vpa, vpa

SMALL = {"cpu": "50m", "memory": "50Mi"}
RESTARTS = container("web", SMALL, resizePolicy=[{"resourceName": "memory", "restartPolicy": "RestartContainer"}])


def cluster(*objects, nodes=1, pools=None, **settings):
    return simulated(pools, *objects, nodes={"web": nodes}, zones="a", scan_interval_seconds=30, **settings)


def load(sim, name="web", *, cores, mib=400, kind="Deployment"):
    """For all its pods together."""
    curves = {"cpu": Curve((0,), (cores,)), "memory": Curve((0,), (mib * MIB,))}
    sim.cluster.usage.loads = {**sim.cluster.usage.loads, f"{kind}/default/{name}": curves}


def status(sim, name="web"):
    return sim.cluster.store.state.all(Vpa)[f"default/{name}"].status


def reason(sim, topic, name="web"):
    condition = status(sim, name).condition(topic)
    return condition and condition.reason


def requests(sim, resource="cpu", name="web", kind="Deployment"):
    return [pod.shape.requests[resource] for pod in sim.pods(f"{kind}/default/{name}")]


def underfed(mode, *more, replicas=2, update=None, **options):
    sim = cluster(deployment("web", replicas, **SMALL), vpa("web", mode, update=update), *more, **options)
    load(sim, cores=0.5 * replicas, mib=100)
    return sim


@pytest.mark.parametrize(
    ("mode", "raised", "evictions"),
    [
        ("Off", 0, 0),
        ("Initial", 0, 0),
        ("Recreate", 2, 2),
        ("Auto", 2, 0),
        ("InPlaceOrRecreate", 2, 0),
        ("InPlace", 2, 0),
    ],
)
def test_each_mode(mode, raised, evictions):
    sim = underfed(mode)
    sim.run(minutes(8))
    assert (requests(sim).count(587), len(sim.ledger.evicted)) == (raised, evictions)
    sim.scale("Deployment/default/web", 3)
    sim.run(1)
    assert max(requests(sim)) == (50 if mode == "Off" else 587)


@pytest.mark.parametrize(("mode", "evictions"), [("Auto", 2), ("InPlace", 0)])
def test_a_cluster_that_cannot_resize_in_place(mode, evictions):
    sim = underfed(mode)
    sim.cluster.vertical.can_resize = False
    sim.run(minutes(8))
    assert len(sim.ledger.evicted) == requests(sim).count(587) == evictions


def test_half_of_the_replicas_stay_up():
    sim = underfed("Recreate", replicas=6, nodes=3)
    sim.run(10)
    fewest = []
    sim.run(minutes(10), lambda: fewest.append(sum(pod.ready for pod in sim.pods())))
    assert (min(fewest), len(sim.ledger.evicted)) == (3, 6)


HOLDS = {
    "TooFewReplicas": lambda: underfed("Recreate", replicas=1),
    "DisruptionBudget": lambda: underfed("Recreate", budget("web", minAvailable=2)),
    "WaitingForRoom": lambda: underfed("Recreate", deployment("ballast", cpu="1700m"), pools={"web": pool(maxSize=1)}),
    "NotSafeToEvict": lambda: underfed(
        "Recreate", deployment("web", 2, **SMALL, annotations={"karpenter.sh/do-not-disrupt": "true"})
    ),
}


@pytest.mark.parametrize("hold", HOLDS)
def test_what_holds_an_eviction_back_is_named(hold):
    sim = HOLDS[hold]()
    sim.run(minutes(6))
    assert (reason(sim, Topic.HELD), sim.ledger.evicted) == (hold, [])


def test_one_replica_is_evicted_if_min_replicas_allows_and_resized_in_place_regardless():
    for sim in (underfed("Recreate", replicas=1, update={"minReplicas": 1}), underfed("Auto", replicas=1)):
        sim.run(minutes(5))
        assert requests(sim) == [587]


def test_a_resize_that_restarts_a_container_obeys_the_budget():
    sim = cluster(deployment("web", 2, containers=[RESTARTS]), vpa("web", "Auto"), budget("web", minAvailable=2))
    load(sim, cores=1)
    sim.run(minutes(5))
    assert (reason(sim, Topic.HELD), sim.cluster.vertical.resized) == ("DisruptionBudget", [])


@pytest.mark.parametrize("mode", ["Recreate", "Auto"])
def test_a_jobs_pods_are_neither_evicted_nor_restarted(mode):
    sim = cluster(job("web", 2, run_time="1h", containers=[RESTARTS]), vpa("web", mode, kind="Job"))
    load(sim, cores=1, kind="Job")
    sim.run(minutes(5))
    assert (reason(sim, Topic.HELD), sim.ledger.evicted) == ("Job", [])


@pytest.mark.parametrize(("change", "evictions"), [("TargetHigherThanRequests", 2), ("TargetLowerThanRequests", 0)])
def test_eviction_requirements(change, evictions):
    sim = underfed("Recreate", update={"evictionRequirements": [{"resources": ["cpu"], "changeRequirement": change}]})
    sim.run(minutes(8))
    assert len(sim.ledger.evicted) == evictions


@pytest.mark.parametrize(("hard", "evictions"), [(400, 0), (2000, 2)])
def test_no_pod_is_evicted_whose_replacement_a_quota_would_refuse(hard, evictions):
    sim = underfed("Recreate")
    sim.cluster.store.put(Quota(key="default/q", namespace="default", hard={"requests.cpu": hard}))
    sim.run(minutes(8))
    assert len(sim.ledger.evicted) == evictions
    assert reason(sim, Topic.HELD) == (None if evictions else "ResourceQuota")


@pytest.mark.parametrize("mode", ["Recreate", "Auto"])
def test_room_comes_first_so_no_replacement_waits(mode):
    sim = underfed(mode, deployment("ballast", cpu="1700m"))
    sim.run(1)
    waiting = []
    sim.run(minutes(15), lambda: waiting.extend(sim.pending()))
    assert (requests(sim), sim.sizes(), waiting) == ([587, 587], {"web": 2}, [])
    assert not any(pod.sizing.resize for pod in sim.pods())


def test_a_recommendation_is_capped_to_the_eligible_pools_after_daemons_and_other_containers():
    containers = [container("web", SMALL), container("proxy", {"cpu": "300m"})]
    rule = vpa("web", "Initial")
    rule["spec"]["resourcePolicy"]["containerPolicies"].append({"containerName": "proxy", "mode": "Off"})
    pools = {"web": pool(), "large": pool("m6i.8xlarge")}
    web = deployment("web", containers=containers, nodeSelector={"tidepool.io/pool": "web"})
    sim = cluster(web, rule, daemon_set("agent", cpu="200m"), pools=pools)
    load(sim, cores=10)
    sim.run(minutes(3))
    (cpu,) = (ranges["cpu"] for ranges in status(sim).recommendation.values())
    assert (cpu.target, cpu.upper, cpu.uncapped > 1430) == (1930 - 200 - 300, 1430, True)
    assert "pool web has 1730m of cpu" in status(sim).condition(Topic.CAPPED).message
    sim.apply(deployment("web", containers=containers))
    sim.run(minutes(4))
    assert not status(sim).condition(Topic.CAPPED)


def test_a_daemon_set_is_capped_to_its_smallest_node():
    pools = {"web": pool(), "large": pool("m6i.8xlarge")}
    sim = cluster(daemon_set("web", namespace="default"), vpa("web", "Off", kind="DaemonSet"), pools=pools)
    load(sim, cores=5, kind="DaemonSet")
    sim.run(minutes(3))
    assert status(sim).recommendation["web"]["cpu"].target == 1930


def test_beside_an_hpa_steady_load_gives_steady_replicas_and_requests():
    sim = cluster(deployment("web", 2, cpu="500m", memory="50Mi"), vpa("web", "Auto"), nodes=2)
    sim.cluster.store.put(manifests.read(cpu_hpa("web")))
    load(sim, cores=1.7)
    sim.run(minutes(15))
    settled, writes = sim.pods(), sim.faults.calls["resize"]
    sim.run(minutes(30))
    assert (sim.pods(), sim.faults.calls["resize"]) == (settled, writes)
    assert (requests(sim), min(requests(sim, "memory")) >= 250 * MIB) == ([500] * 5, True)
    assert reason(sim, Topic.LEFT_TO_HPA) == "SameResource"


def test_the_oldest_vpa_wins_and_the_loser_says_so():
    sim = underfed("Auto")
    sim.run(1)
    sim.apply(vpa("another", "Auto", target="web", maxAllowed={"cpu": "100m"}), vpa("advice", "Off", target="web"))
    sim.run(minutes(5))
    assert requests(sim) == [587, 587]
    assert [reason(sim, Topic.SUPERSEDED, name) for name in ("web", "another", "advice")] == [
        None,
        "OlderVpaWins",
        None,
    ]


def test_evictions_stop_when_a_replacement_is_unchanged_even_across_a_restart_and_resume_once_it_is_fixed():
    sim = underfed("Recreate")
    sim.cluster.vertical.webhook_is_called = False
    sim.run(minutes(6))
    sim.process.kill()
    sim.run(minutes(15))
    assert (len(sim.ledger.evicted), reason(sim, Topic.STOPPED)) == (1, "ReplacementUnchanged")
    sim.cluster.vertical.webhook_is_called = True
    sim.cluster.pods.delete(sim.pods()[0])
    sim.run(minutes(6))
    assert (requests(sim), reason(sim, Topic.STOPPED)) == ([587, 587], None)


def test_nothing_is_evicted_while_the_webhook_is_down():
    sim = underfed("Recreate")
    sim.cluster.vertical.webhook_runs = False
    sim.run(minutes(5))
    assert (sim.ledger.evicted, reason(sim, Topic.HELD)) == ([], "WebhookDown")


def test_evictions_share_one_rate_limit():
    names = [f"app{n}" for n in range(8)]
    objects = [one for name in names for one in (deployment(name, 2, **SMALL), vpa(name))]
    sim = cluster(*objects, vertical_evictions_per_minute=2)
    for name in names:
        load(sim, name, cores=0.1)
    sim.run(minutes(4))
    assert 4 <= len(sim.ledger.evicted) <= 8


def test_lost_history_evicts_nothing_that_a_first_sample_merely_disagrees_with():
    sim = cluster(deployment("web", 2, cpu="900m", memory="1Gi"))
    sim.run(10)
    for pod in sim.pods():
        sim.cluster.store.put(replace(pod, created_at=pod.created_at - 86_400))
    sim.apply(vpa("web"))
    load(sim, cores=0.2)
    sim.run(minutes(20))
    assert status(sim).recommendation["web"]["cpu"].target < 200
    assert (sim.ledger.evicted, reason(sim, Topic.LOW_CONFIDENCE)) == ([], "ShortHistory")


def test_history_survives_a_restart():
    sim = underfed("Off")
    sim.run(minutes(12))
    load(sim, cores=0.02)
    sim.process.kill()
    sim.run(minutes(3))
    assert status(sim).recommendation["web"]["cpu"].target == 587


def test_a_container_that_runs_out_of_memory_is_raised_until_it_does_not():
    tight = container("web", {"cpu": "100m", "memory": "300Mi"}, {"memory": "300Mi"})
    sim = cluster(deployment("web", containers=[tight]), vpa("web", "Auto"))
    load(sim, cores=0.1, mib=1024)
    sim.run(minutes(15))
    assert GIB <= sim.pods()[0].sizing.limit("memory") < 2.2 * GIB


def test_a_drain_counts_pods_at_the_size_that_they_will_come_back_at():
    def nodes_left(mode):
        sim = cluster(deployment("web", 2, cpu="300m"), vpa("web", mode), nodes=2)
        load(sim, cores=3)
        sim.run(minutes(15))
        return sim.sizes()["web"], len(sim.ledger.evicted)

    assert (nodes_left("Off"), nodes_left("Initial")) == ((1, 1), (2, 0))


def test_it_stands_aside_while_the_upstream_vpa_runs_and_says_so():
    sim = underfed("Auto", deployment("vpa-recommender", **SMALL))
    said = []
    sim.cluster.vertical.say = said.append
    sim.run(minutes(3))
    assert said == ["Standing aside from vertical scaling while the upstream VPA runs: default/vpa-recommender"]
    assert sim.faults.calls["write_status"] == sim.faults.calls["save"] == 0
    sim.delete("vpa-recommender")
    sim.run(minutes(3))
    assert requests(sim) == [587, 587]


def test_checkpoints_that_cannot_be_read_are_never_overwritten():
    sim = underfed("Auto")
    sim.faults.denied.add("checkpoints")
    sim.run(minutes(3))
    assert sim.faults.calls["save"] == sim.faults.calls["write_status"] == 0


def test_only_statuses_that_changed_are_written():
    sim = cluster(
        deployment("web", 2, **SMALL),
        vpa("web", "Off", minAllowed={"cpu": 1}, maxAllowed={"cpu": 1, "memory": "250Mi"}),
    )
    load(sim, cores=1, mib=100)
    sim.run(minutes(3))
    before = sim.faults.calls["write_status"]
    sim.run(minutes(10))
    assert sim.faults.calls["write_status"] == before > 0


def test_pods_that_starve_and_are_never_ready_are_still_raised():
    sim = underfed("Recreate")
    sim.cluster.vertical.webhook_runs = False
    sim.run(minutes(2))
    for pod in sim.pods():
        sim.cluster.store.put(replace(pod, ready=False))
    sim.cluster.vertical.webhook_runs = True
    sim.run(minutes(5))
    assert min(requests(sim)) >= 587


def test_a_resize_waits_for_a_quota_and_then_happens_in_place():
    sim = underfed("Auto")
    quota = Quota(key="default/q", namespace="default", hard={"requests.cpu": 400})
    sim.cluster.store.put(quota)
    sim.run(minutes(4))
    assert (requests(sim), reason(sim, Topic.HELD)) == ([50, 50], "ResourceQuota")
    sim.cluster.store.put(replace(quota, hard={"requests.cpu": 1200}))
    sim.run(minutes(3))
    assert (requests(sim), sim.ledger.evicted) == ([587, 587], [])


def test_a_pod_shrinks_once_its_history_can_be_trusted():
    sim = cluster(deployment("web", 2, cpu="900m"), vpa("web", "Auto"), vertical_interval_seconds=120)
    load(sim, cores=1)
    sim.run(minutes(12))
    sim.process.kill()
    ((key, saved),) = sim.cluster.vertical.saved.items()
    sim.cluster.vertical.saved[key] = replace(saved, first_sample_at=saved.first_sample_at - 7 * 86_400, samples=20_000)
    assert requests(sim) == [900, 900]
    sim.run(minutes(5))
    assert requests(sim) == [587, 587]


def test_replicas_to_come_are_sized_as_they_will_be_admitted():
    foreseen = []

    def planned(run):
        situation = Situation(run.snapshot, None, Memory(), Settings(), run.now)
        workload = find_workload(run.snapshot, "Deployment", "default/web")
        foreseen.extend(more_replicas(situation, workload, 1, Quotas(run.snapshot)))

    sim = underfed("Initial", observers=[SimpleNamespace(planned=planned, acted=print)])
    sim.run(minutes(3))
    assert (requests(sim), foreseen[-1].requests["cpu"]) == ([50, 50], 587)


def test_a_status_reads_back_as_it_was_written():
    sim = underfed("Recreate", replicas=1)
    sim.cluster.store.put(manifests.read(cpu_hpa("web", least=1, most=1)))
    sim.run(minutes(4))
    assert len(status(sim).conditions) == 4
    assert read_vpa(vpa("web") | {"status": status_manifest(status(sim))}).status == status(sim)


def test_evictions_stop_when_each_replacement_needs_the_resize_that_failed(monkeypatch):
    sim = underfed("Auto")
    port = sim.cluster.vertical
    port.webhook_is_called = False
    monkeypatch.setattr(
        port, "resize", lambda pod, size: sim.cluster.store.put(replace(pod, sizing=replace(size, resize="Infeasible")))
    )
    sim.run(minutes(15))
    assert (len(sim.ledger.evicted), reason(sim, Topic.STOPPED)) == (1, "ReplacementUnchanged")


def test_a_lone_pod_that_was_admitted_too_large_for_any_node_is_replaced():
    pools = {"web": pool(), "large": pool("m6i.8xlarge")}
    sim = cluster(deployment("web", **SMALL), vpa("web"), pools=pools)
    load(sim, cores=10)
    sim.run(minutes(3))
    sim.apply(deployment("web", **SMALL, nodeSelector={"tidepool.io/pool": "web"}))
    sim.cluster.pods.delete(sim.pods()[0])
    sim.run(minutes(10))
    assert (requests(sim), sim.pending()) == ([1930], [])


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet"])
def test_pods_that_find_no_room_do_not_keep_others_waiting(kind, monkeypatch):
    monkeypatch.setattr(updater, "MOST_PLACED", 1)
    big = deployment("big", 2, **SMALL) if kind == "Deployment" else daemon_set("big", namespace="default", **SMALL)
    others = deployment("ballast", 2, cpu="1"), big, vpa("big", kind=kind)
    sim = cluster(deployment("web", 2, **SMALL), vpa("web"), *others, nodes=2, pools={"web": pool(maxSize=2)})
    load(sim, "big", cores=3, kind=kind)
    load(sim, cores=0.2)
    sim.run(minutes(10))
    assert (requests(sim), reason(sim, Topic.HELD, "big")) == ([126, 126], "WaitingForRoom")


def test_a_daemon_pod_is_raised_where_its_node_has_room_though_another_has_none():
    objects = daemon_set("web", namespace="default", **SMALL), vpa("web", kind="DaemonSet")
    sim = cluster(*objects, nodes=2, pools={"web": pool(minSize=2)})
    sim.run(10)
    first = min(sim.pods("DaemonSet/default/web"), key=lambda pod: pod.key)
    sim.apply(deployment("ballast", cpu="1700m", nodeSelector={"kubernetes.io/hostname": first.node_name}))
    load(sim, cores=1, mib=100, kind="DaemonSet")
    sim.run(minutes(6))
    assert sorted(requests(sim, kind="DaemonSet")) == [50, 587]


def test_an_absurd_minimum_does_not_stop_the_loop():
    sim = underfed("Auto")
    sim.run(minutes(2))
    sim.apply(vpa("web", "Auto", minAllowed={"cpu": "9" * 30}))
    sim.scale("Deployment/default/web", 30)
    sim.run(minutes(2))
    assert reason(sim, Topic.CAPPED) == "NoLargerNode"


def test_a_daemon_set_takes_room_on_a_new_node_at_the_size_that_its_vpa_gives_it():
    agent = daemon_set("agent", namespace="default"), vpa("agent", "Auto", kind="DaemonSet")
    sim = cluster(deployment("web", **SMALL), vpa("web", "Off"), *agent)
    load(sim, cores=10)
    load(sim, "agent", cores=0.5, kind="DaemonSet")
    sim.run(minutes(5))
    assert status(sim).recommendation["web"]["cpu"].target == 1930 - 587
