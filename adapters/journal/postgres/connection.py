"""A PostgreSQL connection that runs the journal's rules. Everything here blocks."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import psycopg
from psycopg.adapt import Buffer, Loader

from adapters.journal.engine import PAGE_BYTES, Rows
from adapters.journal.postgres.address import Address
from adapters.journal.postgres.dialect import translate
from adapters.journal.postgres.presence import Identity, LockPresence

# A length is known without reading the value, so rows beyond the page cost little.
_PAGE = """
SELECT * FROM (
    SELECT *, sum(octet_length(data)) OVER (ROWS UNBOUNDED PRECEDING) - octet_length(data) AS before
    FROM ({sql}) AS wanted
) AS measured WHERE before < {most_bytes}
"""


class _WholeNumber(Loader):
    def load(self, data: Buffer) -> int:
        return int(bytes(data))


class PostgresConnection:
    def __init__(self, address: Address, identity: Identity) -> None:
        self.raw = psycopg.connect(**address.options, cursor_factory=psycopg.RawCursor)
        try:
            self.raw.execute(address.set_up)
        except BaseException:
            self.raw.close()
            raise
        self.raw.adapters.register_loader("numeric", _WholeNumber)  # which only sums of integers are
        self.presence = LockPresence(self.raw, identity)
        self._schema = address.schema
        self._locks: set[tuple[str, str]] = set()

    def execute(self, sql: str, parameters: Sequence[Any] | Mapping[str, Any] = (), /) -> Rows:
        statement = translate(sql)
        given: Any = parameters
        return self.raw.execute(statement.sql, [_storable(given[key]) for key in statement.keys] or None)

    def executemany(self, sql: str, parameters: Iterable[Sequence[Any]], /) -> None:
        """Not as a pipeline, in the midst of which a frozen process would never count as idle."""
        for row in parameters:
            self.execute(sql, row)

    def page(self, sql: str, parameters: Sequence[Any], most_bytes: int = PAGE_BYTES) -> list[Any]:
        rows = self.execute(_PAGE.format(sql=sql, most_bytes=most_bytes), parameters)
        return [(*row[:-2], row[-2].encode()) for row in rows.fetchall()]

    def lock(self, kind: str, name: str = "") -> None:
        if (kind, name) not in self._locks:
            self.execute(
                "SELECT pg_advisory_xact_lock(hashtextextended(?, 0))", (f"{self._schema} {kind} {name}",)
            )
            self._locks.add((kind, name))

    def begin(self) -> None:
        self._locks.clear()
        self.raw.execute("BEGIN", prepare=False)

    def rollback(self) -> None:
        self.raw.rollback()

    def close(self) -> None:
        self.raw.close()


def _storable(value: Any) -> Any:
    """Text cannot hold a NUL. JSON and ids never have one, but a title or a search may."""
    return value.replace("\0", "\ufffd") if isinstance(value, str) else value
