"""Deleting sessions.

A session goes at once, and leaves its events in limbo. They are erased a batch at a time, so that neither
the write lock nor the room needed on a full disk grows with the session.
"""

from collections.abc import Container
from sqlite3 import Connection

from adapters.journal import queries
from adapters.journal.presence import Presence
from ports.errors import Conflict, Overloaded

_BATCH_ROWS, _BATCH_BYTES, _BATCH_PAGES = 256, 256 << 10, 64


def delete(db: Connection, presence: Presence, held: Container[str], session_id: str) -> None:
    """`held` has the sessions that this process owns."""
    [(owner,)] = db.execute(
        "SELECT owner FROM sessions WHERE n = ?", (queries.require_session(db, session_id),)
    )
    if unfinished := queries.open_turns(db, presence, session_id):
        turn_id = unfinished[0].turn_id
        raise Conflict(f"session {session_id} has an unfinished turn, {turn_id}; wait for it, or cancel it")
    if _is_owned(presence, held, session_id, owner):
        raise Conflict(f"session {session_id} is in use; try again in a moment")
    _condemn(db, session_id)


def delete_idle(
    db: Connection, presence: Presence, held: Container[str], before: float, limit: int
) -> list[str]:
    rows = db.execute(
        "SELECT id, owner FROM sessions s WHERE updated_at < ?"
        " AND NOT EXISTS (SELECT 1 FROM turns WHERE session = s.id AND open) ORDER BY updated_at",
        (before,),
    )
    idle: list[str] = []
    while len(idle) < limit and (row := rows.fetchone()):
        if not _is_owned(presence, held, *row):
            idle.append(row[0])
    rows.close()
    for session_id in idle:
        _condemn(db, session_id)
    return idle


def abandoned(db: Connection, presence: Presence) -> str | None:
    """An id whose events were deleted, or left by an import that died."""
    for session_id, importer in db.execute("SELECT session, importer FROM limbo").fetchall():
        if importer is None or not presence.is_alive(importer):
            return str(session_id)
    return None


def erase_some(db: Connection, presence: Presence) -> bool:
    """Erase a batch of events, or else give a batch of unused pages back. False once neither is left."""
    if (session_id := abandoned(db, presence)) is not None:
        _erase_batch(db, session_id)
        return True
    [(can_shrink,)] = db.execute("PRAGMA auto_vacuum")  # one that began as version 1 only reuses them
    [(unused,)] = db.execute("PRAGMA freelist_count") if can_shrink else [(0,)]
    for _ in range(min(unused, _BATCH_PAGES)):
        db.execute(
            "PRAGMA incremental_vacuum(1)"
        ).close()  # sqlite3 runs a statement without columns one step
    return bool(unused)


def vacate(db: Connection, presence: Presence, session_id: str) -> None:
    """Make way for a new session under that id."""
    for (importer,) in db.execute("SELECT importer FROM limbo WHERE session = ?", (session_id,)).fetchall():
        if importer is not None and presence.is_alive(importer):
            raise Overloaded(f"session {session_id} is being imported; try again later")
        db.execute("DELETE FROM events WHERE session = ?", (session_id,))
        db.execute("DELETE FROM limbo WHERE session = ?", (session_id,))


def _is_owned(presence: Presence, held: Container[str], session_id: str, owner: int | None) -> bool:
    # A release that the disk refused leaves this process's name on a session that it no longer holds.
    return session_id in held if owner in (None, presence.id) else presence.is_alive(owner or 0)


def _condemn(db: Connection, session_id: str) -> None:
    db.execute("DELETE FROM turn_usage WHERE turn IN (SELECT id FROM turns WHERE session = ?)", (session_id,))
    for table in ("inbox", "approvals", "outcomes", "turns"):
        db.execute(f"DELETE FROM {table} WHERE session = ?", (session_id,))
    db.execute("DELETE FROM sessions WHERE id = ?", (session_id,))
    db.execute("INSERT INTO limbo (session) VALUES (?)", (session_id,))


def _erase_batch(db: Connection, session_id: str) -> None:
    rows = db.execute(
        "SELECT seq, length(CAST(data AS BLOB)) FROM events WHERE session = ? ORDER BY seq LIMIT ?",
        (session_id, _BATCH_ROWS),
    )
    last = size = 0
    while size < _BATCH_BYTES and (row := rows.fetchone()):
        last, size = row[0], size + row[1]
    rows.close()
    db.execute("DELETE FROM events WHERE session = ? AND seq <= ?", (session_id, last))
    db.execute(
        "DELETE FROM limbo WHERE session = ?1 AND NOT EXISTS (SELECT 1 FROM events WHERE session = ?1)",
        (session_id,),
    )
