"""Filling an empty journal's tables in one transaction, and reading them back. Everything here blocks."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from adapters.journal import queries
from adapters.journal.engine import Connection
from adapters.journal.postgres.address import Address
from adapters.journal.postgres.blobs import BlobRows
from adapters.journal.postgres.connection import PostgresConnection
from adapters.journal.postgres.pool import Pool
from adapters.journal.postgres.presence import IN_USE, OPENING
from ports.archive import CopiedTable
from ports.errors import Conflict, StorageError

T = TypeVar("T")

_BATCH_BYTES = 8 << 20  # libpq would buffer all of one COPY that the server is slow to take
_NEVER_EMPTY = ("agentd_format", "counters")
_KINDS = {"int8": int, "int4": int, "bool": int, "float8": float, "text": str, "bytea": bytes}


class SoleConnection(PostgresConnection):
    def lock(self, kind: str, name: str = "") -> None:
        """It has the journal to itself, and a lock for each session would overflow the server's table."""


class _OneTransaction(Pool):
    def __init__(self, db: Connection) -> None:
        self._db = db

    def read(self, query: Callable[[Connection], T], asked_at: float | None = None) -> T:
        return query(self._db)

    def write(self, change: Callable[[Connection], T], asked_at: float | None = None) -> T:
        return change(self._db)


class _Tally:
    """A sum of the rows' hashes, so that neither side has to sort them."""

    def __init__(self) -> None:
        self._rows = self._sum = self.size = 0

    def add(self, row: Sequence[Any]) -> None:
        encoded = msgspec.msgpack.encode(row)
        self._rows, self.size = self._rows + 1, self.size + len(encoded)
        self._sum = (self._sum + int.from_bytes(hashlib.sha256(encoded).digest())) % (1 << 256)

    def result(self) -> CopiedTable:
        return CopiedTable(self._rows, f"{self._sum:064x}")


class Load:
    def __init__(self, db: PostgresConnection, address: Address) -> None:
        self._db, self._address = db, address
        self._sent: dict[str, tuple[Sequence[str], CopiedTable]] = {}
        self.blobs = BlobRows(_OneTransaction(db))
        self.nuls = 0  # values in which one was replaced

    def begin(self, space: int) -> None:
        """Until the transaction ends, no agentd can open the journal."""
        db = self._db
        db.begin()
        db.execute(f"SELECT pg_advisory_xact_lock({space}, {OPENING})")
        tables = db.execute("SELECT tablename FROM pg_tables WHERE schemaname = ?", (self._address.schema,))
        for table in sorted({name for (name,) in tables}.difference(_NEVER_EMPTY), key="sessions".__ne__):
            if db.execute(f'SELECT 1 FROM "{table}" LIMIT 1').fetchall():
                raise Conflict(
                    f"the journal in PostgreSQL ({self._address}) is not empty: it has rows in {table}."
                    " Set journal.schema_name to a new name, or add finished sessions with"
                    " `agentd export` and `agentd import`"
                )
        [(is_alone,)] = db.execute(f"SELECT pg_try_advisory_xact_lock({space}, {IN_USE})")
        if not is_alone:
            raise Conflict(
                f"an agentd has the journal in PostgreSQL ({self._address}) open; stop it, and try again"
            )

    def copy(self, table: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        types, tally = self._types(table, columns), _Tally()
        pending = self._storable(table, columns, types, rows)
        row = next(pending, None)
        while row is not None:
            statement = f"COPY {_listed(table, columns)} FROM STDIN (FORMAT binary)"
            with self._db.raw.cursor().copy(statement.encode()) as copy:
                copy.set_types(types)
                enough = tally.size + _BATCH_BYTES
                while row is not None and tally.size < enough:
                    copy.write_row(row)
                    tally.add(row)
                    row = next(pending, None)
        self._sent[table] = columns, tally.result()

    def number_after(self, last: Mapping[str, int]) -> None:
        for table, n in last.items():
            if table == "outcomes":
                self._db.execute("UPDATE counters SET seq = ? WHERE name = 'outcomes'", (n,))
            else:
                self._db.execute("SELECT setval(pg_get_serial_sequence(?, 'n'), ?, false)", (table, n + 1))
        if queries.last_outcome(self._db) != last.get("outcomes", 0):
            raise self._mismatch("the count of outcomes was not stored")

    def verify(self) -> dict[str, CopiedTable]:
        self._db.execute("SET CONSTRAINTS ALL IMMEDIATE")  # so that the commit changes no row
        for table, (columns, sent) in self._sent.items():
            types, tally = self._types(table, columns), _Tally()
            statement = f"COPY {_listed(table, columns)} TO STDOUT (FORMAT binary)"
            with self._db.raw.cursor().copy(statement.encode()) as copy:
                copy.set_types(types)
                for row in copy.rows():
                    tally.add(row)
            if (found := tally.result()) != sent:
                raise self._mismatch(
                    f"{table} was sent {sent.rows} rows with the digest {sent.digest[:12]},"
                    f" and has {found.rows} with {found.digest[:12]}"
                )
            self._db.execute(f'ANALYZE "{table}"')  # or the first queries would be planned for empty tables
        return {table: sent for table, (_, sent) in self._sent.items()}

    def _types(self, table: str, columns: Sequence[str]) -> list[str]:
        query = (
            "SELECT attname, typname FROM pg_attribute JOIN pg_type t ON t.oid = atttypid"
            " WHERE attrelid = to_regclass(quote_ident(?))"
        )
        types = dict(self._db.execute(query, (table,)).fetchall())
        if unknown := [name for name in columns if name not in types]:
            raise StorageError(
                f"agentd has no place for {table}.{unknown[0]}; drop it from a copy, with --from"
            )
        return [types[name] for name in columns]

    def _storable(
        self, table: str, columns: Sequence[str], types: Sequence[str], rows: Iterable[Sequence[Any]]
    ) -> Iterator[list[Any]]:
        """SQLite takes any value in any column."""
        for stored in rows:
            row = list(stored)
            for place, (value, name) in enumerate(zip(stored, types, strict=True)):
                if value is None:
                    continue
                if not isinstance(value, _KINDS[name]):
                    raise StorageError(
                        f"the SQLite journal is damaged: {table}.{columns[place]} has a value of the wrong"
                        " type; migrate a backup instead, with --from"
                    )
                if name == "bool":
                    row[place] = bool(value)
                elif isinstance(value, str) and "\0" in value:  # as the connection does to what it stores
                    row[place], self.nuls = value.replace("\0", "\ufffd"), self.nuls + 1
            yield row

    def _mismatch(self, what: str) -> StorageError:
        return StorageError(f"the copy in PostgreSQL ({self._address}) differs, and was not kept: {what}")


def _listed(table: str, columns: Sequence[str]) -> str:
    quoted = ", ".join(f'"{name}"' for name in columns)
    return f'"{table}" ({quoted})'
