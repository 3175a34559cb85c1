"""The journal port, on the tables, locks and files under one home directory."""

import sqlite3
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager
from datetime import date
from pathlib import Path

import anyio
from anyio import to_thread

from adapters.journal import deletion, families, inbox, ledger, listing, ownership, queries, room, workspaces
from adapters.journal.database import Database
from adapters.journal.eraser import Eraser
from adapters.journal.grants import GrantFiles
from adapters.journal.lease import SqliteLease
from adapters.journal.opening import open_home
from adapters.journal.presence import Presence
from adapters.journal.shelf import SqliteShelf
from adapters.journal.watchers import Watchers
from adapters.journal.writer import always
from ports.bell import Bell
from ports.events import ApprovalDecided, ModeChanged, NoticePosted
from ports.journal import (
    Approval,
    Kin,
    Lapsing,
    Lease,
    Outcome,
    SessionFilter,
    SessionInfo,
    Spending,
    Submission,
    TurnInfo,
)
from ports.modes import Mode
from ports.records import Record
from ports.turns import TurnSettings
from ports.usage import Usage

_ALL = SessionFilter()


@asynccontextmanager
async def open_journal(home: Path, *, as_daemon: bool, capacity: int) -> AsyncIterator["SqliteJournal"]:
    """`capacity` bounds the unfinished turns. Only one daemon at a time can open a home."""
    resources, database = ExitStack(), None
    try:
        opened = await to_thread.run_sync(open_home, resources, home, as_daemon)
        database = Database(opened.writer, opened.reader)
        watchers, eraser = Watchers(database), Eraser(database, opened.presence)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(watchers.poll)
            tasks.start_soon(eraser.keep_up)
            yield SqliteJournal(
                database, opened.presence, opened.grants, watchers, eraser, as_daemon, capacity
            )
            tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await (database.close(resources.close) if database else to_thread.run_sync(resources.close))


