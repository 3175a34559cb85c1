"""A SQLite connection, with what the journal's rules need beyond SQL."""

import sqlite3
from collections.abc import Sequence
from typing import Any

from adapters.journal.engine import PAGE_BYTES, Presence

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


def connect(uri: str) -> SqliteConnection:
    return sqlite3.connect(
        uri, BUSY_TIMEOUT, isolation_level=None, check_same_thread=False, factory=SqliteConnection, uri=True
    )
