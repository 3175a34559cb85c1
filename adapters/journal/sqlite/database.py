"""SQLite, off the event loop: one connection that reads, and one that writes in grouped commits."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import anyio
from anyio import to_thread
from msgspec import Struct

from adapters.journal.engine import Connection, Urgency, always
from adapters.journal.sqlite import room, schema
from adapters.journal.sqlite.connection import SqliteConnection
from adapters.journal.sqlite.lane import Lane
from adapters.journal.sqlite.writer import Job, Writer

T = TypeVar("T")

_BATCH_PAGES = 64


class _Errand(Struct):
    """Work outside any transaction."""

    work: Callable[[], Any]
    result: Any = None
    error: Exception | None = None

    def run(self) -> None:
        try:
            self.result = self.work()
        except Exception as error:
            self.error = error


class SqliteDatabase:
    poll_interval = 0.05

    def __init__(self, writer: Writer, reader: SqliteConnection) -> None:
        self.path = writer.path
        self._writer, self._reader = writer, reader
        self._seen_version: int | None = None
        self._writing = Lane[Job | _Errand]("journal writer", self._serve)
        self._reading = Lane[Job | _Errand]("journal reader", self._serve)

    async def close(self, close_connections: Callable[[], None]) -> None:
        """Waits for any thread that is using one, which would crash. Later requests get a StorageError."""
        for step in (self._writing.close(), self._reading.close(), close_connections):
            await to_thread.run_sync(step)

    async def read(self, query: Callable[[Connection], T]) -> T:
        def run() -> T:
            schema.require_current(self._reader, self.path)
            return query(self._reader)

        return await self._errand(self._reading, run)

    async def has_foreign_writes(self) -> bool:
        seen = self._seen_version
        [(self._seen_version,)] = await self._errand(
            self._writing, lambda: self._writer.db.execute("PRAGMA data_version").fetchall()
        )
        return bool(self._seen_version != seen)

    def announce(self, session_id: str) -> None:
        """SQLite cannot notify another process."""

    def require_room(self, db: Connection) -> None:
        room.require(db, self.path.parent)

    async def scrub(self, *, erased: bool) -> bool:
        while await self.write(give_pages_back, always):
            erased = True
            await anyio.lowlevel.checkpoint()
        if erased:
            await self._errand(self._writing, self._writer.rewrite_if_small)
        return await self._errand(self._writing, self._writer.empty_log)  # it holds pages' earlier states

    async def write(self, change: Callable[[Connection], T], urgent: Urgency | None = None) -> T:
        """Apply `change` atomically and sync it. Changes that arrive during one sync share the next."""
        await self._writing.through(job := Job(change, urgent))
        return cast(T, job.outcome())

    async def _errand(self, lane: Lane[Job | _Errand], work: Callable[[], T]) -> T:
        await anyio.lowlevel.checkpoint_if_cancelled()
        await lane.through(errand := _Errand(work))
        if isinstance(errand.error, sqlite3.Error):
            raise room.failure("read", self.path, errand.error) from errand.error
        if errand.error:
            raise errand.error
        return cast(T, errand.result)

    def _serve(self, items: Sequence[Job | _Errand]) -> None:
        if jobs := [item for item in items if isinstance(item, Job)]:
            self._writer.commit(jobs)
        for item in items:
            if isinstance(item, _Errand):
                item.run()


def give_pages_back(db: Connection) -> bool:
    """A batch of them. False once none is unused."""
    [(can_shrink,)] = db.execute("PRAGMA auto_vacuum")  # one that began as version 1 only reuses them
    [(unused,)] = db.execute("PRAGMA freelist_count") if can_shrink else [(0,)]
    for _ in range(min(unused, _BATCH_PAGES)):
        # sqlite3 takes only one step of a statement that has no columns.
        db.execute("PRAGMA incremental_vacuum(1)").close()
    return bool(unused)
