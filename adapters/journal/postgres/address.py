"""Where a journal is, and how every connection to it is set up."""

import re
from collections.abc import Mapping
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from ports.errors import StorageError, Unreachable, UsageError
from ports.storage import JournalSettings
from ports.tables import shown_variable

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
_MALFORMED = (
    "journal.url is not a PostgreSQL URL; write it like postgresql://USER@HOST:PORT/DATABASE, "
    "and percent-encode a password's punctuation, or use journal.password_env"
)
# A failure to connect has no code.
_FIXES = (
    ("password authentication failed", "correct the user in journal.url, or its password"),
    ("no password supplied", "set journal.password_env to a variable that holds it, beside journal.url"),
    ("Connection refused|Is the server running|timeout expired", "start PostgreSQL, or correct journal.url"),
    ('(database|role) ".*" does not exist', "create it, or correct journal.url"),
    ("session is read-only", "name the writable primary in journal.url"),
    ("too many (clients|connections)|slots are reserved", "raise that limit, or lower journal.connections"),
    ("permission denied", "make the user in journal.url the owner of the database, or of the schema"),
)


class Address:
    def __init__(self, settings: JournalSettings, environ: Mapping[str, str]) -> None:
        """Raises UsageError."""
        given = parse_url(settings.url or "")
        if name := settings.password_env:
            if not environ.get(name):
                raise UsageError(
                    f"journal.password_env names {shown_variable(name)}, which is not set; "
                    "export it, or load it as a systemd credential"
                )
            given["password"] = environ[name]
        elif environ.get("PGPASSWORD") and "service" not in given and "PGSERVICE" not in environ:
            given.setdefault("password", environ["PGPASSWORD"])  # libpq would miss a systemd credential
        self.schema, self.connections = settings.schema_name, settings.connections
        self.options: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8", "autocommit": True}
        self.set_up = _SESSION.format(schema=self.schema).encode()
        self._text = describe(settings)

    def __str__(self) -> str:
        return self._text

    def failure(self, verb: str, error: psycopg.Error) -> StorageError:
        cause = " ".join((error.diag.message_primary or str(error)).split())
        kind = Unreachable if is_outage(error) else StorageError
        usual = "check journal.url" if verb == "open" else None
        fix = next((fix for pattern, fix in _FIXES if re.search(pattern, cause)), usual)
        cause = cause.partition(" Is the server running")[0]
        return kind(f"cannot {verb} the journal in PostgreSQL ({self}): {cause}{f'; {fix}' if fix else ''}")


def parse_url(url: str) -> dict[str, str]:
    """Raises UsageError."""
    try:
        given = {key: str(value) for key, value in conninfo_to_dict(url).items()}
    except (psycopg.ProgrammingError, UnicodeError):  # whose text may quote a password
        raise UsageError(_MALFORMED) from None
    # A bare @ or / in a password moves the rest of it into one of these, which errors show.
    if (
        "\0" in url
        or re.search(r"^(?!/).*@", given.get("host", ""))
        or not re.fullmatch(r"[\d,]*", given.get("port", ""))
        or ("@" in given.get("dbname", "") and "%40" not in url.rpartition("/")[2])
    ):
        raise UsageError(_MALFORMED)
    return given


def describe(settings: JournalSettings) -> str:
    given = parse_url(settings.url or "")
    server = ":".join(given[key] for key in ("host", "port") if key in given)
    server = server or given.get("service", "localhost")
    return f"{server}/{given.get('dbname', '')}, schema {settings.schema_name}"


def is_outage(error: psycopg.Error) -> bool:
    """The connection is gone, or could not be had."""
    if error.sqlstate is None:
        return isinstance(error, psycopg.OperationalError)
    return error.sqlstate.startswith(("08", "57P", "25P03", "25006"))  # the last: it has become a standby
