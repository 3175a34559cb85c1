"""The blobs port. It blocks.

A blob gathers without a name, in short transactions, and the last one names it. Each can be repeated, so a
restart of the server in between loses nothing. A trigger removes a deleted session's blobs.
"""

import secrets
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import IO, Any, TypeVar

from adapters.journal.engine import Connection, Unconfirmed
from adapters.journal.postgres.pool import Pool
from ports.blobs import CHUNK_BYTES, Blob, Quota
from ports.errors import StorageError

T = TypeVar("T")

_CONNECTIONS = 2  # beside the journal's own, so that no commit queues behind an upload
_CHUNKS_AT_ONCE = 4
_SWEEP_INTERVAL = 60  # seconds
_NAMED = "SELECT key, name, size, label FROM blobs WHERE session = ? AND name IS NOT NULL"
_EVICT = """
DELETE FROM blobs USING (
    SELECT key, count(*) OVER newer AS count, sum(size) OVER newer AS size
    FROM blobs WHERE session = ?1 AND name IS NOT NULL WINDOW newer AS (ORDER BY n DESC)
) AS upto WHERE blobs.key = upto.key AND upto.count > 1 AND (upto.count > ?2 OR upto.size > ?3)
"""
_SWEEP = """
WITH stale AS (
    SELECT key, name IS NOT NULL AND EXISTS (SELECT 1 FROM sessions WHERE id = session) AS wanted
    FROM blobs WHERE loose_since < now() - interval '1 hour' FOR UPDATE SKIP LOCKED
), kept AS (UPDATE blobs SET loose_since = NULL WHERE key IN (SELECT key FROM stale WHERE wanted))
DELETE FROM blobs WHERE key IN (SELECT key FROM stale WHERE NOT wanted)
"""


class BlobRows:
    def __init__(self, pool: Pool) -> None:
        self._pool, self._turnstile = pool, threading.Semaphore(_CONNECTIONS)
        self._swept_at = time.monotonic()

    def put(
        self, session_id: str, names: Sequence[str], label: bytes, content: IO[bytes], quota: Quota | None
    ) -> str | None:
        self._sweep_if_due()
        key, size = secrets.token_hex(16), 0
        chunks = enumerate(iter(partial(content.read, CHUNK_BYTES), b""))

        def gather(db: Connection) -> None:
            db.execute(
                "INSERT INTO blobs (key, session, label) VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                (key, session_id, label),
            )
            db.executemany(
                "INSERT INTO blob_chunks VALUES (?, ?, ?) ON CONFLICT DO NOTHING",
                [(key, *chunk) for chunk in batch],
            )

        def finish(db: Connection) -> str | None:
            # The lock puts this wholly before or after the session's deletion.
            found = db.execute("SELECT 1 FROM sessions WHERE id = ? FOR KEY SHARE", (session_id,)).fetchall()
            gather(db)
            name = _publish(db, session_id, key, size, names, quota)
            if found:
                db.execute("UPDATE blobs SET loose_since = NULL WHERE key = ?", (key,))
            return name

        while True:
            batch = list(islice(chunks, _CHUNKS_AT_ONCE))
            size += sum(len(data) for _, data in batch)
            if len(batch) < _CHUNKS_AT_ONCE:
                return self._write(finish)
            self._write(gather)

    def listing(self, session_id: str) -> list[Blob]:
        return [Blob(*row) for row in self._rows(f"{_NAMED} ORDER BY n", session_id)]

    def find(self, session_id: str, name: str) -> Blob | None:
        return next((Blob(*row) for row in self._rows(f"{_NAMED} AND name = ?", session_id, name)), None)

    def chunk(self, blob: Blob, index: int) -> bytes | None:
        rows = self._rows("SELECT data FROM blob_chunks WHERE blob = ? AND n = ?", blob.key, index)
        return rows[0][0] if rows else None

    def remove(self, blob: Blob) -> None:
        self._write(lambda db: db.execute("DELETE FROM blobs WHERE key = ?", (blob.key,)))

    def _sweep_if_due(self) -> None:
        if time.monotonic() > self._swept_at + _SWEEP_INTERVAL:
            self._swept_at = time.monotonic()
            self._write(sweep)

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        asked_at = time.monotonic()
        with self._turnstile:
            return self._pool.read(lambda db: db.execute(query, parameters).fetchall(), asked_at)

    def _write(self, change: Callable[[Connection], T]) -> T:
        asked_at = time.monotonic()
        with self._turnstile:
            with suppress(Unconfirmed):
                return self._pool.write(change, asked_at)
            return self._pool.write(change, asked_at)


def sweep(db: Connection) -> None:
    """Remove what an upload that broke off left, and what was meant for a session that never came."""
    db.execute(_SWEEP)


def _publish(
    db: Connection, session_id: str, key: str, size: int, names: Sequence[str], quota: Quota | None
) -> str | None:
    db.lock("blobs", session_id)
    query = "SELECT name, key FROM blobs WHERE session = ? AND (name = ANY(?::text[]) OR key = ?)"
    taken = dict(db.execute(query, (session_id, list(names), key)).fetchall())
    for earlier, holder in taken.items():
        if earlier and holder == key:  # a commit that was never confirmed
            return str(earlier)
    if (name := next((name for name in names if name not in taken), None)) is None:
        db.execute("DELETE FROM blobs WHERE key = ?", (key,))
        return None
    if not db.execute(
        "UPDATE blobs SET name = ?2, size = ?3, n = DEFAULT WHERE key = ?1 AND ?3::bigint ="
        " (SELECT coalesce(sum(octet_length(data)), 0) FROM blob_chunks WHERE blob = ?1)",
        (key, name, size),
    ).rowcount:
        raise StorageError("a part of it was removed from the journal while it was being stored")
    if quota:
        db.execute(_EVICT, (session_id, quota.count, quota.size))
    return name
