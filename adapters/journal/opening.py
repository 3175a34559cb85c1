"""Joining the processes that use a journal."""

import os
import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from msgspec import Struct

from adapters.journal import queries, room, schema
from adapters.journal.grants import GrantFiles
from adapters.journal.presence import Presence
from adapters.journal.writer import BUSY_TIMEOUT, Writer
from ports.errors import StorageError, UsageError


class Opened(Struct):
    presence: Presence
    writer: Writer
    reader: sqlite3.Connection
    grants: GrantFiles


def open_home(resources: ExitStack, home: Path, as_daemon: bool) -> Opened:
    """Creates or migrates the journal. Blocks."""
    path = home / "journal.db"
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        room.Reserve(home).make_way()
        presence = resources.enter_context(closing(Presence(home / "journal.lock")))
        if as_daemon and not presence.become_daemon():
            raise UsageError(f"another daemon is serving {home}; stop it, or set AGENTD_HOME elsewhere")
        with presence.opening() as alone:
            # O_EXCL also matters because closing an existing database would drop this process's locks on it.
            with suppress(FileExistsError):
                os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            writer = resources.enter_context(closing(_connection(path)))
            schema.prepare(writer, path, alone=alone)
        reader = resources.enter_context(closing(_connection(path)))
        grants = GrantFiles(home / "grants", presence.id)
        grants.sweep(presence.is_alive, lambda: queries.grants_in_use(reader))
    except (OSError, sqlite3.Error) as error:
        if room.is_full(error, home):
            raise room.failure("open", path, error) from error
        raise StorageError(f"cannot open the journal {path}: {error}; check AGENTD_HOME") from error
    return Opened(presence, Writer(writer, path), reader, grants)


def _connection(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(path, timeout=BUSY_TIMEOUT, isolation_level=None, check_same_thread=False)
