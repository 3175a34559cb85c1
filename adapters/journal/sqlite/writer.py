"""The connection that writes. Everything here blocks, and is for one thread at a time."""

import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from msgspec import Struct

from adapters.journal.engine import Urgency
from adapters.journal.sqlite import room, schema
from adapters.journal.sqlite.connection import BUSY_TIMEOUT, SqliteConnection
from adapters.journal.sqlite.presence import FilePresence
from ports.errors import StorageError

T = TypeVar("T")

_CHECKPOINT_TIMEOUT_MS = 100  # other writers wait for as long as a checkpoint does
_SMALL = 32 << 20  # bytes; rewriting more would hold other writers up for too long


class Job(Struct):
    run: Callable[[SqliteConnection], Any]
    urgent: Urgency | None = None
    result: Any = None
    error: Exception | None = None
    committed: bool = False

    def outcome(self) -> Any:
        if self.error:
            raise self.error
        if not self.committed:
            raise StorageError("the write was interrupted, and may or may not be stored")
        return self.result


class Writer:
    def __init__(self, db: SqliteConnection, path: Path, presence: FilePresence) -> None:
        self.db, self.path, self._presence = db, path, presence
        self._reserve = room.Reserve(path.parent)

    def write(self, change: Callable[[SqliteConnection], T], urgent: Urgency | None = None) -> T:
        self.commit([job := Job(change, urgent)])
        return cast(T, job.outcome())

    def commit(self, jobs: Sequence[Job]) -> None:
        """One transaction for all of them. Each is left with its result or its error."""
        if self._attempt(jobs):
            self._reserve.refill_if_due()
            return
        with suppress(sqlite3.Error):
            if urgent := [job for job in jobs if job.urgent and job.urgent(self.db)]:
                self.empty_log()
                while not self._attempt(urgent) and self._reserve.give_some():
                    self.empty_log()
                self._reserve.refill()  # or running turns would take what the next such change needs

    def rewrite_if_small(self) -> None:
        """SQLite zeroes a deleted row, but not the copies that moving it left in the slack of other pages."""
        with suppress(sqlite3.Error, OSError, StorageError):
            schema.require_current(self.db, self.path)
            [(size,)] = self.db.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            )
            if size <= _SMALL and room.free_bytes(self.path.parent) >= 2 * size + room.FLOOR:
                with self._presence.writing(BUSY_TIMEOUT):
                    self.db.execute("VACUUM")

    def empty_log(self) -> bool:
        """Move the write-ahead log into the file. False if a reader or the disk did not allow it."""
        self.db.execute(f"PRAGMA busy_timeout = {_CHECKPOINT_TIMEOUT_MS}")
        try:
            with self._presence.writing(_CHECKPOINT_TIMEOUT_MS / 1000):
                [(busy, _, _)] = self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        except (sqlite3.Error, StorageError):
            return False
        finally:
            self.db.execute(f"PRAGMA busy_timeout = {BUSY_TIMEOUT * 1000}")
        return not busy

    def _run(self, job: Job, *, is_alone: bool) -> None:
        if not is_alone:
            self.db.execute("SAVEPOINT job")
        try:
            job.result, job.error = job.run(self.db), None
        except sqlite3.OperationalError:
            raise
        except Exception as error:  # this change's own fault: the others still commit
            job.error = error
            self.db.execute("ROLLBACK" if is_alone else "ROLLBACK TO job")
        if not is_alone:
            self.db.execute("RELEASE job")

    def _attempt(self, jobs: Sequence[Job]) -> bool:
        """False if the disk was too full."""
        db = self.db
        try:
            with self._presence.writing(BUSY_TIMEOUT):
                db.execute("BEGIN IMMEDIATE")
                schema.require_current(db, self.path)
                for job in jobs:
                    self._run(job, is_alone=len(jobs) == 1)
                db.commit()
        except (sqlite3.Error, StorageError) as error:
            full = room.is_full(error, self.path.parent)
            for job in jobs:
                ours = isinstance(error, StorageError)
                job.error = StorageError(str(error)) if ours else room.failure("write", self.path, error)
            return not full
        finally:
            with suppress(sqlite3.Error):
                db.rollback()
        for job in jobs:
            job.committed = True
        return True
