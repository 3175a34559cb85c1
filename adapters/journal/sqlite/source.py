"""A journal as the source of a move: its rows, in today's format. It is only read. Everything blocks."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from adapters.journal.sqlite import migrations, offline, schema
from adapters.journal.sqlite.connection import SqliteConnection, connect
from adapters.journal.sqlite.presence import FilePresence
from ports.errors import Conflict, StorageError

# What is in limbo was deleted, or is half of an import that died.
_WANTED = {"events": "session NOT IN (SELECT session FROM limbo)", "limbo": "FALSE"}


class Source:
    def __init__(self, db: SqliteConnection) -> None:
        self.db = db

    def tables(self) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY 1"
        return [name for (name,) in self.db.execute(query)]

    def columns(self, table: str) -> list[str]:
        return [name for (name,) in self.db.execute("SELECT name FROM pragma_table_info(?)", (table,))]

    def rows(self, table: str) -> Iterable[tuple[Any, ...]]:
        return self.db.execute(f'SELECT * FROM "{table}" WHERE {_WANTED.get(table, "TRUE")}')

    def started_calls(self) -> Iterable[tuple[str, str]]:
        """Each with its turn, if that is unfinished."""
        return self.db.execute(
            "SELECT json_extract(data, '$.call_id'), min(t.id) FROM turns t"
            " CROSS JOIN events e ON e.session = t.session AND seq > after_seq"
            " WHERE open AND type = 'tool.started' AND json_extract(data, '$.turn_id') = t.id GROUP BY 1"
        )

    def last_numbers(self) -> dict[str, int]:
        """By table. Some were given to rows that have since been deleted."""
        last = dict(self.db.execute("SELECT name, seq FROM sqlite_sequence"))
        for table in self.tables():
            if "n" in self.columns(table):
                [(highest,)] = self.db.execute(f'SELECT coalesce(max(n), 0) FROM "{table}"')
                last[table] = max(highest, last.get(table, 0))
        return last


@contextmanager
def alone_in(home: Path) -> Iterator[None]:
    """Whoever would open the home's SQLite journal meanwhile waits."""
    with closing(FilePresence(home / "journal.lock")) as presence, presence.opening() as alone:
        if not alone:
            raise Conflict(
                f"an agentd has {home / 'journal.db'} open; stop the daemon and any standalone run,"
                " and try again"
            )
        yield


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    with offline.reading_file(path) as (db, version), ExitStack() as resources:
        schema.refuse_newer(version, path)
        db.execute("BEGIN")
        [(verdict,)] = db.execute("PRAGMA quick_check(1)")
        if verdict != "ok":
            raise StorageError(f"{path} is damaged: {verdict}; migrate a backup instead, with --from")
        if version < schema.FORMAT_VERSION:
            # With no name, it is a file in SQLite's temporary directory that no crash leaves behind.
            copy = resources.enter_context(closing(connect("")))
            db.backup(copy)
            db = copy
            for step in range(version + 1, schema.FORMAT_VERSION + 1):
                db.executescript(migrations.STEPS[step])
        yield Source(db)
