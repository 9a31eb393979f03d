"""The promises, checked against what really happened, or against what the planner was shown. None uses its code."""

from collections import Counter

from reconciler.model.groups import Group
from reconciler.model.names import CPU, REMOVAL_TAINT
from reconciler.model.nodes import Cause, Node, Phase
from reconciler.model.plan import Evict, Hold, Launch, Mark, Terminate
from reconciler.simulation.ledger import Ending

SAVINGS = (Cause.UNDERUSED, Cause.CONSOLIDATION)
IN_TURN = (Cause.ROLLOUT, Cause.RESIZED, Cause.RETIRED, Cause.MAINTENANCE)
CAN_WAIT = (*SAVINGS, *IN_TURN, Cause.REQUESTED)
OUR_DOING = (Ending.TERMINATED, Ending.SURPLUS)


class Broken(AssertionError):
    def __init__(self, promise, detail):
        super().__init__(f"{promise}: {detail}")
        self.promise = promise


def require(holds, promise, detail=""):
    if not holds:
        raise Broken(promise, detail)


def size(group):
    return max(group.desired, len(group.live))


def movers(snapshot, node_name):
    return [pod for pod in snapshot.pods_on(node_name) if not pod.shape.daemon and not pod.shape.terminating]


class Promises:
    """An observer of the loop. `story` is set once there is one."""

    story = None
    _groups = None  # As they really were before the loop's latest step.

    def __init__(self):
        self._undelivered = Counter()  # By group: nodes whose request was lost, which the next one may carry.

    def after_step(self):
        ledger, self._groups = self.story.sim.ledger, dict(self.story.sim.cloud.truth)
        for loss in (*ledger.lost, *ledger.cut_short):
            if loss.ending in OUR_DOING:
                # A pod that tolerates every taint can be bound to an instance that is already terminating.
                (machine,) = (one for one in ledger.terminations if one.node_name == loss.pod.node_name)
                came_later = loss.pod.shape.tolerations and loss.pod.created_at >= machine.ended_at
                require(came_later, "no pod is lost", f"{loss.pod.key} on {loss.pod.node_name}")
        for breach in ledger.breaches:
            require(breach.ending not in OUR_DOING, "no budget is breached", breach.budget)

    def acted(self, outcome):
        if isinstance(outcome.action, Launch) and str(outcome.error) == "set_desired: the request was lost":
            self._undelivered[outcome.action.group] += outcome.action.count

    def planned(self, run):
        if launches := [action for action in run.plan.actions if isinstance(action, Launch)]:
            self._check_launches(run.snapshot, launches)
        for name, count in self._undelivered.items():  # Only for as long as the planner counts on them.
            self._undelivered[name] = max(min(count, size(run.snapshot.all(Group)[name]) - size(self._groups[name])), 0)
        for action in run.plan.actions:
            match action:
                case Evict() if action.cause in CAN_WAIT and not action.pod.shape.daemon:
                    self._check_calm(run.snapshot, action)
                    self._check_eviction(run.snapshot, action)
                case Terminate() if action.cause in CAN_WAIT or (
                    action.cause is Cause.DEAD and not action.node.removal
                ):
                    self._check_calm(run.snapshot, action)
                case Mark() if action.removal:
                    self._check_mark(run, action)

    def _check_launches(self, snapshot, launches):
        groups, settings = snapshot.all(Group), self.story.settings
        for name, real in self._groups.items() if not self.story.lands_late else ():
            require(size(groups[name]) >= size(real), "nothing is launched twice", f"it missed a launch in {name}")
        for name, real in self.story.sim.cloud.truth.items():  # The loop has already acted on this plan.
            asked = sum(launch.count for launch in launches if launch.group == name) + self._undelivered[name]
            before = size(self._groups[name]) + self._surplus_ended_unseen(groups[name])
            require(size(real) <= before + asked, "nothing is launched twice", f"in {name}")
        added = Counter()
        for launch in launches:
            added[groups[launch.group].policy.pool] += launch.count
            require(not groups[launch.group].policy.retiring, "launches are bounded", f"{launch.group} is retiring")
        for pool, count in added.items():
            members = [group for group in groups.values() if group.policy.pool == pool]
            nodes = [snapshot.nodes_by_instance.get(instance.id) for group in members for instance in group.live]
            surge = sum(bool(node and node.removal) for node in nodes)
            most = members[0].policy.pool_max_nodes or members[0].max_size
            require(sum(map(size, members)) + count <= most + surge, "launches are bounded", f"pool {pool}")
        total, joined = sum(map(size, groups.values())) + added.total(), snapshot.nodes_by_instance
        require(total <= settings.get("max_nodes_total", total), "launches are bounded", "--max-nodes-total")
        unjoined = added.total() + sum(one.id not in joined for group in groups.values() for one in group.live)
        require(unjoined <= settings.get("max_unjoined_nodes", unjoined), "launches are bounded", "unjoined nodes")

    def _surplus_ended_unseen(self, group):
        """By somebody else, too lately for any read. A desired capacity is absolute, so the next one buys it back."""
        endings = [self.story.sim.ledger.machines[instance.id].ending for instance in group.live]
        ended = sum(ending in (Ending.OUTSIDE, Ending.RECLAIMED) for ending in endings)
        return min(ended, max(len(group.live) - self._groups[group.name].desired, 0))

    def _check_calm(self, snapshot, action):
        require(not snapshot.outdated, "no scale-down on stale data", action)
        nodes = snapshot.all(Node).values()
        live = {instance.id for group in snapshot.all(Group).values() for instance in group.live}
        failed = [node for node in nodes if not node.ready and node.ready_changed_at > node.created_at + 15]
        failed = [node for node in failed if node.instance_id in live and not node.removal]
        require(len(failed) <= 1 or len(failed) <= 0.45 * len(nodes), "no scale-down while unhealthy", action)

    def _check_eviction(self, snapshot, evict):
        pod, source = evict.pod, snapshot.all(Node)[evict.pod.node_name]
        kept = source.protected or any(
            not one.owner or one.handling.safe_to_evict for one in movers(snapshot, source.name)
        )
        require(not kept, "what keeps a node is heeded", pod.key)
        free = [
            node.allocatable[CPU] - sum(other.shape.requests.get(CPU, 0) for other in snapshot.pods_on(node.name))
            for node in snapshot.all(Node).values()
            if node.ready and not any(taint.key == REMOVAL_TAINT for taint in node.taints)
        ]
        needs = [one.shape.requests[CPU] for one in movers(snapshot, source.name)]
        fits = all(sum(room // need for room in free) >= sum(other >= need for other in needs) for need in needs)
        require(fits, "pods fit elsewhere", f"{source.name} needs {needs} of {free}")

    def _check_mark(self, run, mark):
        snapshot, node, removal = run.snapshot, mark.node, mark.removal
        group = snapshot.group_of(node)
        if removal.cause is Cause.SHRUNK:
            require(self.story.surplus_is_due, "no decrement is made twice", group.name)
        if removal.cause in CAN_WAIT and not node.removal:
            self._check_calm(snapshot, mark)
        if removal.cause is Cause.ROLLOUT and node.removal and node.removal.phase is Phase.MAKING_ROOM:
            new = [snapshot.nodes_by_instance.get(one.id) for one in group.live if not one.outdated]
            require(any(one and one.ready for one in new), "the new node comes first", node.name)
        if removal.cause in IN_TURN and not node.removal and movers(snapshot, node.name):
            self._check_budget(run, group.policy.pool)

    def _check_budget(self, run, pool):
        snapshot = run.snapshot
        ids = [one.id for group in snapshot.all(Group).values() if group.policy.pool == pool for one in group.live]
        nodes = [snapshot.nodes_by_instance[one] for one in ids if one in snapshot.nodes_by_instance]
        marks = [action for action in run.plan.actions if isinstance(action, Mark) and action.removal]
        begun = {mark.node.name for mark in marks if mark.removal.cause in IN_TURN and movers(snapshot, mark.node.name)}
        going = sum(bool(node.removal or node.name in begun) for node in nodes)
        allowed = self.story.settings["disruption_budget"].of(len(nodes))
        require(going <= allowed, "a pool's disruption budget holds", f"{going} of {len(nodes)} are going")

    def unfinished(self):
        """What is yet to be put right, once every fault has ended. Only a lack of room is an excuse."""
        sim = self.story.sim
        plan = sim.plan
        if plan is None or any(standing.backoff or standing.growing for standing in plan.groups.values()):
            return "launches are open"
        excused = {name for name, kept in plan.kept.items() if kept.hold in (Hold.FITS_NOWHERE, Hold.HALTED)}
        unplaced = {pod.uid for each in plan.unplaced for pod in each.pods}
        if waiting := [pod.key for pod in sim.pending() if pod.uid not in unplaced and not self._is_leaving_a_zone()]:
            return f"{waiting} wait without a reason"
        if unplaced or self._is_leaving_a_zone():  # Pods that cannot run hold their disruption budgets.
            excused |= {name for name, kept in plan.kept.items() if kept.hold is Hold.BUDGET}
        for group in sim.cloud.truth.values():
            if problem := self._unfinished(group, excused & plan.leaving.keys()):
                return f"{group.name}: {problem}"
        return ""

    def _is_leaving_a_zone(self):
        return any(group.policy.retiring and group.live for group in self.story.sim.cloud.truth.values())

    def _unfinished(self, group, excused):
        sim = self.story.sim
        if any(instance.held for instance in group.instances):
            return "an instance waits at its hook"
        for instance in group.live:
            node = sim.cluster.store.state.nodes_by_instance.get(instance.id)
            kept = node and sim.plan.kept.get(node.name)
            if group.policy.retiring == "detach" and not (node and node.removal):
                continue
            if not node:
                return f"{instance.id} has not joined"
            if node.name in excused or (excused and kept and kept.hold is Hold.QUEUED):
                continue
            if instance.protected and self.story.adopted and not {"kills", "clean_stops"} & set(self.story.told):
                return f"{instance.id} is still protected from scale-in"
            if node.removal or node.taints or node.cordoned:
                return f"{node.name} is still marked ({kept})"
            if instance.outdated or group.policy.retiring or node.name in sim.plan.leaving:
                return f"{node.name} has not gone ({kept})"
        if group.desired != len(group.live) and not excused and group.policy.retiring != "detach":
            return f"it has {len(group.live)} instances and is to have {group.desired}"
        return ""
