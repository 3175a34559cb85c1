"""SQLite, off the event loop: one connection that reads, and one that writes in grouped commits."""

import sqlite3
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import anyio
from anyio import to_thread
from msgspec import Struct

from adapters.journal import room, schema
from adapters.journal.lane import Lane
from adapters.journal.writer import Job, Urgency, Writer

T = TypeVar("T")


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


class Database:
    def __init__(self, writer: Writer, reader: sqlite3.Connection) -> None:
        self.path = writer.path
        self._writer, self._reader = writer, reader
        self._writing = Lane[Job | _Errand]("journal writer", self._serve)
        self._reading = Lane[Job | _Errand]("journal reader", self._serve)

    async def close(self, close_connections: Callable[[], None]) -> None:
        """Waits for any thread that is using one, which would crash. Later requests get a StorageError."""
        for step in (self._writing.close(), self._reading.close(), close_connections):
            await to_thread.run_sync(step)

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        def run() -> T:
            schema.require_current(self._reader, self.path)
            return query(self._reader)

        return await self._errand(self._reading, run)

    async def foreign_version(self) -> int:
        """A number that changes when another process commits."""
        row = await self._errand(
            self._writing, lambda: self._writer.db.execute("PRAGMA data_version").fetchone()
        )
        return int(row[0])

    async def rewrite_if_small(self) -> None:
        await self._errand(self._writing, self._writer.rewrite_if_small)

    async def empty_log(self) -> bool:
        return await self._errand(self._writing, self._writer.empty_log)

    async def write(self, change: Callable[[sqlite3.Connection], T], urgent: Urgency | None = None) -> T:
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
