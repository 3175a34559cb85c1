"""SQLite, off the event loop: one connection that reads, and one that writes in grouped commits."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, cast

import anyio
from anyio import to_thread

from adapters.journal import room, schema
from adapters.journal.writer import Job, Urgency, Writer

T = TypeVar("T")


@dataclass(slots=True)
class _Group:
    jobs: list[Job] = field(default_factory=list)
    done: anyio.Event = field(default_factory=anyio.Event)


class Database:
    def __init__(self, writer: Writer, reader: sqlite3.Connection) -> None:
        self.path = writer.path
        self._writer, self._reader = writer, reader
        self._writer_thread, self._reader_thread = anyio.CapacityLimiter(1), anyio.CapacityLimiter(1)
        self._committing = anyio.Lock()
        self._forming: _Group | None = None

    async def close(self, close_connections: Callable[[], None]) -> None:
        """Waits for any thread that is using one, which would crash. Later requests get a StorageError."""
        async with self._writer_thread, self._reader_thread:
            await to_thread.run_sync(close_connections)

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        def run() -> T:
            schema.require_current(self._reader, self.path)
            return query(self._reader)

        try:
            return await to_thread.run_sync(run, limiter=self._reader_thread)
        except sqlite3.Error as error:
            raise room.failure("read", self.path, error) from error

    async def foreign_version(self) -> int:
        """A number that changes when another process commits."""
        query = "PRAGMA data_version"
        try:
            row = await to_thread.run_sync(
                lambda: self._writer.db.execute(query).fetchone(), limiter=self._writer_thread
            )
        except sqlite3.Error as error:
            raise room.failure("read", self.path, error) from error
        return int(row[0])

    async def rewrite_if_small(self) -> None:
        await to_thread.run_sync(self._writer.rewrite_if_small, limiter=self._writer_thread)

    async def empty_log(self) -> bool:
        return await to_thread.run_sync(self._writer.empty_log, limiter=self._writer_thread)

    async def write(self, change: Callable[[sqlite3.Connection], T], urgent: Urgency | None = None) -> T:
        """Apply `change` atomically and sync it. Changes that arrive during one sync share the next."""
        job = Job(change, urgent)
        with anyio.CancelScope(shield=True):
            group = self._forming = self._forming or _Group()
            group.jobs.append(job)
            await (self._lead(group) if len(group.jobs) == 1 else group.done.wait())
        return cast(T, job.outcome())

    async def _lead(self, group: _Group) -> None:
        try:
            async with self._committing:
                self._forming = None
                await to_thread.run_sync(self._writer.commit, group.jobs, limiter=self._writer_thread)
        finally:
            if self._forming is group:
                self._forming = None
            group.done.set()
