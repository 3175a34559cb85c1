"""Joining the processes that use a journal."""

import os
import sqlite3
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from pathlib import Path

import anyio
from anyio import to_thread
from msgspec import Struct

from adapters.journal import queries
from adapters.journal.sqlite import forwarding, room, schema
from adapters.journal.sqlite.connection import SqliteConnection, connect
from adapters.journal.sqlite.database import SqliteDatabase
from adapters.journal.sqlite.grants import GrantFiles
from adapters.journal.sqlite.presence import FilePresence, enter_home
from adapters.journal.sqlite.writer import Writer
from adapters.journal.store import SqlJournal, serving
from ports.errors import StorageError


class Opened(Struct):
    presence: FilePresence
    writer: Writer
    reader: SqliteConnection
    grants: GrantFiles


@asynccontextmanager
async def open_journal(home: Path, *, as_daemon: bool, capacity: int) -> AsyncIterator[SqlJournal]:
    """`capacity` bounds the unfinished turns. Only one daemon at a time can open a home."""
    resources, database = ExitStack(), None
    try:
        opened = await to_thread.run_sync(open_home, resources, home, as_daemon)
        database = SqliteDatabase(opened.writer, opened.reader)
        async with serving(database, opened.grants, as_daemon=as_daemon, capacity=capacity) as journal:
            yield journal
    finally:
        with anyio.CancelScope(shield=True):
            await (database.close(resources.close) if database else to_thread.run_sync(resources.close))


def open_home(resources: ExitStack, home: Path, as_daemon: bool) -> Opened:
    """Creates or migrates the journal. Blocks."""
    path = home / "journal.db"
    try:
        room.Reserve(home).make_way()
        presence = resources.enter_context(closing(enter_home(home, as_daemon=as_daemon)))
        with presence.opening() as alone:
            forwarding.refuse_moved(home)
            # O_EXCL also matters because closing an existing database would drop this process's locks on it.
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            writer = resources.enter_context(closing(_connection(path, presence)))
            schema.prepare(writer, path, alone=alone)
        reader = resources.enter_context(closing(_connection(path, presence)))
        grants = GrantFiles(home / "grants", presence.id)
        grants.sweep(presence.is_alive, lambda: queries.grants_in_use(reader))
    except (OSError, sqlite3.Error) as error:
        if room.is_full(error, home):
            raise room.failure("open", path, error) from error
        raise StorageError(f"cannot open the journal {path}: {error}; check AGENTD_HOME") from error
    return Opened(presence, Writer(writer, path, presence), reader, grants)


def _connection(path: Path, presence: FilePresence) -> SqliteConnection:
    db = connect(path.absolute().as_uri())
    db.presence = presence
    return db
