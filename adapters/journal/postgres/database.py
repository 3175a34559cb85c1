"""PostgreSQL, off the event loop. The server groups the commits."""

import time
from collections.abc import Callable
from typing import TypeVar

import anyio
import msgspec
from anyio import to_thread

from adapters.journal.engine import Connection, Urgency
from adapters.journal.postgres.pool import Pool
from ports.cluster import Relay

T = TypeVar("T")

CHANGED = "changed"  # the topic for a session's id


class PostgresDatabase:
    poll_interval = 0.5  # for what is not announced, or was lost on the way

    def __init__(self, pool: Pool, relay: Relay) -> None:
        self._pool, self._relay = pool, relay
        self._threads = anyio.CapacityLimiter(pool.address.connections)

    async def read(self, query: Callable[[Connection], T]) -> T:
        return await to_thread.run_sync(self._pool.read, query, time.monotonic(), limiter=self._threads)

    async def write(self, change: Callable[[Connection], T], urgent: Urgency | None = None) -> T:
        with anyio.CancelScope(shield=True):
            result = await to_thread.run_sync(
                self._pool.write, change, time.monotonic(), limiter=self._threads
            )
        return result  # noqa: RET504 (mypy takes the scope to swallow errors)

    async def has_foreign_writes(self) -> bool:
        return True

    def announce(self, session_id: str) -> None:
        self._relay.send(CHANGED, msgspec.json.encode(session_id))

    def require_room(self, db: Connection) -> None:
        """The server's disk cannot be seen from here."""

    async def scrub(self, *, erased: bool) -> bool:
        return True  # that is autovacuum's work
