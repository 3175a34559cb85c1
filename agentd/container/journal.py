"""Opens the journal that the config names. PostgreSQL's driver is imported only if it is that."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from anyio import to_thread
from msgspec import Struct

from adapters.journal.sqlite.opening import open_journal
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.cluster import Membership, Relay, Role
from ports.errors import UsageError, require_extra
from ports.journal import Journal

if TYPE_CHECKING:
    from adapters.journal.postgres.address import Address


class Member(Struct, frozen=True):
    role: Role
    membership: Membership
    relay: Relay


class Store(Struct, frozen=True):
    journal: Journal
    member: Member | None = None


def postgres_address(settings: Settings) -> "Address | None":
    """None for SQLite. Blocks. Raises UsageError."""
    if settings.journal.url is None:
        if settings.cluster.temporal:
            raise UsageError(
                "a cluster needs its journal in PostgreSQL; set journal.url, and run `agentd migrate`"
            )
        return None
    require_extra("psycopg", "postgres", "journal.url")
    from adapters.journal.postgres.address import Address

    return Address(settings.journal, environment())


@asynccontextmanager
async def open_store(
    home: Path, settings: Settings, *, as_daemon: bool, role: Role | None
) -> AsyncIterator[Store]:
    capacity = settings.limits.max_open_turns
    if (address := await to_thread.run_sync(postgres_address, settings)) is None:
        async with open_journal(home, as_daemon=as_daemon, capacity=capacity) as journal:
            yield Store(journal)
        return
    from adapters.journal.postgres.opening import open_postgres

    async with open_postgres(address, home, as_daemon=as_daemon, capacity=capacity, role=role) as joined:
        yield Store(joined.journal, Member(role, joined.membership, joined.relay) if role else None)
