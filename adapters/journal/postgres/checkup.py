"""Looking at a journal's server. It creates nothing, and holds no lock. Everything here blocks."""

import secrets
from contextlib import closing

import psycopg

from adapters.journal.postgres import schema
from adapters.journal.postgres.address import Address
from adapters.journal.postgres.connection import PostgresConnection
from adapters.journal.postgres.presence import new_identity
from ports.checkups import DatabaseCheckup
from ports.errors import StorageError

_NOTICE_PATIENCE = 3  # seconds
_FACTS = """
SELECT
    coalesce(
        (SELECT has_table_privilege(c.oid, 'INSERT') FROM pg_class c
         WHERE relnamespace = n.oid AND relname = 'sessions'),
        has_schema_privilege(n.oid, 'CREATE'),
        has_database_privilege(d.oid, 'CREATE')
    ),
    array(SELECT name FROM pg_settings WHERE name IN ('fsync', 'full_page_writes') AND setting = 'off'),
    least(
        current_setting('max_connections')::int - current_setting('superuser_reserved_connections')::int
            - (SELECT sum(numbackends) FROM pg_stat_database),
        nullif(datconnlimit, -1) - pg_stat_get_db_numbackends(d.oid),
        nullif(rolconnlimit, -1) - (SELECT count(*) FROM pg_stat_activity WHERE usesysid = r.oid)
    ) + 1,
    EXISTS (SELECT FROM pg_stat_ssl WHERE pid = pg_backend_pid() AND client_dn IS NOT NULL)
FROM pg_database d JOIN pg_roles r ON rolname = session_user LEFT JOIN pg_namespace n ON nspname = $1
WHERE datname = current_database()
"""


def knock(address: Address) -> None:
    """Raises StorageError unless it lets this process in."""
    try:
        psycopg.connect(**address.options).close()
    except psycopg.Error as error:
        raise address.failure("open", error) from error


def check_up(address: Address) -> DatabaseCheckup:
    """Raises StorageError."""
    try:
        with closing(PostgresConnection(address, new_identity(address.schema))) as db:
            version, unfit = 0, None
            try:
                schema.require_fit_server(db, address)
                version = schema.version_of(db, address)
            except StorageError as error:
                unfit = str(error)
            [(may_write, unsafe, free, has_certificate)] = db.raw.execute(_FACTS, (address.schema,))
            return DatabaseCheckup(
                server=(db.raw.info.parameter_status("server_version") or "").partition(" ")[0],
                format_version=version,
                newest_format=max(schema.STEPS),
                unfit=unfit,
                may_write=may_write,
                unsafe=tuple(unsafe),
                free_connections=free,
                hears=free < 2 or _hears(db, address),  # with none to try it, that is the fault to report
                needs_secret=db.raw.pgconn.used_password or has_certificate,
            )
    except psycopg.Error as error:
        raise address.failure("open", error) from error


def _hears(db: PostgresConnection, address: Address) -> bool:
    """From a second connection, which is what a pooler of transactions breaks."""
    channel = f"agentd_doctor_{secrets.token_hex(8)}"
    db.raw.execute(f"LISTEN {channel}".encode())
    with psycopg.connect(**address.options) as other:
        other.execute(f"NOTIFY {channel}".encode())
    return bool(list(db.raw.notifies(timeout=_NOTICE_PATIENCE, stop_after=1)))
