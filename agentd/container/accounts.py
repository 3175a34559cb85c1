"""The accounts that vendors' CLIs run on. Nothing of a CLI is imported until a turn names it."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from agentd.settings import Settings
from ports.accounts import ALIAS
from ports.errors import UsageError, suggestion
from ports.sandbox import Sandbox

if TYPE_CHECKING:
    from adapters.vendors.accounts.pool import AccountPool


def accounts_for(
    settings: Settings, environ: Mapping[str, str], sandbox: Sandbox, home: Path
) -> "AccountPool":
    """An `Accounts` for every CLI. Raises UsageError."""
    from adapters.vendors.accounts.pool import AccountPool
    from adapters.vendors.accounts.probe import Probe
    from adapters.vendors.accounts.roster import Rosters

    probe = Probe(settings.vendors, environ, sandbox, home, private_paths(settings, environ))
    return AccountPool(Rosters(settings.accounts, environ, settings.vendors), probe)


def private_paths(settings: Settings, environ: Mapping[str, str]) -> list[Path]:
    """What agents must not see. They need not exist. Raises UsageError for a misnamed `[accounts]` table."""
    from adapters.vendors.accounts import asgard

    _check_names(settings)
    paths = asgard.private_paths(environ)
    for cli, tables in settings.accounts.items():
        folders = [Path(table.directory) for table in tables.values() if table.directory]
        paths += [*folders, *asgard.linked_logins(cli, folders)]
    return paths


def _check_names(settings: Settings) -> None:
    from adapters.vendors.registry import MODULES

    for cli, aliases in settings.accounts.items():
        if cli not in MODULES:
            raise UsageError(f"[accounts.{cli}] names no CLI that agentd knows; {suggestion(cli, MODULES)}")
        for alias in aliases:
            if not ALIAS.fullmatch(alias):
                raise UsageError(f"[accounts.{cli}]: the alias {alias!r} must match {ALIAS.pattern}")
