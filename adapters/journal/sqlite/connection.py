"""A SQLite connection, with what the journal's rules need beyond SQL."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from adapters.journal.engine import PAGE_BYTES, Presence
from ports.errors import StorageError

OLDEST_SQLITE = (3, 26)
BUSY_TIMEOUT = 30  # seconds to wait for another process's transaction


class SqliteConnection(sqlite3.Connection):
    presence: Presence  # unset on one that only copies or exports

    def page(self, sql: str, parameters: Sequence[Any], most_bytes: int = PAGE_BYTES) -> list[Any]:
        rows, page, size = self.execute(sql, parameters), [], 0
        for row in rows:
            page.append(row)
            size += len(row[-1])
            if size >= most_bytes:
                break
        rows.close()  # an unfinished statement would pin the connection to an old snapshot
        return page

    def lock(self, kind: str, name: str = "") -> None:
        """A change has the whole file to itself."""


def _require_fit_library() -> None:
    fix = "use a Python with another SQLite, as `uv python install` gives, or set journal.url"
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        oldest = ".".join(map(str, OLDEST_SQLITE))
        raise StorageError(f"the journal needs SQLite {oldest} or newer, not {sqlite3.sqlite_version}; {fix}")
    if sqlite3.sqlite_version_info < (3, 38):  # until then, JSON was an option
        with closing(sqlite3.connect(":memory:")) as db:
            try:
                db.execute("SELECT json('1')")
            except sqlite3.OperationalError:
                raise StorageError(
                    f"the journal needs JSON functions, which this SQLite lacks; {fix}"
                ) from None


def connect(uri: str) -> SqliteConnection:
    _require_fit_library()
    return sqlite3.connect(
        uri,
        timeout=BUSY_TIMEOUT,
        isolation_level=None,
        check_same_thread=False,
        factory=SqliteConnection,
        uri=True,
    )
