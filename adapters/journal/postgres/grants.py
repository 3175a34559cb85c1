"""Granted values, in a table of their own, so that a turn can go on in another host. It blocks."""

import secrets
from collections.abc import Mapping

import msgspec

from adapters.journal.engine import Connection
from adapters.journal.mail import as_text
from adapters.journal.postgres.pool import Pool
from ports.errors import StorageError


class GrantRows:
    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def store(self, values: Mapping[str, str]) -> str:
        row = secrets.token_hex(16), as_text(values)
        self._pool.write(lambda db: db.execute("INSERT INTO grants VALUES (?, ?)", row))
        return row[0]

    def load(self, name: str) -> dict[str, str]:
        query = "SELECT data FROM grants WHERE name = ?"
        if not (rows := self._pool.read(lambda db: db.execute(query, (name,)).fetchall())):
            raise StorageError("the turn's granted variables cannot be read: they are not in the journal")
        return msgspec.json.decode(rows[0][0], type=dict[str, str])

    def erase(self, *names: str) -> None:
        self._pool.write(lambda db: db.executemany("DELETE FROM grants WHERE name = ?", zip(names)))


def sweep(db: Connection) -> None:
    """Erase what a crash left behind. A recent row's turn may be about to be stored."""
    db.execute(
        "DELETE FROM grants WHERE stored_at < now() - interval '10 minutes'"
        " AND name NOT IN (SELECT grants FROM turns WHERE open AND grants IS NOT NULL)"
    )
