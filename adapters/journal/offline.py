"""Reading a journal without joining its users: nothing is created, migrated or locked for writing."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from adapters.journal import presence, schema
from adapters.journal.room import FLOOR
from ports.archive import JournalHealth
from ports.errors import StorageError, UsageError


@contextmanager
def snapshot(home: Path) -> Iterator[tuple[sqlite3.Connection, int]]:
    """The journal as it is at this moment, and its format version."""
    path = home / "journal.db"
    missing = UsageError(f"there is no journal at {path}; check AGENTD_HOME")
    try:
        if not path.exists():
            raise missing
        with closing(_connect(path)) as db:
            db.execute("BEGIN")
            if not (version := schema.version_of(db, path)):
                raise missing
            yield db, version
    except sqlite3.Error as error:
        raise StorageError(f"cannot read the journal {path}: {error}") from error


def inspect(home: Path) -> JournalHealth:
    path = home / "journal.db"
    exists = os.path.exists(path)
    folder = next(folder for folder in path.absolute().parents if os.path.exists(folder))
    free = shutil.disk_usage(folder).free
    health = JournalHealth(
        path=str(path),
        exists=exists,
        writable=folder.is_dir()
        and os.access(folder, os.W_OK | os.X_OK)
        and (not exists or os.access(path, os.R_OK | os.W_OK)),
        free_bytes=free,
        low_on_room=free < FLOOR,
        daemon=presence.has_daemon(home / "journal.lock"),
    )
    try:
        health = replace(health, size_bytes=sum(map(_size, (path, home / "journal.db-wal"))))
        with snapshot(home) as (db, version):
            newer, older = version > schema.FORMAT_VERSION, version < schema.FORMAT_VERSION
            health = replace(health, format_version=version, newer=newer, older=older)
            [(verdict,)] = db.execute("PRAGMA quick_check(1)")
            return replace(health, quick_check=verdict)
    except UsageError:  # absent, or empty
        return health
    except (StorageError, OSError) as error:
        return replace(health, error=str(error))


def _connect(path: Path) -> sqlite3.Connection:
    # Not mode=ro, which leaves the log's files behind, perhaps with an owner that locks the daemon out.
    db = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, timeout=30, isolation_level=None)
    db.execute("PRAGMA query_only = ON")
    return db


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return 0
