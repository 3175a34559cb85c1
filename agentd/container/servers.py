"""The settings of PostgreSQL and Temporal: their mistakes, and what of them no agent may get at.

Whoever can write the journal can approve any call.
"""

from collections.abc import Collection, Mapping
from pathlib import Path

from anyio import to_thread

from agentd import places
from agentd.settings import Settings
from ports.errors import UsageError, require_extra


def require_driver(settings: Settings) -> None:
    """It names the one extra that the whole config needs."""
    if settings.cluster.temporal:
        require_extra("psycopg", "cluster", "cluster.temporal")
    require_extra("psycopg", "postgres", "journal.url")


def check_servers(settings: Settings) -> None:
    """Raises UsageError. It needs no key, since a shell seldom has the daemon's."""
    if settings.cluster.temporal and not settings.journal.url:
        raise UsageError(
            "cluster.temporal needs the journal in PostgreSQL; set journal.url, and run `agentd migrate`"
        )
    if settings.journal.url:
        require_driver(settings)
        from adapters.journal.postgres.address import parse_url

        parse_url(settings.journal.url)
    refuse_grant(settings, "http.secrets", settings.http.secrets)
    for name, vendor in settings.vendors.items():
        refuse_grant(settings, f"vendors.{name}.pass_env", vendor.pass_env)


def check_access(settings: Settings, environ: Mapping[str, str]) -> None:
    """Also the keys and the files that a daemon or a worker needs. Blocks. Raises UsageError."""
    check_servers(settings)
    if settings.journal.url:
        from adapters.journal.postgres.address import Address

        Address(settings.journal, environ)
    if settings.cluster.temporal:
        require_extra("temporalio", "cluster", "cluster.temporal")
        from adapters.cluster.client import credentials

        credentials(settings.cluster, environ)


async def try_servers(settings: Settings, environ: Mapping[str, str], *, as_worker: bool) -> None:
    """Raises AgentdError unless those answer that a start needs. They must have passed `check_access`."""
    if settings.journal.url:
        from adapters.journal.postgres.address import Address
        from adapters.journal.postgres.checkup import knock

        await to_thread.run_sync(knock, Address(settings.journal, environ))
    if as_worker and settings.cluster.temporal:
        from adapters.cluster.client import connect

        await connect(settings.cluster, environ)


def journal_place(settings: Settings) -> str:
    """For a person to read. It holds no password."""
    if not settings.journal.url:
        return str(Path(places.home(), "journal.db"))
    require_driver(settings)
    from adapters.journal.postgres.address import describe

    return f"PostgreSQL at {describe(settings.journal)}"


def refuse_grant(settings: Settings, key: str, names: Collection[str]) -> None:
    holders = _holders(settings)
    if settings.journal.url:
        holders |= dict.fromkeys(("AGENTD_JOURNAL", "AGENTD_JOURNAL__URL"), "the journal's URL")
    for name, secret in holders.items():
        if name in names:
            raise UsageError(f"{key} would give commands {secret}; take {name} out of it")


def secret_values(settings: Settings, environ: Mapping[str, str]) -> list[str]:
    """Raises UsageError."""
    values = [value for name in _holders(settings) if (value := environ.get(name))]
    if settings.journal.url:
        require_driver(settings)
        from adapters.journal.postgres.secrets import passwords_in

        values += passwords_in(settings.journal.url)
    return values


def secret_files(settings: Settings, environ: Mapping[str, str]) -> list[Path]:
    """They need not exist. Blocks. The settings must have passed `check_servers`."""
    paths = [Path(key)] if (key := settings.cluster.tls.key_file) else []
    if settings.journal.url:
        from adapters.journal.postgres.secrets import private_files

        paths += private_files(settings.journal.url, environ)
    # A door and the workers of one user each have a copy of the keys, side by side.
    if (units := Path(environ.get("CREDENTIALS_DIRECTORY", "/")).parent).name == "credentials":
        paths.append(units)
    return paths


def _holders(settings: Settings) -> dict[str, str]:
    """What each variable holds."""
    journal, holders = settings.journal, {}
    if journal.url:
        holders = dict.fromkeys(filter(None, (journal.password_env, "PGPASSWORD")), "the journal's password")
    if name := settings.cluster.api_key_env:
        holders[name] = "Temporal's API key"
    return holders
