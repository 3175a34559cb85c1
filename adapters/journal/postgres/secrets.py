"""Every place from which libpq could take the journal's credentials."""

import os
import pwd
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from adapters.journal.postgres.address import parse_url

_PASSWORDS = ("password", "sslpassword")
_FILE_KEYS = ("passfile", "sslkey")
_FILE_VARIABLES = ("PGPASSFILE", "PGSSLKEY")
_SYSTEM_FOLDERS = ("/etc/postgresql-common", "/etc/sysconfig/pgsql", "/usr/local/pgsql/etc", "/usr/local/etc")
_MOST_BYTES = 1 << 20


def passwords_in(url: str) -> list[str]:
    """Also as the URL spells them. Raises UsageError."""
    given = parse_url(url)
    plain = [given[key] for key in _PASSWORDS if key in given]
    return [*plain, *(spelt for text in plain if (spelt := quote(text, safe="")) != text)]


def private_files(url: str, environ: Mapping[str, str]) -> list[Path]:
    """They need not exist. Blocks. Raises UsageError."""
    given, homes = parse_url(url), {os.path.expanduser("~")}
    with suppress(KeyError):
        homes.add(pwd.getpwuid(os.geteuid()).pw_dir)
    folders = filter(None, (environ.get("PGSYSCONFDIR"), *_SYSTEM_FOLDERS))
    services = [
        *filter(None, [environ.get("PGSERVICEFILE")]),
        *(f"{home}/.pg_service.conf" for home in homes),
        *(f"{folder}/pg_service.conf" for folder in folders),
    ]
    named = [
        *services,
        *(path for service in services for path in _named_in(service)),
        *map(given.get, _FILE_KEYS),
        *map(environ.get, _FILE_VARIABLES),
        *(f"{home}/{name}" for home in homes for name in (".pgpass", ".postgresql/postgresql.key")),
    ]
    return [Path(path) for path in named if path and path != os.devnull]


def _named_in(service_file: str) -> Iterator[str]:
    with suppress(OSError), open(service_file, errors="surrogateescape") as file:
        for line in file.readlines(_MOST_BYTES):
            key, _, value = line.strip().partition("=")
            if key in _FILE_KEYS:
                yield value
