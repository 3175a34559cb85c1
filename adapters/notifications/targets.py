"""From a table of the config and the variables that it names to a sender. This blocks."""

import base64
import os
import re
import shutil
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from adapters.notifications.command import SEARCH_PATH, Command
from adapters.notifications.sending import Sender
from ports.errors import UsageError
from ports.notifications import NotificationTable
from ports.telemetry import is_http_url

_VARIABLE_NAME = re.compile(r"(?!whsec_)[A-Za-z_][A-Za-z0-9_]*")
_SHORTEST_KEY = 24  # bytes, as the specification asks


class _Missing(UsageError):
    """This process lacks something that another on the same journal may have."""


@dataclass(frozen=True, slots=True)
class Target:
    table: NotificationTable
    sender: Sender | None
    missing: str = ""  # why there is no sender


def targets_for(
    tables: Sequence[NotificationTable], environ: Mapping[str, str], given_to_agents: Collection[str]
) -> list[Target]:
    """Raises UsageError, which never quotes a value."""
    for name, count in Counter(table.name for table in tables).items():
        if count > 1:
            raise UsageError(f"notifications: two tables are named {name}; rename one")
    targets = []
    for table in tables:
        try:
            _check_names(table, given_to_agents)
            targets.append(Target(table, (_command if table.command else _webhook)(table, environ)))
        except _Missing as error:
            targets.append(Target(table, None, f"notifications.{table.name}: {error}"))
        except UsageError as error:
            raise UsageError(f"notifications.{table.name}: {error}") from None
    return targets


def _check_names(table: NotificationTable, given_to_agents: Collection[str]) -> None:
    secrets = [("url_env", table.url_env), ("secret_env", table.secret_env)]
    for key, name in (*secrets, *(("env", name) for name in table.env)):
        if name is not None and not _VARIABLE_NAME.fullmatch(name):
            raise UsageError(f"{key} takes the name of a variable, not its value")
    for key, name in secrets:
        if name in given_to_agents:
            raise UsageError(f"agents' commands would get its {key}; take {name} out of sandbox.env")


def _webhook(table: NotificationTable, environ: Mapping[str, str]) -> Sender:
    from adapters.notifications.webhook import Webhook

    url = _value(table.url_env, environ) if table.url_env else table.url or ""
    if not is_http_url(url):
        raise UsageError(f"{table.url_env or 'url'} must be an http or https URL with no password")
    return Webhook(url, _key(table.secret_env, environ) if table.secret_env else None, table.timeout)


def _key(variable: str, environ: Mapping[str, str]) -> bytes:
    encoded = "".join(_value(variable, environ).removeprefix("whsec_").split())
    with suppress(ValueError):
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
        if len(key) >= _SHORTEST_KEY:
            return key
    raise UsageError(
        f"{variable} must hold {_SHORTEST_KEY} or more random bytes in base64; "
        'make them with: echo "whsec_$(openssl rand -base64 32)"'
    )


def _command(table: NotificationTable, environ: Mapping[str, str]) -> Sender:
    program, *arguments = table.command or [""]
    program = os.path.expanduser(program)
    if "\0" in "".join((program, *arguments)):
        raise UsageError("command holds a NUL; remove it")
    if "/" in program and not os.path.isabs(program):
        raise UsageError("command must start with a program's name or absolute path, in a string of its own")
    granted = {name: _value(name, environ) for name in table.env}
    search_path = granted.get("PATH", SEARCH_PATH)
    if not shutil.which(program, path=search_path):
        where = "" if "/" in program else f" in {search_path}"
        raise _Missing(
            f"there is no executable {program!r}{where}; give its absolute path, then each argument"
        )
    return Command((program, *arguments), granted, table.timeout)


def _value(variable: str, environ: Mapping[str, str]) -> str:
    if value := environ.get(variable, "").strip():
        return value
    # Anything but a usual name may be the secret itself, pasted into the config.
    name = variable if variable.isupper() else "a variable that it names"
    raise _Missing(f"{name} is not set; export it, or for a service use LoadCredential")
