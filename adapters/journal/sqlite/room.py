"""Room on the journal's disk.

As it fills, new turns are refused first, so that running ones can finish. If something else takes the
rest, a reserve file still lets an operator cancel and delete.
"""

import os
import sqlite3
import sys
import time
from contextlib import suppress
from pathlib import Path

from adapters.journal.engine import Connection
from ports.errors import StorageError

FLOOR = 16 << 20  # with less than this free, new work is refused
_STEP = 256 << 10
_LEAST_RESERVE, _MOST_RESERVE = 1 << 20, 12 << 20
_REFILL_INTERVAL = 5  # seconds
_FIX = "free some space, or use `agentd sessions delete`, and try again"


def free_bytes(folder: Path) -> int:
    disk = os.statvfs(folder)
    return disk.f_bavail * disk.f_frsize if disk.f_blocks else sys.maxsize  # some have no stated size


def stored_bytes(home: Path) -> int:
    return _size(home / "journal.db") + _size(home / "journal.db-wal")


def is_low(db: Connection, home: Path) -> bool:
    if (free := free_bytes(home)) >= FLOOR:
        return False
    [(unused,)] = db.execute("SELECT freelist_count * page_size FROM pragma_freelist_count, pragma_page_size")
    return free < _STEP or free + int(unused) < FLOOR


def require(db: Connection, home: Path) -> None:
    if is_low(db, home):
        raise StorageError(
            f"the disk is full: new work needs {FLOOR >> 20} MiB free in {home},"
            f" which has {free_bytes(home) >> 20}; {_FIX}"
        )


def is_full(error: Exception, home: Path) -> bool:
    """SQLite reports some shortages, such as that of its shared memory, as mere I/O errors."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    with suppress(OSError):
        if code in (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_CANTOPEN):
            return free_bytes(home) < _STEP
    return code == sqlite3.SQLITE_FULL


def failure(verb: str, path: Path, error: Exception) -> StorageError:
    cause = f"the disk is full; {_FIX}" if is_full(error, path.parent) else error
    if getattr(error, "sqlite_errorcode", 0) & 0xFF == sqlite3.SQLITE_BUSY:
        cause = f"{error}; end the other program's transaction, and try again"
    return StorageError(f"cannot {verb} the journal {path}: {cause}")


class Reserve:
    """It is only ever a help, so nothing here raises. Every method blocks."""

    def __init__(self, home: Path) -> None:
        self._home, self._path = home, home / "journal.reserve"
        self._due = 0.0

    def refill_if_due(self) -> None:
        if time.monotonic() >= self._due:
            self.refill()

    def refill(self) -> None:
        self._due = time.monotonic() + _REFILL_INTERVAL
        with suppress(OSError):
            # Before anything can be deleted, the log may have to move into the file.
            wanted = min(_LEAST_RESERVE + stored_bytes(self._home), _MOST_RESERVE)
            held = _size(self._path)
            if (more := min(wanted - held, free_bytes(self._home) - _STEP)) >= _STEP:
                with open(os.open(self._path, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                    os.posix_fallocate(file.fileno(), held, more)

    def give_some(self) -> bool:
        """False once there is nothing left."""
        with suppress(OSError):
            if held := _size(self._path):
                os.truncate(self._path, max(0, held - _STEP))
                return True
        return False

    def make_way(self) -> None:
        """Even to read, SQLite needs a little room."""
        with suppress(OSError):
            if free_bytes(self._home) < _STEP // 4:
                self.give_some()


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
