"""An operator's commands on a journal in PostgreSQL. Each lives by one connection, and blocks."""

import shlex
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import psycopg
from psycopg.conninfo import make_conninfo

from adapters.journal.engine import Connection, Urgency
from adapters.journal.postgres import schema
from adapters.journal.postgres.address import Address
from adapters.journal.postgres.connection import PostgresConnection
from adapters.journal.postgres.presence import Identity, locks_of, new_identity
from ports.errors import StorageError, UsageError

T = TypeVar("T")

_NO_SECRET = ("service", "host", "hostaddr", "port", "dbname", "user", "passfile")
_NO_SECRET_OF_TLS = ("sslmode", "sslrootcert", "sslcert", "sslkey")
_NO_HURRY = """
SELECT set_config(name, '0', false) FROM pg_settings
WHERE name IN ('idle_in_transaction_session_timeout', 'statement_timeout', 'transaction_timeout')
"""


@contextmanager
def connected(
    address: Address, identity: Identity, verb: str, kind: type[PostgresConnection] = PostgresConnection
) -> Iterator[PostgresConnection]:
    try:
        db = kind(address, identity)
    except psycopg.Error as error:
        raise StorageError(str(address.failure("open", error))) from error
    try:
        with closing(db):
            yield db
    except psycopg.Error as error:
        raise address.failure(verb, error) from error


def take_time(db: PostgresConnection) -> None:
    """For a transaction that waits on a pipe or a disk, and holds up no turn."""
    db.raw.execute(_NO_HURRY)


@contextmanager
def reading(address: Address) -> Iterator[Connection]:
    """A connection that cannot write. Nothing is created or upgraded."""
    with connected(address, new_identity(address.schema), "read") as db:
        take_time(db)
        db.execute("SET default_transaction_read_only = on")
        if not (version := schema.version_of(db, address)):
            raise UsageError(
                f"there is no journal in PostgreSQL ({address}); check journal.url, or run `agentd migrate`"
            )
        if version > max(schema.STEPS):
            schema.require_current(db, address)
        yield db


def has_sessions(address: Address) -> bool:
    with connected(address, new_identity(address.schema), "read") as db:
        return bool(
            schema.version_of(db, address) and db.execute("SELECT 1 FROM sessions LIMIT 1").fetchall()
        )


def dump_command(address: Address, target: Path) -> str:
    """With no password in it. Like a backup of SQLite, the dump leaves out granted values."""
    shown: dict[str, Any] = {key: address.options.get(key) for key in (*_NO_SECRET, *_NO_SECRET_OF_TLS)}
    options = {
        "format": "custom",
        "schema": address.schema,
        "exclude-table-data": f"{address.schema}.grants",
        "file": str(target),
        "dbname": make_conninfo(**shown),
    }
    return " ".join(["pg_dump", *(f"--{name}={shlex.quote(value)}" for name, value in options.items())])


class PostgresDestination:
    """It never reconnects: once it has seemed dead, others may have erased what it has in limbo."""

    def __init__(self, db: PostgresConnection, address: Address) -> None:
        self.reader, self._address = db, address

    def write(self, change: Callable[[Connection], T], urgent: Urgency | None = None) -> T:
        db = self.reader
        try:
            db.begin()
            result = change(db)
            db.raw.commit()
        except psycopg.Error as error:
            raise self._address.failure("write", error) from error
        finally:
            with suppress(psycopg.Error):
                db.rollback()
        return result

    def require_room(self, db: Connection) -> None:
        """The server's disk cannot be seen from here."""

    def scrub(self) -> None:
        """That is autovacuum's work."""


@contextmanager
def destination(address: Address) -> Iterator[PostgresDestination]:
    identity = new_identity(address.schema)
    with connected(address, identity, "open") as db:
        schema.prepare(db, address, identity.space)
        db.raw.execute(locks_of(identity))
        schema.require_current(db, address)
        yield PostgresDestination(db, address)
