"""SQLite, off the event loop: one connection that reads, and one that writes in grouped commits."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, cast

import anyio
from anyio import to_thread

from adapters.journal import schema
from ports.errors import StorageError

T = TypeVar("T")

_BUSY_TIMEOUT = 30  # seconds to wait for another process's transaction


@dataclass(slots=True)
class _Job:
    run: Callable[[sqlite3.Connection], Any]
    result: Any = None
    error: Exception | None = None


@dataclass(slots=True)
class _Group:
    jobs: list[_Job] = field(default_factory=list)
    done: anyio.Event = field(default_factory=anyio.Event)
    committed: bool = False


class Database:
    def __init__(self, path: Path, writer: sqlite3.Connection, reader: sqlite3.Connection) -> None:
        self._path = path
        self._writer, self._reader = writer, reader
        self._writer_thread, self._reader_thread = anyio.CapacityLimiter(1), anyio.CapacityLimiter(1)
        self._committing = anyio.Lock()
        self._forming: _Group | None = None

    @staticmethod
    def connect(path: Path, *, alone: bool) -> tuple[sqlite3.Connection, sqlite3.Connection]:
        """The writer and the reader. Blocks."""
        # O_EXCL also matters because closing an existing database would drop this process's locks on it.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        writer = _connection(path)
        try:
            schema.prepare(writer, path, alone=alone)
            return writer, _connection(path)
        except BaseException:
            writer.close()
            raise

    def close(self) -> None:
        self._reader.close()
        self._writer.close()

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        try:
            return await to_thread.run_sync(query, self._reader, limiter=self._reader_thread)
        except sqlite3.Error as error:
            raise StorageError(f"cannot read the journal {self._path}: {error}") from error

    async def foreign_version(self) -> int:
        """A number that changes when another process commits."""
        query = "PRAGMA data_version"
        try:
            row = await to_thread.run_sync(
                lambda: self._writer.execute(query).fetchone(), limiter=self._writer_thread
            )
        except sqlite3.Error as error:
            raise StorageError(f"cannot read the journal {self._path}: {error}") from error
        return int(row[0])

    async def empty_log(self) -> None:
        """Move the write-ahead log into the file, so that no earlier state of a page stays on disk."""

        def checkpoint() -> None:
            with suppress(sqlite3.Error):
                self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

        await to_thread.run_sync(checkpoint, limiter=self._writer_thread)

    async def write(self, change: Callable[[sqlite3.Connection], T]) -> T:
        """Apply `change` atomically and sync it. Changes that arrive during one sync share the next."""
        job = _Job(change)
        with anyio.CancelScope(shield=True):
            group = self._forming = self._forming or _Group()
            group.jobs.append(job)
            await (self._lead(group) if len(group.jobs) == 1 else group.done.wait())
        if job.error:
            raise job.error
        if not group.committed:
            raise StorageError("the write was interrupted, and may or may not be stored")
        return cast(T, job.result)

    async def _lead(self, group: _Group) -> None:
        try:
            async with self._committing:
                self._forming = None
                await to_thread.run_sync(self._commit, group, limiter=self._writer_thread)
        finally:
            if self._forming is group:
                self._forming = None
            group.done.set()

    def _commit(self, group: _Group) -> None:
        db = self._writer
        try:
            db.execute("BEGIN IMMEDIATE")
            for job in group.jobs:
                db.execute("SAVEPOINT job")
                try:
                    job.result = job.run(db)
                except sqlite3.OperationalError:
                    raise
                except Exception as error:  # this change's own fault: the others still commit
                    job.error = error
                    db.execute("ROLLBACK TO job")
                db.execute("RELEASE job")
            db.execute("COMMIT")
            group.committed = True
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                db.rollback()
            for job in group.jobs:
                job.error = StorageError(f"cannot write the journal {self._path}: {error}")


def _connection(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=_BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
