"""One process's hold on one session."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import anyio
from anyio import to_thread

from adapters.journal import ownership, queries
from adapters.journal.engine import Connection, Database, Grants, always, confirmed
from adapters.journal.watchers import Watchers
from ports.bell import Bell
from ports.errors import StorageError, Unreachable
from ports.events import Mail
from ports.records import Record

_RETRY = 0.5  # seconds


class Unreleased:
    """Sessions that an outage left in this process's name. Nobody else could claim or delete them."""

    def __init__(self, database: Database) -> None:
        self._database, self._epochs, self._due = database, dict[str, int](), Bell()

    def add(self, session_id: str, epoch: int) -> None:
        self._epochs[session_id] = epoch
        self._due.ring()

    async def keep_releasing(self) -> None:
        while True:
            while not self._epochs:
                await self._due.wait()
            await anyio.sleep(_RETRY)
            with suppress(StorageError):
                for session_id, epoch in list(self._epochs.items()):
                    release = partial(ownership.release, session_id=session_id, epoch=epoch, force=True)
                    await self._database.write(release)
                    if self._epochs[session_id] == epoch:
                        del self._epochs[session_id]


class SqlLease:
    def __init__(
        self,
        session_id: str,
        epoch: int,
        incarnation: int,
        database: Database,
        watchers: Watchers,
        grants: Grants,
        unreleased: Unreleased,
        on_end: Callable[[], None],
    ) -> None:
        self._session_id, self._epoch = session_id, epoch
        self.incarnation = incarnation
        self._database, self._watchers, self._grants = database, watchers, grants
        self._unreleased, self._on_end = unreleased, on_end
        self._held = True
        self.may_have_mail = True
        self._doorbell = Bell()
        watchers.add(session_id, self._expect_mail)

    async def append(self, records: Sequence[Record], consumed: Sequence[int] = ()) -> None:
        session_id, tried = self._session_id, None

        def change(db: Connection) -> ownership.Appended:
            nonlocal tried
            if not (tried and ownership.has_appended(db, session_id, self._epoch, records[-1].seq)):
                tried = ownership.append(db, session_id, self._epoch, records, consumed)
            return tried

        appended = await confirmed(
            lambda: self._database.write(change, urgent=lambda db: queries.is_cancelling(db, session_id))
        )
        if appended.spent_grants:
            with anyio.CancelScope(shield=True), suppress(OSError, StorageError):  # the next start sweeps up
                await to_thread.run_sync(self._grants.erase, *appended.spent_grants)
        if appended.status_changed:
            self._watchers.notify(self._session_id, but=self._expect_mail)
        self._watchers.tell(appended.told)
        if appended.has_mail:
            self._expect_mail()

    async def inbox(self) -> list[tuple[int, Mail]]:
        if not self.may_have_mail:
            return []
        self.may_have_mail = False
        return await self._database.read(lambda db: ownership.inbox(db, self._session_id, self._epoch))

    async def wait_for_mail(self) -> None:
        while not self.may_have_mail:
            await self._doorbell.wait()

    async def release(self) -> bool:
        released = await self._release(force=False)
        if released:
            self._end()
        else:
            self._expect_mail()
        return released

    async def abandon(self) -> None:
        if self._held:
            try:
                await self._release(force=True)
            except Unreachable:
                self._unreleased.add(self._session_id, self._epoch)
            except StorageError:
                pass  # this process may claim it again, and others once it exits
            self._end()

    async def _release(self, *, force: bool) -> bool:
        release = partial(ownership.release, session_id=self._session_id, epoch=self._epoch, force=force)
        return await confirmed(lambda: self._database.write(release, urgent=always))

    def _expect_mail(self) -> None:
        self.may_have_mail = True
        self._doorbell.ring()

    def _end(self) -> None:
        self._held = False
        self._watchers.remove(self._session_id, self._expect_mail)
        self._on_end()
        self._watchers.notify(self._session_id)
