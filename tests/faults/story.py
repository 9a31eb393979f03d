"""A random cluster, and the random things that befall it. The same seed tells the same story."""

from functools import partial
from random import Random

from reconciler.model.frozen import FrozenMap
from reconciler.model.groups import Allowance
from reconciler.model.nodes import Phase
from reconciler.model.plan import Launch, Mark, Terminate
from reconciler.model.pods import Pod, Shape
from reconciler.simulation.ledger import Ending
from reconciler.simulation.pods import Timing
from tests.support import simulated as build
from tests.support.lifecycle import KEEP, edit_node, notify, request_drain, tag, update_template

# Short timers keep a story cheap. What matters is their order, which is the default's.
TIMERS = {
    "scan_interval_seconds": 40,
    "unneeded_seconds": 30,
    "delay_after_add_seconds": 30,
    "delay_after_failure_seconds": 30,
    "provision_seconds": 70,
    "unready_seconds": 90,
    "eviction_seconds": 40,
    "first_backoff_seconds": 40,
    "max_backoff_seconds": 80,
}
BOOT_SECONDS = 20


def _named(registry):
    def register(function):
        registry[function.__name__] = function
        return function

    return register


FAULTS, EVENTS = {}, {}
fault, event = _named(FAULTS), _named(EVENTS)