class SqliteJournal:
    def __init__(
        self,
        database: Database,
        presence: Presence,
        grants: GrantFiles,
        watchers: Watchers,
        eraser: Eraser,
        as_daemon: bool,
        capacity: int,
    ) -> None:
        self._database, self._presence, self._grants, self._watchers = database, presence, grants, watchers
        self._eraser, self._as_daemon, self._capacity = eraser, as_daemon, capacity
        self._held: set[str] = set()
        self.shelf = SqliteShelf(database)

    async def submit(self, submission: Submission) -> TurnInfo | None:
        values = await self.grants(submission.beside) if submission.beside else submission.grants
        return await self._submit([submission], [values], lambda db, submission: None)

    async def submit_children(self, parents_mode: Mode, submissions: Sequence[Submission]) -> None:
        def check(db: sqlite3.Connection, child: Submission) -> None:
            assert child.accepted.settings.parent is not None
            families.check_parent(db, child.accepted.settings.parent, parents_mode, child.session_id)

        parent = submissions[0].accepted.settings.parent
        assert parent is not None
        await self._submit(submissions, [one.grants for one in submissions], check)
        self._watchers.tell([parent.session_id, *(one.session_id for one in submissions)])

    async def _submit(
        self,
        submissions: Sequence[Submission],
        values: Sequence[Mapping[str, str]],
        check: Callable[[sqlite3.Connection, Submission], None],
    ) -> TurnInfo | None:
        """The first one's id tells whether they are all stored already."""
        runner = (self._presence.id, self._as_daemon)
        grants: list[str | None] = []

        def store(db: sqlite3.Connection) -> TurnInfo | None:
            existing = queries.turn(db, self._presence, submissions[0].accepted.turn_id)
            if existing is None:
                room.require(db, self._database.path.parent)
                for submission, name in zip(submissions, grants, strict=True):
                    check(db, submission)
                    deletion.vacate(db, self._presence, submission.session_id)
                    inbox.submit(db, submission, runner, name, self._capacity)
            return existing

        with anyio.CancelScope(shield=True):
            try:
                for own in values:
                    grants.append(await to_thread.run_sync(self._grants.store, own) if own else None)
                existing = await self._database.write(store)
                if existing is None:
                    grants.clear()  # now the turns'
                    self._watchers.notify(submissions[0].session_id)
            finally:
                if unused := list(filter(None, grants)):
                    await to_thread.run_sync(self._grants.erase, *unused)
        return existing

    async def family(self, turn_id: str) -> list[Kin]:
        return await self._database.read(lambda db: queries.family(db, self._presence, turn_id))

    async def family_usage(self, root_turn: str) -> Usage | None:
        return await self._database.read(lambda db: queries.family_usage(db, root_turn))

    async def traced(self, trace_id: str) -> list[str]:
        return await self._database.read(lambda db: queries.traced(db, trace_id))

    async def spending(self, first: date, last: date) -> list[Spending]:
        return await self._database.read(lambda db: ledger.spending(db, first, last))

    async def outcomes(self, after: int, limit: int) -> list[Outcome]:
        return await self._database.read(lambda db: queries.outcomes(db, after, limit))

    async def last_outcome(self) -> int:
        return await self._database.read(queries.last_outcome)

    async def request_cancel(self, turn_id: str) -> None:
        session_id = await self._database.write(lambda db: inbox.request_cancel(db, turn_id), urgent=always)
        self._watchers.notify(session_id)

    async def decide(self, decided: ApprovalDecided) -> ApprovalDecided:
        session_id, standing = await self._database.write(lambda db: inbox.decide(db, decided))
        self._watchers.notify(session_id)
        return standing

    async def change_mode(self, session_id: str, changed: ModeChanged) -> None:
        others = await self._database.write(lambda db: inbox.change_mode(db, session_id, changed))
        self._watchers.notify(session_id)
        self._watchers.tell(others)

    async def post(self, session_id: str, notice: NoticePosted) -> None:
        await self._database.write(lambda db: inbox.post_notice(db, session_id, notice))
        self._watchers.notify(session_id)

    async def reserve_workspace(self, turn_id: str) -> bool:
        return await self._database.write(lambda db: workspaces.reserve(db, self._presence, turn_id))

    async def spent(self, day: date) -> Mapping[str | None, float]:
        return await self._database.read(lambda db: ledger.spent(db, day))

    async def delete(self, session_id: str) -> None:
        await self._database.write(
            lambda db: deletion.delete(db, self._presence, self._held, session_id), urgent=always
        )
        self._watchers.notify(session_id)
        await self._eraser.erase()

    async def delete_idle(self, before: float, limit: int) -> list[str]:
        deleted = await self._database.write(
            lambda db: deletion.delete_idle(db, self._presence, self._held, before, limit), urgent=always
        )
        for session_id in deleted:
            self._watchers.notify(session_id)
        if deleted:
            await self._eraser.erase()
        return deleted

    async def adopt(self, turn_id: str) -> bool:
        return await self._database.write(
            lambda db: ownership.adopt(db, self._presence, turn_id, as_daemon=self._as_daemon)
        )

    async def claim(self, session_id: str) -> Lease | None:
        if session_id in self._held:
            return None
        self._held.add(session_id)
        claimed = None
        try:
            claimed = await self._database.write(
                lambda db: ownership.claim(db, self._presence, session_id),
                urgent=lambda db: queries.is_cancelling(db, session_id),
            )
        finally:
            if claimed is None:
                self._held.discard(session_id)
        if claimed is None:
            return None
        return SqliteLease(
            session_id,
            *claimed,
            self._database,
            self._watchers,
            self._grants,
            lambda: self._held.discard(session_id),
        )

    def watch(self, session_id: str) -> AbstractContextManager[Bell]:
        return self._watchers.watch(session_id)

    def on_family_news(self, wake: Callable[[str], None]) -> None:
        self._watchers.wake = wake

    async def read(self, session_id: str, after: int, limit: int = 1000) -> list[Record]:
        return await self._database.read(lambda db: queries.records(db, session_id, after, limit))

    async def turn(self, turn_id: str) -> TurnInfo | None:
        return await self._database.read(lambda db: queries.turn(db, self._presence, turn_id))

    async def open_turns(self, session_id: str) -> list[TurnInfo]:
        return await self._database.read(lambda db: queries.open_turns(db, self._presence, session_id))

    async def has_mail(self, session_id: str) -> bool:
        return await self._database.read(lambda db: queries.has_mail(db, session_id))

    async def settings_of(self, turn_id: str) -> TurnSettings:
        return await self._database.read(lambda db: queries.settings_of(db, turn_id))

    async def grants(self, turn_id: str) -> Mapping[str, str]:
        name = await self._database.read(lambda db: queries.grants_of(db, turn_id))
        return await to_thread.run_sync(self._grants.load, name) if name else {}

    async def session(self, session_id: str) -> SessionInfo:
        return await self._database.read(lambda db: listing.session(db, self._presence, session_id))

    async def sessions(
        self, before: str | None, limit: int, where: SessionFilter = _ALL
    ) -> list[SessionInfo]:
        return await self._database.read(
            lambda db: listing.sessions(db, self._presence, before, limit, where)
        )

    async def daemon_sessions(self) -> list[str]:
        return await self._database.read(queries.daemon_sessions)

    async def approvals(self, session_id: str | None) -> list[Approval]:
        return await self._database.read(lambda db: queries.approvals(db, session_id))

    async def approval(self, approval_id: str) -> Approval:
        return await self._database.read(lambda db: queries.approval(db, approval_id))

    async def lapsing(self, now: float) -> list[Lapsing]:
        return await self._database.read(lambda db: queries.lapsing(db, now))

    async def counts(self) -> Mapping[str, int]:
        return await self._database.read(lambda db: queries.counts(db, self._presence))
