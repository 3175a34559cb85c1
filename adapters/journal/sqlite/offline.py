"""Reading a journal without joining its users: nothing is created, migrated or locked for writing."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from msgspec.structs import replace

from adapters.journal.outputs import new_file
from adapters.journal.sqlite import forwarding, presence, room, schema
from adapters.journal.sqlite.connection import SqliteConnection, connect
from adapters.journal.sqlite.copies import copy_database
from ports.archive import JournalHealth
from ports.errors import StorageError, UsageError


@contextmanager
def reading(home: Path) -> Iterator[tuple[SqliteConnection, int]]:
    """A connection that cannot write, and the journal's format version."""
    require_file(home / "journal.db")
    forwarding.refuse_moved(home)
    with reading_file(home / "journal.db") as opened:
        yield opened


@contextmanager
def reading_file(path: Path) -> Iterator[tuple[SqliteConnection, int]]:
    require_file(path)
    try:
        with closing(_connect(path)) as db:
            if not (version := schema.version_of(db, path)):
                raise _missing(path)
            yield db, version
    except sqlite3.Error as error:
        raise room.failure("read", path, error) from error


@contextmanager
def reading_events(home: Path) -> Iterator[SqliteConnection]:
    """Of any format version up to today's."""
    room.Reserve(home).make_way()
    with reading(home) as (db, version):
        schema.refuse_newer(version, home / "journal.db")
        yield db


def require_file(path: Path) -> None:
    try:
        path.stat()
    except (FileNotFoundError, NotADirectoryError):
        raise _missing(path) from None
    except OSError as error:
        raise room.failure("read", path, error) from error


def left_behind(home: Path) -> tuple[int, int]:
    """The sessions, and the unfinished turns, of a journal that has not moved."""
    if not os.path.exists(home / "journal.db") or ((note := forwarding.read(home)) and note.confirmed):
        return 0, 0
    query = "SELECT (SELECT count(*) FROM sessions), (SELECT count(*) FROM turns WHERE open)"
    try:
        with reading_file(home / "journal.db") as (db, _):
            [(sessions, unfinished)] = db.execute(query)
    except UsageError:  # it is empty
        return 0, 0
    return sessions, unfinished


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


def _missing(path: Path) -> UsageError:
    place = "AGENTD_HOME" if path.name == "journal.db" else "the path"
    return UsageError(f"there is no journal at {path}; check {place}")


def _connect(path: Path) -> SqliteConnection:
    # Not mode=ro, which cannot remove the log's files when it closes.
    db = connect(f"{path.absolute().as_uri()}?mode=rw")
    db.execute("PRAGMA query_only = ON")
    return db
