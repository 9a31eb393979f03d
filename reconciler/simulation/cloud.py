"""The Cloud port in virtual time: Auto Scaling groups, with the sharp edges of the real ones."""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

from msgspec.structs import replace

from reconciler.control.ports import Launched, Refused
from reconciler.model.groups import Group, Instance, LaunchFailure
from reconciler.model.lifecycle import HOOK_SECONDS, Report
from reconciler.simulation.agenda import Agenda
from reconciler.simulation.faults import Faults
from reconciler.simulation.ledger import Ending, Ledger, Machine

REACTION_SECONDS = 2  # Before a group acts on a new desired capacity.
RETRY_SECONDS = 30  # Between a group's own attempts at a launch that fails.
LISTED_SECONDS = 60  # How long a terminating instance stays in its group's list.
MOST_IN_A_LAUNCH = 100
NO_CAPACITY = "InsufficientInstanceCapacity"


class Hosts(Protocol):
    """What runs on the instances."""

    def boot(self, machine: Machine, group: Group, *, at_once: bool) -> None: ...

    def halt(self, node_name: str, ending: Ending) -> None: ...


class SimulatedCloud:
    def __init__(self, groups: Iterable[Group], hosts: Hosts, agenda: Agenda, faults: Faults, ledger: Ledger) -> None:
        self.truth = {group.name: group for group in groups}
        self.protects_new_instances = {name for name, group in self.truth.items() if group.policy.declared}
        self.hooked: set[str] = set()  # The groups that have our termination hook.
        self.reports: dict[str, Report] = {}
        self._hosts, self._agenda, self._faults, self._ledger = hosts, agenda, faults, ledger
        self._past: dict[str, deque[tuple[float, Group]]] = {name: deque() for name in self.truth}  # Until when.
        self._answers: dict[str, tuple[tuple[str, int], Launched]] = {}
        self._failures: dict[str, LaunchFailure] = {}
        self._retrying: set[str] = set()

    # The port

    def groups(self, names: Collection[str] | None = None) -> list[Group]:
        with self._faults.around("groups"):
            return [self._as_read(name) for name in self.truth if names is None or name in names]

    def launch(self, group: str, count: int, token: str) -> Launched:
        with self._faults.around("launch"):
            if token not in self._answers:
                self._answers[token] = (group, count), self._launch_now(self._group(group), count)
            asked, answer = self._answers[token]
            if asked != (group, count):
                raise Refused(f"IdempotentParameterMismatch: the token {token} was used for another launch")
            return answer

    def set_desired(self, group: str, desired: int) -> None:
        with self._faults.around("set_desired"):
            before = self._group(group)
            if group in self._faults.lands_on_withdrawal and desired < before.desired:
                self._start(group, before.desired - len(before.live))
            self.resize(group, desired)

    def terminate(self, instance_id: str, *, decrement: bool) -> None:
        with self._faults.around("terminate"):
            group = self._group_listing(instance_id)
            if decrement:  # Even for an instance that is already terminating.
                self.resize(group.name, group.desired - 1)
            self.end(instance_id, Ending.TERMINATED)

    def protect(self, group: str, instance_ids: Sequence[str], *, protected: bool) -> None:
        with self._faults.around("protect"):
            live = {instance.id for instance in self._group(group).live}
            if strangers := sorted(set(instance_ids) - live):
                raise Refused(f"ValidationError: {strangers[0]} is not in service in {group}")
            self._edit_instances(group, instance_ids, protected=protected)
            self._converge_soon(group)

    def let_go(self, group: str, instance_id: str) -> None:
        with self._faults.around("let_go"):
            if not self._stop_held(self._ledger.machines[instance_id]):
                raise Refused(f"ValidationError: no lifecycle action is active for {instance_id} in {group}")

    def report(self, group: str, report: Report) -> None:
        with self._faults.around("report"):
            self.reports[group] = report

    def launch_failure(self, group: str, since: float) -> LaunchFailure | None:
        with self._faults.around("launch_failure"):
            failure = self._failures.get(group)
            visible_until = self._agenda.now - self._faults.stale_seconds
            return failure if failure and since < failure.at <= visible_until else None

    # What AWS, or a person at its console, can do

    def edit(self, name: str, **changes: Any) -> None:
        """Change fields of a group."""
        if self._faults.stale_seconds:
            self._past[name].append((self._agenda.now, self.truth[name]))
        self.truth[name] = replace(self.truth[name], **changes)

    def tag(self, name: str, **policy: Any) -> None:
        """Change fields of a group's policy."""
        self.edit(name, policy=replace(self.truth[name].policy, **policy))

    def update_template(self, name: str, **template: Any) -> None:
        """Give a group a new launch template, with these fields of its nodes changed."""
        group = self.truth[name]
        self.edit(name, template=replace(group.template, **template), template_version=group.template_version + "+")
        self._edit_instances(name, [instance.id for instance in group.instances], outdated=True)

    def resize(self, name: str, desired: int) -> None:
        self._check_bounds(self.truth[name], desired)
        self.edit(name, desired=desired)
        self._converge_soon(name)

    def add_running(self, name: str, count: int) -> list[str]:
        """Give a group instances that booted long ago, and return their nodes' names."""
        desired = self.truth[name].desired + count
        self._check_bounds(self.truth[name], desired, growing=True)
        self.edit(name, desired=desired)
        return [self._ledger.machines[new.id].node_name for new in self._start(name, count, at_once=True)]

    def end(self, instance_id: str, ending: Ending) -> None:
        """Stop an instance, whatever runs on it. Its group replaces it, unless its desired capacity has fallen."""
        machine = self._ledger.machines[instance_id]
        if machine.ending is not None:
            return
        machine.ended_at, machine.ending = self._agenda.now, ending
        self._ledger.terminations.append(machine)
        self._edit_instances(machine.group, [instance_id], state="leaving", held=True)
        if machine.group in self.hooked and ending is not Ending.RECLAIMED:
            self._agenda.after(HOOK_SECONDS, partial(self._stop_held, machine))
        else:
            self._stop_held(machine)
        self._converge_soon(machine.group)

    def _stop_held(self, machine: Machine) -> bool:
        held = any(instance.held for instance in self.truth[machine.group].instances if instance.id == machine.id)
        if held and machine.ending:
            self._edit_instances(machine.group, [machine.id], held=False)
            self._hosts.halt(machine.node_name, machine.ending)
            self._agenda.after(LISTED_SECONDS, partial(self._unlist, machine))
        return held

    def _launch_now(self, group: Group, count: int) -> Launched:
        if not group.launches_synchronously or not 1 <= count <= MOST_IN_A_LAUNCH:
            raise Refused(f"ValidationError: {group.name} cannot launch {count} instances synchronously")
        self._check_bounds(group, group.desired + count, growing=True)
        if group.name in self._faults.sold_out:
            return Launched(instances=(), error_code=NO_CAPACITY, error_message=_no_capacity(group))
        self.edit(group.name, desired=group.desired + count)
        return Launched(instances=[(new.id, new.instance_type) for new in self._start(group.name, count)])

    def _start(self, name: str, count: int, *, at_once: bool = False) -> list[Instance]:
        group, started = self.truth[name], []
        for _ in range(count):
            number = len(self._ledger.machines) + 1
            machine = Machine(
                id=f"i-{number:05}",
                node_name=f"node-{number}",
                group=name,
                instance_type=group.instance_types[0],
                usd_per_hour=group.usd_per_hour,
                launched_at=self._agenda.now,
            )
            self._ledger.machines[machine.id] = machine
            if not at_once:
                self._ledger.launches.append(machine)
            protected = name in self.protects_new_instances
            started.append(Instance(id=machine.id, instance_type=machine.instance_type, protected=protected))
            if at_once or name not in self._faults.never_joins:
                self._hosts.boot(machine, group, at_once=at_once)
        if started:
            self.edit(name, instances=(*group.instances, *started))
            self._failures.pop(name, None)
        return started

    def _converge_soon(self, name: str) -> None:
        group = self.truth[name]
        delay_seconds = self._faults.launch_delay_seconds if group.desired >= len(group.live) else 0
        self._agenda.after(REACTION_SECONDS + delay_seconds, partial(self._converge, name))

    def _converge(self, name: str) -> None:
        """Move a group toward its desired capacity. A surplus goes oldest first, undrained, unless it is protected."""
        group = self.truth[name]
        missing = group.desired - len(group.live)
        if missing < 0:
            for instance in [instance for instance in group.live if not instance.protected][:-missing]:
                self.end(instance.id, Ending.SURPLUS)
        elif missing and name in self._faults.sold_out:
            self._fail(group)
        else:
            self._start(name, missing)

    def _fail(self, group: Group) -> None:
        now, name = self._agenda.now, group.name
        self._failures[name] = LaunchFailure(key=name, at=now, code=NO_CAPACITY, message=_no_capacity(group))
        if name not in self._retrying:
            self._retrying.add(name)
            self._agenda.after(RETRY_SECONDS, partial(self._retry, name))

    def _retry(self, name: str) -> None:
        self._retrying.remove(name)
        self._converge(name)

    def _edit_instances(self, name: str, instance_ids: Collection[str], **changes: Any) -> None:
        before = self.truth[name].instances
        self.edit(name, instances=tuple(replace(one, **changes) if one.id in instance_ids else one for one in before))

    def _unlist(self, machine: Machine) -> None:
        before = self.truth[machine.group].instances
        self.edit(machine.group, instances=tuple(instance for instance in before if instance.id != machine.id))

    def _as_read(self, name: str) -> Group:
        past = self._past[name]
        while past and past[0][0] <= self._agenda.now - self._faults.stale_seconds:
            past.popleft()
        return past[0][1] if past else self.truth[name]

    def _group(self, name: str) -> Group:
        if name not in self.truth:
            raise Refused(f"ValidationError: no group is named {name}")
        return self.truth[name]

    def _group_listing(self, instance_id: str) -> Group:
        machine = self._ledger.machines.get(instance_id)
        if machine is None or all(instance.id != instance_id for instance in self.truth[machine.group].instances):
            raise Refused(f"ValidationError: no group has the instance {instance_id}")
        return self.truth[machine.group]

    @staticmethod
    def _check_bounds(group: Group, desired: int, *, growing: bool = False) -> None:
        if desired > group.max_size or (desired < group.min_size and not growing):
            raise Refused(f"ValidationError: {desired} is outside {group.name}'s {group.min_size}..{group.max_size}")


def _no_capacity(group: Group) -> str:
    return f"We currently do not have sufficient {group.instance_types[0]} capacity in {group.zones[0]}."
