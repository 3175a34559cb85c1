"""One process's hold on one session."""

from collections.abc import Callable, Sequence
from contextlib import suppress

import anyio
from anyio import to_thread

from adapters.journal import ownership, queries
from adapters.journal.engine import Database, Grants, always
from adapters.journal.watchers import Watchers
from ports.bell import Bell
from ports.errors import StorageError
from ports.events import Mail
from ports.records import Record


class SqlLease:
    def __init__(
        self,
        session_id: str,
        epoch: int,
        incarnation: int,
        database: Database,
        watchers: Watchers,
        grants: Grants,
        on_end: Callable[[], None],
    ) -> None:
        self._session_id, self._epoch = session_id, epoch
        self.incarnation = incarnation
        self._database, self._watchers, self._grants = database, watchers, grants
        self._on_end = on_end
        self._held = True
        self.may_have_mail = True
        self._doorbell = Bell()
        watchers.add(session_id, self._expect_mail)

    async def append(self, records: Sequence[Record], consumed: Sequence[int] = ()) -> None:
        appended = await self._database.write(
            lambda db: ownership.append(db, self._session_id, self._epoch, records, consumed),
            urgent=lambda db: queries.is_cancelling(db, self._session_id),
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
            with suppress(StorageError):  # then this process may claim it again, and others once it exits
                await self._release(force=True)
            self._end()

    async def _release(self, *, force: bool) -> bool:
        return await self._database.write(
            lambda db: ownership.release(db, self._session_id, self._epoch, force=force), urgent=always
        )

    def _expect_mail(self) -> None:
        self.may_have_mail = True
        self._doorbell.ring()

    def _end(self) -> None:
        self._held = False
        self._watchers.remove(self._session_id, self._expect_mail)
        self._on_end()
        self._watchers.notify(self._session_id)
