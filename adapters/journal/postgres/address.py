"""Where a journal is, and how every connection to it is set up."""

from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ports.errors import StorageError, Unreachable, UsageError
from ports.storage import JournalSettings

# So that a host that has vanished is noticed in seconds. The URL may set others.
_DEFAULTS = {
    "connect_timeout": 5,
    "keepalives_idle": 5,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 10_000,
    "fallback_application_name": "agentd",
    "target_session_attrs": "read-write",
}
_SESSION = """
SET search_path = "{schema}";
SET default_transaction_isolation = 'read committed';
SET idle_in_transaction_session_timeout = '3s';  -- a frozen process must not keep its locks
SET lock_timeout = '30s';
SET tcp_keepalives_idle = 5;
SET tcp_keepalives_interval = 2;
SET tcp_keepalives_count = 3;
SET tcp_user_timeout = '10s';
SET jit = off;
SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
SELECT set_config(name, '0', false) FROM pg_settings WHERE name = 'idle_session_timeout';
"""


class Address:
    def __init__(self, settings: JournalSettings, environ: Mapping[str, str]) -> None:
        """Raises UsageError."""
        try:
            given = conninfo_to_dict(settings.url or "")
        except psycopg.ProgrammingError:  # whose text may quote a password
            raise UsageError(
                "journal.url is not a PostgreSQL URL; write it like postgresql://USER@HOST/DATABASE"
            ) from None
        if name := settings.password_env:
            if not environ.get(name):
                raise UsageError(f"journal.password_env names {name}, which is not set")
            given["password"] = environ[name]
        self.schema, self.connections = settings.schema_name, settings.connections
        self.options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8", "autocommit": True}
        self.set_up = _SESSION.format(schema=self.schema).encode()
        server = ":".join(str(given[key]) for key in ("host", "port") if key in given) or "localhost"
        self._text = f"{server}/{given.get('dbname', '')}, schema {self.schema}"

    def __str__(self) -> str:
        return self._text

    def failure(self, verb: str, error: psycopg.Error) -> StorageError:
        cause = " ".join((error.diag.message_primary or str(error)).split())
        kind = Unreachable if is_outage(error) else StorageError
        return kind(f"cannot {verb} the journal in PostgreSQL ({self}): {cause}")


def is_outage(error: psycopg.Error) -> bool:
    """The connection is gone, or could not be had."""
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith(("08", "57P", "25P03", "25006"))  # the last: it has become a standby
