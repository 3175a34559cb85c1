"""Opens the journal that the config names. PostgreSQL's driver is imported only if it is that."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog
from anyio import to_thread
from msgspec import Struct

from adapters.journal.sqlite.opening import open_journal
from agentd.container.servers import check_servers
from agentd.settings import Settings
from agentd.systemd.credentials import environment
from ports.blobs import Blobs
from ports.cluster import Membership, Relay, Role
from ports.errors import StorageError, UsageError
from ports.journal import Journal
from ports.spool import Tails

if TYPE_CHECKING:
    from adapters.journal.postgres.address import Address

log = structlog.get_logger()


class Member(Struct, frozen=True):
    role: Role
    membership: Membership
    relay: Relay


class Store(Struct, frozen=True):
    journal: Journal
    member: Member | None = None
    blobs: Blobs | None = None  # this and the next are None if files in the home will do
    tails: Tails | None = None


def postgres_address(settings: Settings) -> "Address | None":
    """None for SQLite. Blocks. Raises UsageError."""
    check_servers(settings)
    if settings.journal.url is None:
        return None
    from adapters.journal.postgres.address import Address

    return Address(settings.journal, environment())


def check_nothing_left(home: Path, address: "Address", *, as_daemon: bool) -> None:
    """`agentd migrate` needs an empty journal, so the first session there would strand these. Blocks."""
    from adapters.journal.postgres.offline import has_sessions
    from adapters.journal.sqlite.offline import left_behind

    path = home / "journal.db"
    try:
        sessions, unfinished = left_behind(home)
    except StorageError as error:
        log.warning("cannot tell whether SQLite holds turns for `agentd migrate`", reason=str(error))
        return
    if not sessions:
        return
    if not has_sessions(address):
        if unfinished:
            raise UsageError(
                f"{path} has unfinished turns ({unfinished}), and the journal in PostgreSQL ({address}) is"
                " empty; run `agentd migrate`, or move that file away to start afresh"
            )
    elif not (as_daemon and unfinished):
        return
    log.warning(
        "sessions stay behind in SQLite; `agentd migrate` moves them, into an empty journal",
        path=str(path),
        sessions=sessions,
        unfinished_turns=unfinished,
    )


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

    await to_thread.run_sync(partial(check_nothing_left, home, address, as_daemon=as_daemon))
    async with open_postgres(address, home, as_daemon=as_daemon, capacity=capacity, role=role) as joined:
        member = Member(role, joined.membership, joined.relay) if role else None
        yield Store(joined.journal, member, joined.blobs, joined.tails)
