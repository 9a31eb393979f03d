"""Carries out a plan's actions off the loop's thread, each at most once at a time."""

from collections.abc import Callable, Hashable, Iterable
from math import inf

from msgspec.structs import replace

from reconciler.control.lanes import Lanes
from reconciler.control.observer import Outcome
from reconciler.control.ports import Cluster, Eviction, PortError, Refused, Throttled
from reconciler.control.resizing import Resizer, Unconfirmed
from reconciler.core.causes import TERMS
from reconciler.core.drain import READ_LAG_SECONDS
from reconciler.core.state import Snapshot
from reconciler.model.changes import Changed, News
from reconciler.model.groups import Group
from reconciler.model.nodes import Node, Phase, Removal
from reconciler.model.plan import Action, Evict, Launch, LetGo, Mark, Nominate, Terminate, Withdraw
from reconciler.model.pods import Pod
from reconciler.model.settings import Settings

KUBERNETES_CALLS_AT_ONCE = 4
RETRY_SECONDS = 1
MAX_RETRY_SECONDS = 30
MAX_THROTTLED_SECONDS = 4
# Until the watch shows an action's effect, the planner asks for it again.
ECHO_SECONDS: dict[type, float] = {Evict: 2, Nominate: 0.5, Withdraw: 5}


class Actor:
    def __init__(
        self,
        cluster: Cluster,
        resizer: Resizer,
        lanes: Lanes,
        settings: Settings,
        *,
        clock: Callable[[], float],
        tell: Callable[[News | Outcome], None],
        is_leader: Callable[[], bool],
    ) -> None:
        self._cluster, self._resizer, self._lanes, self._settings = cluster, resizer, lanes, settings
        self._clock, self._tell, self._is_leader = clock, tell, is_leader
        self._resting_until: dict[Hashable, float] = {}  # For ever, while the action is under way.
        self._failures: dict[Hashable, tuple[int, float]] = {}  # How many in a row, and the last one's time.
        self._unconfirmed: dict[str, Terminate] = {}  # By instance.

    def start(self, actions: Iterable[Action], snapshot: Snapshot) -> float:
        """Return when an action that had to be passed over may be tried again."""
        now, retry_at = self._clock(), inf
        self._resting_until = {key: until for key, until in self._resting_until.items() if until > now}
        self._failures = {key: each for key, each in self._failures.items() if now < each[1] + 2 * MAX_RETRY_SECONDS}
        self._confirm_terminations(snapshot)
        for action in sorted(actions, key=lambda action: not isinstance(action, Launch)):
            if (key := _subject(action)) in self._resting_until:
                retry_at = min(retry_at, self._resting_until[key])
            elif not (isinstance(action, Withdraw) and self._cannot_withdraw(snapshot.all(Group)[action.group])):
                self._start(action)
        return retry_at

    def finish(self, outcome: Outcome) -> None:
        key, rest_seconds = _subject(outcome.action), ECHO_SECONDS.get(type(outcome.action), 0)
        failures, _ = self._failures.pop(key, (0, 0))
        if outcome.error and not isinstance(outcome.action, Nominate):
            self._failures[key] = failures + 1, outcome.now
            most_seconds = MAX_THROTTLED_SECONDS if isinstance(outcome.error, Throttled) else MAX_RETRY_SECONDS
            rest_seconds = min(RETRY_SECONDS * 2 ** min(failures, 10), most_seconds)
        if isinstance(outcome.action, Terminate):
            if isinstance(outcome.error, Unconfirmed):
                self._unconfirmed[outcome.action.instance_id], rest_seconds = outcome.action, READ_LAG_SECONDS
            elif not outcome.error:
                self._unconfirmed.pop(outcome.action.instance_id, None)
        self._resting_until[key] = outcome.now + rest_seconds

    def hold_back(self, instance_ids: Iterable[str], until: float) -> None:
        self._resting_until |= dict.fromkeys(instance_ids, until)

    def _confirm_terminations(self, snapshot: Snapshot) -> None:
        """Tell of those whose replies were lost, once a read shows them. Another try tells of itself."""
        for instance_id, action in list(self._unconfirmed.items()):
            group = snapshot.all(Group).get(action.group)
            if group is None:
                del self._unconfirmed[instance_id]
            elif self._resting_until.get(instance_id) != inf and all(one.id != instance_id for one in group.live):
                self._tell(Outcome(action=self._unconfirmed.pop(instance_id), now=self._clock()))

    def _cannot_withdraw(self, group: Group) -> bool:
        return not self._resizer.may_protect and not all(instance.protected for instance in group.live)

    def _start(self, action: Action) -> None:
        if isinstance(action, Launch):
            self._resizer.ask(action.group, action.count)
        else:
            self._resting_until[_subject(action)] = inf
        if isinstance(action, Launch | Withdraw | Terminate | LetGo):
            self._lanes.add((Group, action.group), lambda: self._run(action))
        else:
            self._lanes.add(type(action), lambda: self._run(action), KUBERNETES_CALLS_AT_ONCE)

    def _run(self, action: Action) -> None:
        try:
            done = self._perform(action)
        except PortError as error:
            self._tell(Outcome(action=action, now=self._clock(), error=error))
        else:
            self._tell(Outcome(action=done, now=self._clock()))

    def _perform(self, action: Action) -> Action:
        if isinstance(action, Launch) and not self._is_leader():
            self._resizer.ask(action.group, -action.count)
        self._require_lease()
        match action:
            case Launch():
                return replace(action, count=self._resizer.launch(action.group, action.count))
            case Withdraw():
                self._resizer.withdraw(action.group)
            case Terminate():
                self._terminate(action)
            case LetGo():
                self._resizer.let_go(action.group, action.instance_id)
            case Mark():
                self._mark(action.node, action.removal and self._restamped(action.removal))
            case Evict():
                self._evict(action.pod)
            case Nominate():
                self._cluster.nominate(action.pod, action.node_name)
        return action

    def _restamped(self, removal: Removal) -> Removal:
        """The wait for pods that are still binding runs from the taint, not from the plan."""
        return replace(removal, since=self._clock()) if removal.phase is Phase.DRAINING else removal

    def _evict(self, pod: Pod) -> None:
        grace_seconds = min(pod.handling.grace_seconds, self._settings.max_grace_seconds)
        if self._cluster.evict(pod, grace_seconds) is Eviction.BLOCKED:
            raise Throttled("its disruption budget does not allow it yet")

    def _terminate(self, action: Terminate) -> None:
        marked: list[Node] = []

        def last_check() -> None:
            if node := action.node:
                if TERMS[action.cause].drains:
                    self._require_empty(node)
                removal = Removal(cause=action.cause, phase=Phase.TERMINATING, since=self._clock())
                marked.append(self._mark(node, removal))
                if marked[0].ready and not TERMS[action.cause].drains:
                    self._mark(marked[0], None)
                    raise Refused("it has just become Ready")
            self._require_lease()

        try:
            self._resizer.terminate(action.group, action.instance_id, last_check)
        except Throttled:
            if marked and action.node:  # Nothing happened, so there is no lagging read to wait out.
                self._mark(marked[0], action.node.removal)
            raise

    def _require_empty(self, node: Node) -> None:
        for pod in self._cluster.pods_on(node.name):
            if not (pod.shape.daemon or pod.shape.terminating):
                raise Refused(f"{pod.key} is on it")

    def _require_lease(self) -> None:
        if not self._is_leader():
            raise Refused("this replica is no longer the leader")

    def _mark(self, node: Node, removal: Removal | None) -> Node:
        marked = self._cluster.mark(node, removal, cordon=self._settings.cordon)
        self._tell(Changed(Node, [marked], echo=True))
        return marked


def _subject(action: Action) -> Hashable:
    match action:
        case Launch() | Withdraw():
            return type(action), action.group
        case Mark():
            return action.node.instance_id
        case Terminate() | LetGo():
            return action.instance_id
        case Evict():
            return Evict, action.pod.uid
        case Nominate():  # A change of seat must not wait, since one nominee too many keeps all off a node.
            return action.pod.uid, action.pod.nominated_node, action.node_name
