"""The journal port, on either engine."""

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from datetime import date

import anyio
from anyio import to_thread

from adapters.journal import deletion, families, inbox, ledger, listing, ownership, queries, workspaces
from adapters.journal.engine import (
    Connection,
    Database,
    Grants,
    Unconfirmed,
    always,
    at_one_moment,
    confirmed,
)
from adapters.journal.eraser import Eraser
from adapters.journal.lease import SqlLease, Unreleased
from adapters.journal.shelf import SqlShelf, require
from adapters.journal.watchers import Watchers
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
async def serving(
    database: Database, grants: Grants, *, as_daemon: bool, capacity: int
) -> AsyncIterator["SqlJournal"]:
    journal = SqlJournal(database, grants, as_daemon=as_daemon, capacity=capacity)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(journal.keep_up)
        yield journal
        tasks.cancel_scope.cancel()


class SqlJournal:
    def __init__(self, database: Database, grants: Grants, *, as_daemon: bool, capacity: int) -> None:
        self._database, self._grants, self._as_daemon, self._capacity = database, grants, as_daemon, capacity
        self.watchers, self._eraser = Watchers(database), Eraser(database)
        self._held: set[str] = set()
        self._unreleased = Unreleased(database)
        self.shelf = SqlShelf(database)

    async def keep_up(self) -> None:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self.watchers.poll)
            tasks.start_soon(self._eraser.keep_up)
            tasks.start_soon(self._unreleased.keep_releasing)

    async def submit(self, submission: Submission) -> TurnInfo | None:
        values = await self.grants(submission.beside) if submission.beside else submission.grants
        return await self._submit([submission], [values], lambda db, submission: None)

    async def submit_children(self, parents_mode: Mode, submissions: Sequence[Submission]) -> None:
        def check(db: Connection, child: Submission) -> None:
            assert child.accepted.settings.parent is not None
            families.check_parent(db, child.accepted.settings.parent, parents_mode, child.session_id)

        parent = submissions[0].accepted.settings.parent
        assert parent is not None
        await confirmed(lambda: self._submit(submissions, [one.grants for one in submissions], check))
        self.watchers.tell([parent.session_id, *(one.session_id for one in submissions)])

    async def _submit(
        self,
        submissions: Sequence[Submission],
        values: Sequence[Mapping[str, str]],
        check: Callable[[Connection, Submission], None],
    ) -> TurnInfo | None:
        """The first one's id tells whether they are all stored already."""
        grants: list[str | None] = []

        def store(db: Connection) -> TurnInfo | None:
            existing = queries.turn(db, submissions[0].accepted.turn_id)
            if existing is None:
                self._database.require_room(db)
                for submission, name in zip(submissions, grants, strict=True):
                    check(db, submission)
                    deletion.vacate(db, submission.session_id)
                    inbox.submit(db, submission, self._as_daemon, name, self._capacity)
                    require(db, submission.swaps)
            return existing

        with anyio.CancelScope(shield=True):
            try:
                for own in values:
                    grants.append(await to_thread.run_sync(self._grants.store, own) if own else None)
                existing = await self._database.write(store)
                if existing is None:
                    grants.clear()  # now the turns'
                    self.watchers.notify(submissions[0].session_id)
            except Unconfirmed:
                grants.clear()  # which a later sweep erases, if they are nobody's
                raise
            finally:
                if unused := list(filter(None, grants)):
                    await to_thread.run_sync(self._grants.erase, *unused)
        return existing

    async def family(self, turn_id: str) -> list[Kin]:
        return await self._database.read(lambda db: queries.family(db, turn_id))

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
        session_id = await confirmed(
            lambda: self._database.write(lambda db: inbox.request_cancel(db, turn_id), urgent=always)
        )
        self.watchers.notify(session_id)

    async def decide(self, decided: ApprovalDecided) -> ApprovalDecided:
        session_id, standing = await self._database.write(lambda db: inbox.decide(db, decided))
        self.watchers.notify(session_id)
        return standing

    async def change_mode(self, session_id: str, changed: ModeChanged) -> None:
        others = await self._database.write(lambda db: inbox.change_mode(db, session_id, changed))
        self.watchers.notify(session_id)
        self.watchers.tell(others)

    async def post(self, session_id: str, notice: NoticePosted) -> None:
        await self._database.write(lambda db: inbox.post_notice(db, session_id, notice))
        self.watchers.notify(session_id)

    async def reserve_workspace(self, turn_id: str) -> bool:
        return await self._database.write(lambda db: workspaces.reserve(db, turn_id))

    async def spent(self, day: date) -> Mapping[str | None, float]:
        return await self._database.read(lambda db: ledger.spent(db, day))

    async def delete(self, session_id: str) -> None:
        await self._database.write(lambda db: deletion.delete(db, self._held, session_id), urgent=always)
        self.watchers.notify(session_id)
        await self._eraser.erase()

    async def delete_idle(self, before: float, limit: int) -> list[str]:
        deleted = await self._database.write(
            lambda db: deletion.delete_idle(db, self._held, before, limit), urgent=always
        )
        for session_id in deleted:
            self.watchers.notify(session_id)
        if deleted:
            await self._eraser.erase()
        return deleted

    async def adopt(self, turn_id: str) -> bool:
        return await self._database.write(lambda db: ownership.adopt(db, turn_id, as_daemon=self._as_daemon))

    async def claim(self, session_id: str) -> Lease | None:
        return await self.claim_by(ownership.claim, session_id)

    async def claim_by(
        self, claim: Callable[[Connection, str], tuple[int, int] | None], session_id: str
    ) -> Lease | None:
        if session_id in self._held:
            return None
        self._held.add(session_id)
        claimed = None
        try:
            claimed = await confirmed(
                lambda: self._database.write(
                    lambda db: claim(db, session_id), urgent=lambda db: queries.is_cancelling(db, session_id)
                )
            )
        finally:
            if claimed is None:
                self._held.discard(session_id)
        if claimed is None:
            return None
        return SqlLease(
            session_id,
            *claimed,
            self._database,
            self.watchers,
            self._grants,
            self._unreleased,
            lambda: self._held.discard(session_id),
        )

    def watch(self, session_id: str) -> AbstractContextManager[Bell]:
        return self.watchers.watch(session_id)

    def on_family_news(self, wake: Callable[[str], None]) -> None:
        self.watchers.wake = wake

    async def read(self, session_id: str, after: int, limit: int = 1000) -> list[Record]:
        return await self._database.read(lambda db: queries.records(db, session_id, after, limit))

    async def turn(self, turn_id: str) -> TurnInfo | None:
        return await self._database.read(lambda db: queries.turn(db, turn_id))

    async def open_turns(self, session_id: str) -> list[TurnInfo]:
        return await self._database.read(lambda db: queries.open_turns(db, session_id))

    async def has_mail(self, session_id: str) -> bool:
        return await self._database.read(lambda db: queries.has_mail(db, session_id))

    async def settings_of(self, turn_id: str) -> TurnSettings:
        return await self._database.read(lambda db: queries.settings_of(db, turn_id))

    async def latest_settings(self, session_id: str) -> TurnSettings | None:
        return await self._database.read(lambda db: queries.latest_settings(db, session_id))

    async def grants(self, turn_id: str) -> Mapping[str, str]:
        name = await self._database.read(lambda db: queries.grants_of(db, turn_id))
        return await to_thread.run_sync(self._grants.load, name) if name else {}

    async def session(self, session_id: str) -> SessionInfo:
        return await self._database.read(at_one_moment(lambda db: listing.session(db, session_id)))

    async def sessions(
        self, before: str | None, limit: int, where: SessionFilter = _ALL
    ) -> list[SessionInfo]:
        return await self._database.read(at_one_moment(lambda db: listing.sessions(db, before, limit, where)))

    async def daemon_sessions(self) -> list[str]:
        return await self._database.read(queries.daemon_sessions)

    async def approvals(self, session_id: str | None) -> list[Approval]:
        return await self._database.read(lambda db: queries.approvals(db, session_id))

    async def approval(self, approval_id: str) -> Approval:
        return await self._database.read(lambda db: queries.approval(db, approval_id))

    async def lapsing(self, now: float) -> list[Lapsing]:
        return await self._database.read(lambda db: queries.lapsing(db, now))

    async def counts(self) -> Mapping[str, int]:
        return await self._database.read(lambda db: queries.counts(db))