class Story:
    """`wanted` names traits, faults and events that the story must have, beside its random ones."""

    def __init__(self, seed, wanted=(), observers=()):
        self.random, self.wanted = Random(seed), set(wanted)
        self.told = []
        self.adopted = self._has("adopted", 0.3) and "declared" not in self.wanted
        self.surplus_is_due = False  # Whether a group has had reason to hold more than its desired capacity.
        self.lands_late = self.binds_late = self.stops = False
        self._blockers = []
        pools = self._pools()
        nodes = {"web": self.random.randint(max(pools["web"]["minSize"], 2), pools["web"]["maxSize"])}
        self.settings = self._settings(nodes["web"])
        self.sim = build.simulated(
            pools,
            *self._workloads(nodes["web"]),
            nodes=nodes,
            zones=self.random.choice(["a", "ab", "ab"]),
            adopted=self.adopted,
            boot_seconds=BOOT_SECONDS,
            seed=seed,
            observers=(self, *observers),
            **self.settings,
        )
        if not self.adopted and self._has("hooked", 0.5):
            self.sim.cloud.hooked.update(self.sim.groups())

    def steps(self):
        """Makes things happen, and yields the seconds to let pass."""
        random = self.random
        for name in self._some(FAULTS, random.randint(0, 3)):
            self._do(FAULTS[name])
        yield random.uniform(1, 20)
        for name in self._some(EVENTS, random.randint(1, 3)):
            self._do(EVENTS[name])
            if "kills" in self.told:
                self.sim.faults.calls_until_kill = random.randint(1, 15)
            yield random.uniform(5, 80)

    def heal(self):
        """End every fault, and take away whatever may rightly hold a drain for ever."""
        sim, faults = self.sim, self.sim.faults
        faults.lost_reply_chance = faults.lost_request_chance = faults.throttle_chance = faults.calls_until_kill = 0
        faults.stale_seconds = faults.watch_lag_seconds = faults.launch_delay_seconds = 0
        for groups in (faults.sold_out, faults.never_joins, faults.lands_on_withdrawal, faults.denied):
            groups.clear()
        self.binds_late = self.stops = False
        for name in self._blockers:
            sim.delete(name)
        for node in sim.nodes():
            edit_node(sim, node.name, protected=False)
        for name in list(sim.cluster.pods.silent_nodes):
            sim.cluster.kubelets.recover(name)

    def planned(self, run):
        resizes = any(isinstance(action, Launch | Terminate) for action in run.plan.actions)
        if self.stops and resizes and self.random.random() < 0.5:
            self.sim.agenda.after(self.random.uniform(0, 1), self._stop)

    def _stop(self):
        """Without its last word, a leader is as good as killed, and the standby should have waited as long."""
        faults = self.sim.faults
        chances = faults.throttle_chance, faults.lost_request_chance
        faults.throttle_chance = faults.lost_request_chance = 0
        self.sim.process.stop()
        faults.throttle_chance, faults.lost_request_chance = chances

    def acted(self, outcome):
        action = outcome.action
        if self.binds_late and isinstance(action, Mark) and action.removal and action.removal.phase is Phase.DRAINING:
            self.sim.agenda.after(self.random.uniform(0, 4.5), partial(self._bind_late, action.node.name))

    def _bind_late(self, node_name):
        """The scheduler had chosen the node just before it was tainted."""
        cluster, key = self.sim.cluster, f"default/late-{self.sim.cluster.store.version}"
        if any(node.name == node_name and node.ready for node in self.sim.nodes()):
            shape = Shape(requests=FrozenMap({"pods": 1}))
            cluster.pods.create(Pod(key=key, uid="", shape=shape), Timing(run_seconds=20))
            cluster.pods.bind(cluster.store.pods[key], node_name)

    def node(self):
        nodes = [node for node in self.sim.nodes() if node.ready]
        return self.random.choice(nodes) if nodes else None

    def some_groups(self):
        groups = self.sim.groups()
        return self.random.sample(groups, self.random.randint(1, len(groups)))

    def _do(self, happening):
        self.told.append(happening.__name__)
        happening(self)

    def _some(self, names, count):
        wanted = [name for name in names if name in self.wanted]
        return wanted if self.wanted else self.random.sample(sorted(names), count)

    def _has(self, trait, chance):
        if has := self.random.random() < chance or trait in self.wanted:
            self.told.append(trait)
        return has

    def _pools(self):
        random = self.random
        types = random.choice([["m6i.large"], ["m6i.large"], ["m6i.large", "m6i.xlarge"]])
        if self._has("oversized", 0.2):  # Nodes start as the first type, so consolidation has cheaper ones to buy.
            types = ["m6i.2xlarge", "m6i.large"]
        market = random.choice(["on-demand", "on-demand", "spot", "spot-with-fallback"][: 5 - len(types)])
        pools = {
            "web": build.pool(*types, market=market, minSize=random.choice([0, 0, 2]), maxSize=random.randint(3, 6))
        }
        if self._has("two_pools", 0.25):
            pools["spare"] = build.pool("c6i.xlarge", zones=["a"], maxSize=3)
        return pools

    def _settings(self, nodes):
        limits = {"max_nodes_total": nodes + 2, "max_unjoined_nodes": 2} if self._has("limited", 0.2) else {}
        budget = self.random.choice([Allowance(1), Allowance(50, percent=True)])
        consolidate = self._has("consolidating", 0.8 if "oversized" in self.told else 0.3)
        traits = {"consolidate": consolidate, "max_drains": self.random.choice([1, 3])}
        return TIMERS | limits | traits | {"disruption_budget": budget, "ok_unready_count": 1}

    def _workloads(self, nodes):
        random = self.random
        timing = {"stop-time": random.choice(["1s", "15s"]), "start-time": "2s"}
        cpu = random.choice(["400m", "800m", "1300m"])
        manifests = [build.deployment("shop", random.randint(1, nodes + 1), cpu=cpu, timing=timing)]
        if self._has("budgeted", 0.5):
            manifests.append(build.budget("shop", maxUnavailable=1))
        if self._has("with_daemons", 0.3):
            manifests.append(build.daemon_set("logs"))
        others = {
            "spread": build.deployment("api", 2, cpu="300m", **build.spread("api")),
            "apart": build.deployment("cache", 2, cpu="200m", **build.apart_from("cache")),
            "stateful": build.stateful_set("db", 1, cpu="300m"),
        }
        blockers = {
            "annotated": [build.deployment("annotated", 2, cpu="50m", annotations=KEEP)],
            "bare": [build.bare_pod("bare", cpu="50m")],
            "tolerant": [build.deployment("tolerant", 1, cpu="50m", tolerations=[{"operator": "Exists"}])],
            "strict": [build.deployment("strict", 1, cpu="50m"), build.budget("strict", minAvailable=1)],
        }
        manifests += [manifest for trait, manifest in others.items() if self._has(trait, 0.2)]
        for trait, its in blockers.items():
            if self._has(trait, 0.1):
                manifests += its
                self._blockers.append(f"{its[0]['kind']}/{trait}")
        return manifests


