"""Writes to Auto Scaling groups, made so that a lost reply or a stale read never costs a busy node.

The caller runs one of these at a time for each group.
"""

import logging
import uuid
from collections.abc import Callable
from contextlib import suppress

from reconciler.control.ledger import GroupGone, Ledger
from reconciler.control.ports import Cloud, Denied, Launched, PortError, Refused, Throttled
from reconciler.core.drain import READ_LAG_SECONDS
from reconciler.model.changes import Changed, News
from reconciler.model.groups import Group, Instance, LaunchFailure

log = logging.getLogger(__name__)

MOST_IN_A_LAUNCH = 100
LAUNCH_TRIES = 3


class Unconfirmed(PortError):
    """A termination was sent, and only a later read can tell whether it took effect."""


class Resizer:
    def __init__(self, cloud: Cloud, ledger: Ledger, clock: Callable[[], float], tell: Callable[[News], None]) -> None:
        self._cloud, self._ledger, self._clock, self._tell = cloud, ledger, clock, tell
        self._may_launch = self.may_protect = True
        self._asynchronous: set[str] = set()
        self._lent: dict[str, tuple[float, list[str]]] = {}  # When, and to which instances.

    def ask(self, name: str, count: int) -> None:
        """Count a launch from the moment it is planned. `launch` takes it off again."""
        with suppress(GroupGone), self._ledger.account(name) as account:
            account.asked += count

    def launch(self, name: str, count: int) -> int:
        """Return how many AWS accepted."""
        accepted, open_count = 0, count
        try:
            while open_count:
                batch = min(open_count, MOST_IN_A_LAUNCH) if self._is_synchronous(name) else open_count
                got = self._launch_now(name, batch) if self._is_synchronous(name) else self._raise_desired(name, batch)
                if got is not None:
                    accepted, open_count = accepted + got, open_count - got
                    if got < batch:
                        break
        finally:
            self.ask(name, -open_count)
        return accepted

    def withdraw(self, name: str) -> None:
        """An instance may land between the read and the write, and AWS then picks one to kill."""
        group = self._read_surely(name)
        exposed = [instance.id for instance in group.live if not instance.protected]
        if exposed:
            self._lent[name] = self._clock(), sorted({*exposed, *self._lent.get(name, (0, []))[1]})
            self._protect(name, exposed)
            group = self._read(name)
            if any(not instance.protected and instance.id not in exposed for instance in group.live):
                raise Refused("its launches have begun to land")
        desired = max(len(group.live), group.min_size)
        if desired < group.desired:
            self._cloud.set_desired(name, desired)
            self._note_desired(name, desired, 0)
        self._read(name)

    def owed(self) -> list[str]:
        """Groups whose instances we protected for a withdrawal that has had time to show."""
        return [name for name, (at, _) in list(self._lent.items()) if self._clock() >= at + READ_LAG_SECONDS]

    def unprotect(self, name: str) -> None:
        """Leave an adopted group as we found it, once it has no surplus."""
        _, lent = self._lent.pop(name)
        try:
            group = self._read(name)
            if group.desired < len(group.live):
                raise Refused("it has a surplus")
            if running := [instance.id for instance in group.live if instance.protected and instance.id in lent]:
                with self._ledger.account(name) as account:
                    account.unprotected |= dict.fromkeys(running, self._clock())
                self._cloud.protect(name, running, protected=False)
        except GroupGone:
            pass
        except PortError:
            self._lent[name] = self._clock(), lent

    def terminate(self, name: str, instance_id: str, last_check: Callable[[], None]) -> None:
        self._read(name)
        with self._ledger.account(name) as account:
            group, desired = account.described(), account.settled().desired
        if not any(instance.id == instance_id for instance in group.live):
            raise Refused("its instance is no longer running")
        # Below the count of instances, somebody has already made the decrement.
        decrement = group.desired >= len(group.live) and group.desired > group.min_size
        last_check()
        try:
            self._cloud.terminate(instance_id, decrement=decrement)
        except Refused:
            raise
        except PortError as error:
            with self._ledger.account(name) as account:
                account.terminated[instance_id] = self._clock(), decrement
                account.unconfirmed |= {instance_id}
            raise Unconfirmed(f"{error}; AWS may have done it all the same") from error
        with self._ledger.account(name) as account:
            account.terminated[instance_id] = self._clock(), decrement
            account.written_desired = min(account.written_desired, desired - decrement)

    def let_go(self, name: str, instance_id: str) -> None:
        self._cloud.let_go(name, instance_id)
        with self._ledger.account(name) as account:
            account.let_go[instance_id] = self._clock()

    def _is_synchronous(self, name: str) -> bool:
        with self._ledger.account(name) as account:
            return self._may_launch and account.read.launches_synchronously and name not in self._asynchronous

    def _launch_now(self, name: str, count: int) -> int | None:
        """`None` when the group has to be grown the other way."""
        with self._ledger.account(name) as account:
            before = account.settled()
        try:
            answer = self._launch_once(name, count)
        except Throttled:
            raise
        except Refused as error:
            self._fall_back(name, error)
            return None
        except PortError:
            self._note_desired(name, before.desired + count, 0)  # Until a read says otherwise.
            raise
        if answer.error_code:
            self._fail(name, answer.error_code, answer.error_message)
        instances = [Instance(id=each, instance_type=kind) for each, kind in answer.instances]
        with self._ledger.account(name) as account:
            account.launched |= dict.fromkeys(instances, self._clock())
            account.wrote(before.desired + len(instances), self._clock())
            account.asked -= len(instances)
        if instances and before.desired >= len(before.live):
            with suppress(PortError):
                self._cover_launches(name, before.desired, len(instances))
        return len(instances)

    def _launch_once(self, name: str, count: int) -> Launched:
        token = str(uuid.uuid4())
        try:
            return self._cloud.launch(name, count, token)
        except Refused:
            raise
        except PortError:
            for _ in range(LAUNCH_TRIES - 1):
                with suppress(PortError):
                    return self._cloud.launch(name, count, token)
            raise

    def _cover_launches(self, name: str, desired_before: int, count: int) -> None:
        """LaunchInstances should raise the desired capacity. If it has not, AWS would scale in."""
        self._read(name)
        with self._ledger.account(name) as account:
            group = account.described()
        if group.desired < len(group.live):
            self._cloud.set_desired(name, min(desired_before + count, group.max_size))

    def _fall_back(self, name: str, error: Refused) -> None:
        if not isinstance(error, Denied):
            self._asynchronous.add(name)
            log.info("Growing %s with SetDesiredCapacity from now on: %s", name, error)
        elif self._may_launch:
            self._may_launch = False
            log.info("Growing groups with SetDesiredCapacity, which is slower to report a failure: %s", error)

    def _raise_desired(self, name: str, count: int) -> int:
        group = self._read_surely(name)
        base = max(group.desired, len(group.live))
        count = min(count, group.max_size - base)
        if count <= 0:
            raise Refused("it has reached its maximum size")
        try:
            self._cloud.set_desired(name, base + count)
        except Throttled:
            raise
        except Refused as error:
            self._fail(name, type(error).__name__, str(error))
            raise
        except PortError:
            self._note_desired(name, base + count, 0)
            raise
        self._note_desired(name, base + count, count)
        return count

    def _note_desired(self, name: str, desired: int, granted: int) -> None:
        with self._ledger.account(name) as account:
            account.wrote(desired, self._clock())
            account.asked -= granted

    def _protect(self, name: str, instance_ids: list[str]) -> None:
        try:
            self._cloud.protect(name, instance_ids, protected=True)
        except Denied as error:
            self.may_protect = False
            raise Denied(f"{error}; until then, failed launches in groups that have nodes stay requested") from error

    def _fail(self, name: str, code: str, message: str) -> None:
        self._tell(Changed(LaunchFailure, [LaunchFailure(key=name, at=self._clock(), code=code, message=message)]))

    def _read_surely(self, name: str) -> Group:
        """To set a desired capacity from. One too low kills a busy node, and one too high buys a needless one."""
        group = self._read(name)
        with self._ledger.account(name) as account:
            if any(instance.id in account.unconfirmed for instance in group.live):
                raise Throttled("it is not yet known whether its last termination took effect")
        return group

    def _read(self, name: str) -> Group:
        began_at = self._clock()
        groups = self._cloud.groups([name])
        if not groups:
            raise GroupGone(f"{name} is no longer one of our groups")
        self._ledger.take(groups, began_at)
        with self._ledger.account(name) as account:
            return account.settled()
