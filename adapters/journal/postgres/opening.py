"""Joining the processes that use a journal in PostgreSQL."""

from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing
from functools import partial
from pathlib import Path

import anyio
import msgspec
import psycopg
from anyio import to_thread
from msgspec import Struct

from adapters.journal.postgres import blobs, grants, schema
from adapters.journal.postgres.address import Address
from adapters.journal.postgres.connection import PostgresConnection
from adapters.journal.postgres.database import CHANGED, PostgresDatabase
from adapters.journal.postgres.membership import PostgresMembership
from adapters.journal.postgres.pool import Pool
from adapters.journal.postgres.presence import Identity, new_identity
from adapters.journal.postgres.relay import PostgresRelay
from adapters.journal.postgres.tails import TailRows
from adapters.journal.sqlite.presence import enter_home
from adapters.journal.store import SqlJournal, serving
from ports.blobs import Blobs
from ports.cluster import Membership, Relay, Role
from ports.errors import StorageError
from ports.spool import Tails


class Joined(Struct, frozen=True):
    journal: SqlJournal
    relay: Relay
    membership: Membership
    blobs: Blobs
    tails: Tails


@asynccontextmanager
async def open_postgres(
    address: Address, home: Path, *, as_daemon: bool, capacity: int, role: Role | None = None
) -> AsyncIterator[Joined]:
    """A journal is served by one daemon, or by any number of a cluster's members."""
    identity = new_identity(address.schema, as_daemon=as_daemon, as_member=role is not None)
    with ExitStack() as resources:
        has_home_alone = as_daemon and role != "worker"
        await to_thread.run_sync(partial(_enter_home, resources, home, as_daemon=has_home_alone))
        channel = await to_thread.run_sync(prepare, address, identity)
        relay = PostgresRelay(address, identity, channel, is_door=role == "door")
        pool = resources.enter_context(closing(Pool(address, identity)))
        database = PostgresDatabase(pool, relay)
        async with anyio.create_task_group() as tasks:
            await tasks.start(relay.keep_listening)
            tasks.start_soon(relay.keep_sending)
            async with serving(
                database, grants.GrantRows(pool), as_daemon=as_daemon, capacity=capacity
            ) as journal:
                relay.listen(CHANGED, lambda message: journal.watchers.ring(msgspec.json.decode(message)))
                membership = PostgresMembership(journal, database, identity.id)
                yield Joined(journal, relay, membership, blobs.BlobRows(pool), TailRows(pool))
            tasks.cancel_scope.cancel()


def prepare(address: Address, identity: Identity) -> str:
    """Create or migrate the tables. Returns the channel, whose name only their users can learn. Blocks."""
    try:
        with closing(PostgresConnection(address, identity)) as db:
            schema.prepare(db, address, identity.space)
            grants.sweep(db)
            blobs.sweep(db)
            [(channel,)] = db.execute("SELECT channel FROM agentd_format")
    except psycopg.Error as error:
        raise StorageError(str(address.failure("open", error))) from error
    return str(channel)


def _enter_home(resources: ExitStack, home: Path, *, as_daemon: bool) -> None:
    try:
        resources.enter_context(closing(enter_home(home, as_daemon=as_daemon)))
    except OSError as error:
        raise StorageError(f"cannot use {home}: {error.strerror}; check AGENTD_HOME") from error