@fault
def kills(story):
    story.sim.faults.calls_until_kill = story.random.randint(1, 15)


@fault
def clean_stops(story):
    story.stops = True


@fault
def lost_replies(story):
    story.sim.faults.lost_reply_chance = 0.25


@fault
def lost_requests(story):
    story.sim.faults.lost_request_chance = 0.25


@fault
def throttling(story):
    story.sim.faults.throttle_chance = 0.2


@fault
def stale_reads(story):
    story.sim.faults.stale_seconds = story.random.uniform(2, 15)


@fault
def slow_watches(story):
    story.sim.faults.watch_lag_seconds = story.random.uniform(1, 4)


@fault
def late_bindings(story):
    story.binds_late = True


@fault
def sold_out(story):
    story.sim.faults.sold_out.update(story.some_groups())


@fault
def late_launches(story):
    sold_out(story)
    story.sim.faults.lands_on_withdrawal.update(story.sim.groups())
    story.sim.faults.denied.add("launch")
    story.lands_late = story.surplus_is_due = True


@fault
def slow_launches(story):
    story.sim.faults.launch_delay_seconds = story.random.uniform(5, 30)


@fault
def never_joining(story):
    story.sim.faults.never_joins.update(story.some_groups())


@event
def scale_out(story):
    story.sim.scale("Deployment/shop", len(story.sim.pods("Deployment/shop")) + story.random.randint(2, 6))


@event
def scale_in(story):
    story.sim.scale("Deployment/shop", story.random.randint(0, 2))


@event
def rollout(story):
    update_template(story.sim)
    tag(story.sim, rollout=True)


@event
def retirement(story):
    how = story.random.choice(["drain", "drain", "force", "detach"])
    name = story.random.choice([*story.sim.groups(), *story.sim.sizes("group")])
    story.sim.cloud.tag(name, retiring=how)
    if story.random.random() < 0.5:  # Its guard gives up.
        story.sim.agenda.after(story.random.uniform(20, 100), partial(story.sim.cloud.tag, name, retiring=None))


@event
def resize(story):
    tag(story.sim, autoscaling=False, pool_size=story.random.randint(1, 2 if story.adopted else 5))


@event
def requested_drain(story):
    if (node := story.node()) and not node.removal:
        request_drain(story.sim, node.name)


@event
def protection(story):
    if node := story.node():
        edit_node(story.sim, node.name, protected=True)


@event
def interruption(story):
    if node := story.node():
        for kind in story.random.sample(["warning", "warning", "advice"], 3):
            notify(story.sim, node, kind)
        story.sim.agenda.after(120, partial(story.sim.cloud.end, node.instance_id, Ending.RECLAIMED))


@event
def maintenance(story):
    if node := story.node():
        notify(story.sim, node, "maintenance", due_at=story.sim.agenda.now + story.random.choice([3630, 86_400]))


@event
def console_shrink(story):
    cloud = story.sim.cloud
    groups = [group for group in cloud.truth.values() if group.live and group.desired and not story.adopted]
    if groups:
        group = story.random.choice(groups)
        cloud.resize(group.name, group.desired - 1)
        story.surplus_is_due = True


@event
def console_termination(story):
    if node := story.node():
        story.sim.cloud.end(node.instance_id, Ending.OUTSIDE)
        notify(story.sim, node, "ending")


@event
def node_failure(story):
    for _ in range(story.random.randint(1, 3)):
        if node := story.node():
            story.sim.cluster.kubelets.fail(node.name)
            if story.random.random() < 0.5:
                recover = partial(story.sim.cluster.kubelets.recover, node.name)
                story.sim.agenda.after(story.random.uniform(85, 95), recover)


@event
def watch_outage(story):
    story.sim.process.disconnect(story.random.uniform(10, 90))
