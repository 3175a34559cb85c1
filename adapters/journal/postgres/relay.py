"""The relay port, on LISTEN and NOTIFY. The connection that listens also shows that the process is alive.

Nothing is notified from a write's own transaction, since the server commits those one at a time.
"""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any, TypeAlias

import anyio
import msgspec
import psycopg
import structlog
from anyio.abc import TaskStatus

from adapters.journal.postgres.address import Address
from adapters.journal.postgres.presence import SERVERS, Identity, locks_of
from ports.bell import Bell
from ports.errors import UsageError

log = structlog.get_logger()

_Connection: TypeAlias = psycopg.AsyncConnection[Any]
_Batch: TypeAlias = list[tuple[str, msgspec.Raw]]

_INTERVAL = 0.02  # seconds between batches
_RETRY = 0.2
_MOST_WAITING = 4 << 20  # bytes
_PIECE = 1900  # characters, of up to four bytes; a payload must be under 8,000
_NOTIFY = "SELECT pg_notify($1, piece) FROM unnest($2::text[]) AS piece"


class PostgresRelay:
    def __init__(self, address: Address, identity: Identity, channel: str, *, is_door: bool) -> None:
        self._address, self._identity = address, identity
        # Deltas go first, since news of a change makes a door read the reply that they are of.
        self._doors, self._all = f"{channel}_doors", channel
        self._heard_on = (self._doors, self._all) if is_door else (self._all,)
        self._hearers: dict[str, Callable[[bytes], None]] = {}
        self._on_loss: list[Callable[[], None]] = []
        self._waiting: dict[str, _Batch] = {self._doors: [], self._all: []}
        self._waiting_bytes = 0
        self._pieces: list[str] = []
        self._due = Bell()

    def send(self, topic: str, message: bytes, *, for_doors: bool = False) -> None:
        if self._waiting_bytes > _MOST_WAITING:
            self._take_waiting()
            self._report_loss()
            return
        self._waiting[self._doors if for_doors else self._all].append((topic, msgspec.Raw(message)))
        self._waiting_bytes += len(message) + len(topic)
        self._due.ring()

    def listen(self, topic: str, hear: Callable[[bytes], None]) -> None:
        self._hearers[topic] = hear

    def on_loss(self, call: Callable[[], None]) -> None:
        self._on_loss.append(call)

    async def keep_listening(self, task_status: TaskStatus[None]) -> None:
        has_started = is_up = False
        while True:
            try:
                async with self._connected() as db:
                    self._pieces = []
                    await self._join(db)
                    if has_started:
                        log.info("PostgreSQL is back")
                        self._report_loss()
                    else:
                        task_status.started()
                    has_started = is_up = True
                    async for notice in db.notifies():
                        self._hear(notice.payload)
            except (psycopg.Error, UsageError) as error:
                failure = error if isinstance(error, UsageError) else self._address.failure("reach", error)
                if not has_started:
                    raise failure from None
                if is_up:
                    log.warning("PostgreSQL is away", reason=str(failure))
                is_up = False
                self._report_loss()  # now too, since the journal may answer before this has reconnected
            await anyio.sleep(_RETRY)

    async def keep_sending(self) -> None:
        while True:
            await self._due.wait()
            try:
                async with self._connected() as db:
                    try:
                        while True:
                            await self._send_waiting(db)
                            await anyio.sleep(_INTERVAL)
                            await self._due.wait()
                    finally:
                        with suppress(psycopg.Error):
                            await self._send_waiting(db)
            except psycopg.Error:
                self._take_waiting()
                self._report_loss()
                await anyio.sleep(_RETRY)

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[_Connection]:
        db = await _Connection.connect(**self._address.options, cursor_factory=psycopg.AsyncRawCursor)
        try:
            await db.execute(self._address.set_up)
            yield db
        finally:
            with anyio.move_on_after(1, shield=True), suppress(psycopg.Error):
                await db.execute("SELECT pg_advisory_unlock_all()")  # closing does it only a moment later
            await db.close()

    async def _join(self, db: _Connection) -> None:
        await db.execute("SET lock_timeout = '2s'")  # for the connection of a daemon that has just died
        try:
            await db.execute(locks_of(self._identity))
        except psycopg.errors.LockNotAvailable:
            holders = await (await db.execute(SERVERS.encode(), (self._identity.space,))).fetchall()
            other = "a cluster" if ("ShareLock",) in holders else "a daemon with no [cluster]"
            raise UsageError(
                f"{other} is serving the journal ({self._address}); stop it, or give both one [cluster]"
            ) from None
        await db.execute("".join(f'LISTEN "{channel}";' for channel in self._heard_on).encode())

    async def _send_waiting(self, db: _Connection) -> None:
        """One transaction's notices arrive together and in order."""
        for channel, batch in self._take_waiting().items():
            text = msgspec.json.encode(batch).decode()
            pieces = [text[start : start + _PIECE] for start in range(0, len(text), _PIECE)]
            framed = [f"{self._identity.id} {len(pieces) - n} {piece}" for n, piece in enumerate(pieces, 1)]
            with anyio.CancelScope(shield=True):
                await db.execute(_NOTIFY, (channel, framed))

    def _hear(self, payload: str) -> None:
        sender, left, piece = payload.split(" ", 2)
        if int(sender) == self._identity.id:
            return
        self._pieces.append(piece)
        if left == "0":
            text, self._pieces = "".join(self._pieces), []
            for topic, message in msgspec.json.decode(text, type=_Batch):
                if hear := self._hearers.get(topic):
                    hear(bytes(message))

    def _take_waiting(self) -> dict[str, _Batch]:
        batches = {channel: batch for channel, batch in self._waiting.items() if batch}
        self._waiting, self._waiting_bytes = {self._doors: [], self._all: []}, 0
        return batches

    def _report_loss(self) -> None:
        for call in self._on_loss:
            call()
