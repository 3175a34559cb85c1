"""A home's journal, as the destination of an import. Everything here blocks."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from adapters.journal.engine import Connection, Urgency, always
from adapters.journal.sqlite import room
from adapters.journal.sqlite.database import give_pages_back
from adapters.journal.sqlite.opening import Opened, open_home
from ports.errors import StorageError

T = TypeVar("T")


class SqliteDestination:
    def __init__(self, opened: Opened) -> None:
        self.reader, self._writer = opened.reader, opened.writer

    def write(self, change: Callable[[Connection], T], urgent: Urgency | None = None) -> T:
        return self._writer.write(change, urgent)

    def require_room(self, db: Connection) -> None:
        room.require(db, self._writer.path.parent)

    def scrub(self) -> None:
        while self.write(give_pages_back, always):
            pass
        self._writer.empty_log()


@contextmanager
def destination(home: Path) -> Iterator[SqliteDestination]:
    try:
        with ExitStack() as resources:
            yield SqliteDestination(open_home(resources, home, as_daemon=False))
    except sqlite3.Error as error:
        raise StorageError(f"cannot read the journal in {home}: {error}") from error
