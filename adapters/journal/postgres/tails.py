"""The spool's rows, so that a call's output so far outlives its host. It blocks.

Only a session's owner changes them: a fenced worker must not take away what its successor is about to read.
A trigger removes what is left when the turn ends.
"""

import time
from collections.abc import Mapping

from adapters.journal.engine import Connection
from adapters.journal.postgres.pool import PATIENCE, Pool
from ports.spool import Tail

_KEEP = """
INSERT INTO tails SELECT new.* FROM unnest(?1::text[], ?2::text[], ?3::bytea[]) AS new (call, turn, data)
    JOIN turns t ON t.id = new.turn JOIN sessions s ON s.id = t.session
    WHERE t.open AND s.owner = ?4 FOR SHARE OF t
ON CONFLICT (call) DO UPDATE SET turn = excluded.turn, data = excluded.data
"""
_FORGET = """
DELETE FROM tails USING turns t, sessions s
WHERE call = ANY(?1::text[]) AND t.id = turn AND s.id = t.session AND s.owner = ?2
"""


class TailRows:
    delay = 1.0

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def apply(self, changes: Mapping[str, Tail | None]) -> None:
        kept = [(one, t.turn_id, t.text.encode(errors="replace")) for one, t in changes.items() if t]
        forgotten = [one for one, tail in changes.items() if tail is None]

        def change(db: Connection) -> None:
            db.execute("SET LOCAL synchronous_commit = off")
            if kept:
                db.execute(_KEEP, (*map(list, zip(*kept, strict=True)), db.presence.id))
            if forgotten:
                db.execute(_FORGET, (forgotten, db.presence.id))

        self._pool.write(change, time.monotonic() - PATIENCE)  # waiting for a server would delay a stop

    def load(self, call_id: str) -> str:
        query = "SELECT data FROM tails WHERE call = ?"
        rows = self._pool.read(lambda db: db.execute(query, (call_id,)).fetchall())
        return str(rows[0][0].decode()) if rows else ""
