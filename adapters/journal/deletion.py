"""Deleting sessions.

A session goes at once, and leaves its events in limbo. They are erased a batch at a time, so that neither
the write lock nor the room needed on a full disk grows with the session.
"""

from collections.abc import Container

from adapters.journal import ownership, queries
from adapters.journal.engine import Connection
from ports.errors import Conflict, Overloaded

_BATCH_ROWS, _BATCH_BYTES = 256, 256 << 10
_MOST_OWNED = 1000  # of the idle ones; more wait for the next round
_IDLE = "updated_at < ?1 AND NOT EXISTS (SELECT 1 FROM turns WHERE session = s.id AND open)"


def delete(db: Connection, held: Container[str], session_id: str) -> None:
    """`held` has the sessions that this process owns."""
    is_owned = _is_owned(db, held, session_id)
    if unfinished := queries.open_turns(db, session_id):
        turn_id = unfinished[0].turn_id
        raise Conflict(f"session {session_id} has an unfinished turn, {turn_id}; wait for it, or cancel it")
    if is_owned:
        raise Conflict(f"session {session_id} is in use; try again in a moment")
    _condemn(db, session_id)


def delete_idle(db: Connection, held: Container[str], before: float, limit: int) -> list[str]:
    query = f"SELECT id FROM sessions s WHERE {_IDLE} ORDER BY updated_at LIMIT ?2"
    deleted: list[str] = []
    for (session_id,) in db.execute(query, (before, limit + _MOST_OWNED)).fetchall():
        if len(deleted) == limit:
            break
        db.lock("session", session_id)
        still = db.execute(f"SELECT 1 FROM sessions s WHERE {_IDLE} AND id = ?2", (before, session_id))
        if still.fetchall() and not _is_owned(db, held, session_id):
            _condemn(db, session_id)
            deleted.append(session_id)
    return deleted


def abandoned(db: Connection) -> str | None:
    """An id whose events were deleted, or left by an import that died."""
    for session_id, importer in db.execute("SELECT session, importer FROM limbo").fetchall():
        if importer is None or not db.presence.is_alive(importer):
            return str(session_id)
    return None


def erase_some(db: Connection) -> bool:
    """Erase a batch of events. False once none is left."""
    if (session_id := abandoned(db)) is None:
        return False
    db.lock("session", session_id)
    if abandoned(db) == session_id:  # a new session may have taken the id meanwhile
        _erase_batch(db, session_id)
    return True


def vacate(db: Connection, session_id: str) -> None:
    """Make way for a new session under that id."""
    db.lock("session", session_id)
    for (importer,) in db.execute("SELECT importer FROM limbo WHERE session = ?", (session_id,)).fetchall():
        if importer is not None and db.presence.is_alive(importer):
            raise Overloaded(f"session {session_id} is being imported; try again later")
        db.execute("DELETE FROM events WHERE session = ?", (session_id,))
        db.execute("DELETE FROM limbo WHERE session = ?", (session_id,))


def _is_owned(db: Connection, held: Container[str], session_id: str) -> bool:
    # A release that the disk refused leaves this process's name on a session that it no longer holds.
    return ownership.living_owner(db, session_id) is not None or session_id in held


def _condemn(db: Connection, session_id: str) -> None:
    db.execute("DELETE FROM turn_usage WHERE turn IN (SELECT id FROM turns WHERE session = ?)", (session_id,))
    for table in ("inbox", "approvals", "outcomes", "turns"):
        db.execute(f"DELETE FROM {table} WHERE session = ?", (session_id,))
    db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))
    db.execute("INSERT INTO limbo (session) VALUES (?)", (session_id,))


def _erase_batch(db: Connection, session_id: str) -> None:
    query = "SELECT seq, CAST(data AS BLOB) FROM events WHERE session = ? ORDER BY seq LIMIT ?"
    last = max((seq for seq, _ in db.page(query, (session_id, _BATCH_ROWS), _BATCH_BYTES)), default=0)
    db.execute("DELETE FROM events WHERE session = ? AND seq <= ?", (session_id, last))
    db.execute(
        "DELETE FROM limbo WHERE session = ?1 AND NOT EXISTS (SELECT 1 FROM events WHERE session = ?1)",
        (session_id,),
    )
