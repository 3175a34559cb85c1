"""The membership port. Temporal says who is to run a session; this only makes its word binding."""

from adapters.journal import ownership, queries
from adapters.journal.engine import Connection, Database
from adapters.journal.postgres.presence import LIVING, MEMBER
from adapters.journal.store import SqlJournal
from ports.errors import OwnershipLost
from ports.journal import Lease

_OWNED = f"SELECT s.id FROM turns JOIN sessions s ON s.id = session WHERE open AND owner IN ({LIVING})"


class PostgresMembership:
    def __init__(self, journal: SqlJournal, database: Database, process: int) -> None:
        self._journal, self._database = journal, database
        self.name = _name(process)

    async def take_over(self, session_id: str, stamp: int, *, to_run: bool = True) -> Lease | None:
        def claim(db: Connection, session_id: str) -> tuple[int, int] | None:
            if (owner := ownership.living_owner(db, session_id)) and not owner & MEMBER:
                return None
            query = (
                "UPDATE sessions SET worker = coalesce(?1, worker), stamp = ?2 WHERE id = ?3 AND stamp <= ?2"
            )
            if not db.execute(query, (db.presence.id if to_run else None, stamp, session_id)).rowcount:
                raise OwnershipLost(f"session {session_id} has since been assigned to another worker")
            return ownership.seize(db, session_id)

        if lease := await self._journal.claim_by(claim, session_id):
            self._database.announce(session_id)  # so that the fenced one stops its call
        return lease

    async def last_worker(self, session_id: str) -> str | None:
        def query(db: Connection) -> str | None:
            rows = db.execute("SELECT worker FROM sessions WHERE id = ? AND worker > 0", (session_id,))
            return next(
                (_name(worker) for (worker,) in rows.fetchall() if db.presence.is_alive(worker)), None
            )

        return await self._database.read(query)

    async def unowned(self) -> list[str]:
        def query(db: Connection) -> list[str]:
            taken = {session_id for (session_id,) in db.execute(_OWNED)}
            return [session_id for session_id in queries.daemon_sessions(db) if session_id not in taken]

        return await self._database.read(query)


def _name(process: int) -> str:
    return f"{process:x}"
