"""Reading a journal without joining its users: nothing is created, migrated or locked for writing."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from adapters.journal.outputs import new_file
from adapters.journal.sqlite import presence, room, schema
from adapters.journal.sqlite.connection import SqliteConnection, connect
from adapters.journal.sqlite.copies import copy_database
from ports.archive import JournalHealth
from ports.errors import StorageError, UsageError


@contextmanager
def reading(home: Path) -> Iterator[tuple[SqliteConnection, int]]:
    """A connection that cannot write, and the journal's format version."""
    path = home / "journal.db"
    missing = UsageError(f"there is no journal at {path}; check AGENTD_HOME")
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise missing from None
    except OSError as error:
        raise room.failure("read", path, error) from error
    try:
        with closing(_connect(path)) as db:
            if not (version := schema.version_of(db, path)):
                raise missing
            yield db, version
    except sqlite3.Error as error:
        raise room.failure("read", path, error) from error


def back_up(home: Path, target: Path, *, force: bool) -> int:
    """Returns the copy's size."""
    room.Reserve(home).make_way()
    with reading(home) as (db, _), new_file(target, home, force=force) as partial:
        try:
            copy_database(db, partial)
        except sqlite3.Error as error:
            raise StorageError(f"cannot copy the journal to {target}: {error}") from error
        return partial.stat().st_size


def inspect(home: Path) -> JournalHealth:
    path = home / "journal.db"
    exists = os.path.exists(path)
    folder = next(folder for folder in path.absolute().parents if os.path.exists(folder))
    free = room.free_bytes(folder)
    health = JournalHealth(
        path=str(path),
        exists=exists,
        writable=folder.is_dir()
        and os.access(folder, os.W_OK | os.X_OK)
        and (not exists or os.access(path, os.R_OK | os.W_OK)),
        free_bytes=free,
        low_on_room=free < room.FLOOR,
        daemon=presence.has_daemon(home / "journal.lock"),
    )
    try:
        health = replace(health, size_bytes=room.stored_bytes(home))
        with reading(home) as (db, version):
            newer, older = version > schema.FORMAT_VERSION, version < schema.FORMAT_VERSION
            health = replace(health, format_version=version, newer=newer, older=older)
            [(verdict,)] = db.execute("PRAGMA quick_check(1)")
            return replace(health, quick_check=verdict, low_on_room=room.is_low(db, home))
    except UsageError:  # absent, or empty
        return health
    except (StorageError, OSError) as error:
        return replace(health, error=str(error))


def _connect(path: Path) -> SqliteConnection:
    # Not mode=ro, which cannot remove the log's files when it closes.
    db = connect(f"{path.absolute().as_uri()}?mode=rw")
    db.execute("PRAGMA query_only = ON")
    return db
