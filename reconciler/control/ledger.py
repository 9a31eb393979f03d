"""The groups as last read, corrected for our own writes, which AWS may take a while to show."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec import Struct
from msgspec.structs import replace

from reconciler.control.ports import Refused
from reconciler.core.drain import READ_LAG_SECONDS
from reconciler.model.changes import Changed
from reconciler.model.groups import Group, Instance


class Writes(Struct, frozen=True):
    """An account's recent writes, for the next leader, whose first reads may not show them either."""

    launched: list[tuple[Instance, float]]
    terminated: dict[str, tuple[float, bool]]
    desired: int
    desired_at: float | None
    unconfirmed: frozenset[str] = frozenset()


@dataclass(slots=True)
class Account:
    read: Group
    read_at: float  # When that read began.
    asked: int = 0  # Launches that are under way.
    launched: dict[Instance, float] = field(default_factory=dict)
    terminated: dict[str, tuple[float, bool]] = field(default_factory=dict)  # When, and whether with a decrement.
    unconfirmed: frozenset[str] = frozenset()  # Those of `terminated` for which AWS gave no answer.
    let_go: dict[str, float] = field(default_factory=dict)
    unprotected: dict[str, float] = field(default_factory=dict)
    written_desired: int = 0
    written_at: float | None = None

    def described(self, spared: frozenset[str] = frozenset()) -> Group:
        """The read, with the launches and terminations that it missed, but for those of `spared`."""
        listed = {instance.id for instance in self.read.instances}
        unseen = [instance for instance in self.launched if instance.id not in listed]
        instances = [*self.read.instances, *unseen]
        going = {each.id for each in instances if each.id in self.terminated and each.state == "live"} - spared
        desired = self.read.desired + len(unseen) - sum(self.terminated[each][1] for each in going)
        if not unseen and not going and not self.let_go and not self.unprotected:
            return self.read
        instances = [replace(each, held=False) if each.id in self.let_go else each for each in instances]
        instances = [replace(each, protected=False) if each.id in self.unprotected else each for each in instances]
        instances = [replace(each, state="leaving") if each.id in going else each for each in instances]
        return replace(self.read, desired=desired, instances=tuple(instances))

    def settled(self) -> Group:
        """Errs high, since a desired capacity that is set too low kills a node."""
        group = self.described(self.unconfirmed)
        return group if self.written_at is None else replace(group, desired=max(group.desired, self.written_desired))

    def planned(self) -> Group:
        """With the launches under way, which come on top of any surplus."""
        group = self.settled()
        return replace(group, desired=max(group.desired, len(group.live)) + self.asked) if self.asked else group

    def writes(self) -> Writes:
        launched, terminated = list(self.launched.items()), dict(self.terminated)
        return Writes(launched, terminated, self.written_desired, self.written_at, self.unconfirmed)

    def wrote(self, desired: int, now: float) -> None:
        self.written_desired, self.written_at = desired, now

    def take(self, read: Group, began_at: float) -> None:
        self.read, self.read_at = read, began_at
        shown_before = began_at - READ_LAG_SECONDS
        self.launched = {instance: at for instance, at in self.launched.items() if at > shown_before}
        self.terminated = {each: entry for each, entry in self.terminated.items() if entry[0] > shown_before}
        self.unconfirmed = self.unconfirmed.intersection(self.terminated)
        self.let_go = {each: at for each, at in self.let_go.items() if at > shown_before}
        self.unprotected = {each: at for each, at in self.unprotected.items() if at > shown_before}
        if self.written_at is not None and self.written_at <= shown_before:
            self.written_at = None


class Ledger:
    """Safe to use from any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._accounts: dict[str, Account] = {}
        self._changed: set[str] = set()
        self._inherited: dict[str, Writes] = {}

    def take(self, groups: Iterable[Group], began_at: float, *, complete: bool = False) -> None:
        with self._lock:
            missing = set(self._accounts) if complete else set()
            for group in groups:
                account = self._accounts.setdefault(group.name, Account(group, began_at))
                if began_at >= account.read_at:
                    account.take(group, began_at)
                    self._changed.add(group.name)
                missing.discard(group.name)
            for name in missing:
                del self._accounts[name]
            self._changed |= missing
            self._settle_inheritance()

    @contextmanager
    def account(self, name: str) -> Iterator[Account]:
        """Raises `GroupGone`."""
        with self._lock:
            if name not in self._accounts:
                raise GroupGone(f"{name} is no longer one of our groups")
            self._changed.add(name)
            yield self._accounts[name]

    def writes(self) -> dict[str, Writes]:
        with self._lock:
            return {
                name: each.writes()
                for name, each in self._accounts.items()
                if each.launched or each.terminated or each.written_at is not None
            }

    def inherit(self, writes: Mapping[str, Writes]) -> None:
        with self._lock:
            self._inherited = dict(writes)
            self._settle_inheritance()

    def _settle_inheritance(self) -> None:
        """The first scan may end before or after the last leader's memory is read."""
        for name in self._inherited.keys() & self._accounts.keys():
            account, theirs = self._accounts[name], self._inherited.pop(name)
            account.launched, account.terminated = dict(theirs.launched), dict(theirs.terminated)
            account.written_desired, account.written_at = theirs.desired, theirs.desired_at
            account.unconfirmed = theirs.unconfirmed
            account.take(account.read, account.read_at)
            self._changed.add(name)

    def unfilled(self) -> Sequence[str]:
        with self._lock:
            groups = [account.settled() for account in self._accounts.values()]
        return [group.name for group in groups if group.desired > len(group.live)]

    def news(self) -> Changed:
        with self._lock:
            changed, self._changed = sorted(self._changed), set()
            groups = [self._accounts[name].planned() for name in changed if name in self._accounts]
            return Changed(Group, groups, [name for name in changed if name not in self._accounts])


class GroupGone(Refused):
    pass
