"""Turns and their children. What one tells another is posted in the transaction that makes it true."""

from collections.abc import Iterator

import msgspec

from adapters.journal import mail, queries
from adapters.journal.engine import Connection
from ports import events
from ports.errors import Conflict
from ports.family import Parent
from ports.modes import Mode

_OPEN_CHILD = "SELECT 1 FROM turns WHERE parent = ?1 AND open"


def check_parent(db: Connection, parent: Parent, mode: Mode, session_id: str) -> None:
    """Raises Conflict if it cannot have a child in that session now."""
    if parent.peer:
        db.lock("peers")  # two calls could each be half of a cycle
    db.lock("session", parent.session_id)
    [(is_ending,)] = db.execute(
        "SELECT cancel_requested OR NOT open FROM turns WHERE id = ?", (parent.turn_id,)
    )
    if is_ending:
        raise Conflict("this turn is being cancelled")
    if queries.settings_of(db, parent.turn_id).mode != mode:
        raise Conflict("the mode has just changed; make the call again")
    if _waits_for(db, session_id, parent.turn_id):
        raise Conflict(
            f"the call would be a cycle: {parent.label} is waiting for this turn, directly or through others"
        )


def wake_if_due(db: Connection, turn_id: str) -> None:
    """News wakes a waiting turn, unless one of its calls still waits for a child.

    It keeps its result, since a child that has its workspace may yet park.
    """
    db.execute(
        "UPDATE turns SET status = 'queued' WHERE id = ?1 AND status = 'waiting'"
        f" AND NOT EXISTS ({_OPEN_CHILD} AND NOT background)",
        (turn_id,),
    )


def wait(db: Connection, session_id: str, event: events.TurnWaiting) -> None:
    db.execute(
        "UPDATE turns SET status = 'waiting', result = ?2, workspace = NULL WHERE id = ?1",
        (event.turn_id, mail.as_text(event.result)),
    )
    db.execute(
        "UPDATE turns SET status = 'queued', result = NULL WHERE id = ?1"
        f" AND (cancel_requested OR NOT EXISTS ({_OPEN_CHILD}))",
        (event.turn_id,),
    )
    [(is_mid_batch,)] = db.execute(
        "SELECT type = ?2 FROM events WHERE session = ?1 AND type IN (?2, ?3) ORDER BY seq DESC LIMIT 1",
        (session_id, events.ToolStarted.type, events.ModelReplied.type),
    )
    if is_mid_batch:  # the children of its calls may have ended while another call ran
        wake_if_due(db, event.turn_id)


def tell_of_end(db: Connection, event: events.TurnEnded) -> Iterator[str]:
    """Yields the sessions that it sent mail to, as the two below do."""
    for parent, session_id in _ancestors(db, event.turn_id)[:1]:
        mail.post(db, session_id, events.ChildEnded(parent, event.result, event.seconds))
        wake_if_due(db, parent)
        yield session_id


def tell_of_question(db: Connection, session_id: str, asked: events.ApprovalRequested) -> Iterator[str]:
    for root, root_session in _ancestors(db, asked.turn_id)[-1:]:
        parent = queries.settings_of(db, asked.turn_id).parent
        mail.post(
            db, root_session, events.ChildAsked(root, parent.label if parent else "", session_id, asked)
        )
        yield root_session


def tell_of_answer(
    db: Connection, turn_id: str, approval_id: str, decided: events.ApprovalDecided | None
) -> Iterator[str]:
    for root, root_session in _ancestors(db, turn_id)[-1:]:
        mail.post(db, root_session, events.ChildAnswered(root, approval_id, decided))
        yield root_session


def touch_ancestors(db: Connection, turn_id: str) -> Iterator[str]:
    """They count as parked while it is."""
    for _, session_id in _ancestors(db, turn_id):
        mail.touch(db, session_id)
        yield session_id


def pass_mode_down(db: Connection, turn_id: str, mode: Mode, by: str) -> Iterator[str]:
    """A reader stays one: a person may have made it so, and it has not queued for its workspace."""
    query = "SELECT id, session FROM turns WHERE parent = ? AND open"
    for child, session_id in db.execute(query, (turn_id,)).fetchall():
        db.lock("session", session_id)
        settings = queries.settings_of(db, child)
        assert settings.parent is not None
        if settings.mode not in ("readonly", own := settings.parent.mode_under(mode)):
            set_mode(db, child, own)
            mail.post(db, session_id, events.ModeChanged(child, own, by))
            yield session_id
            yield from pass_mode_down(db, child, own, by)


def set_mode(db: Connection, turn_id: str, mode: Mode) -> None:
    for (stored,) in db.execute("SELECT settings FROM turns WHERE id = ?", (turn_id,)).fetchall():
        settings = mail.as_text({**msgspec.json.decode(stored), "mode": mode})
        db.execute("UPDATE turns SET settings = ? WHERE id = ?", (settings, turn_id))


def _ancestors(db: Connection, turn_id: str) -> list[tuple[str, str]]:
    """The unfinished ones, nearest first, each with its session."""
    found = []
    query = "SELECT p.id, p.session FROM turns t JOIN turns p ON p.id = t.parent AND p.open WHERE t.id = ?"
    while rows := db.execute(query, (turn_id,)).fetchall():
        found.append(rows[0])
        turn_id = rows[0][0]
    return found


def _waits_for(db: Connection, session_id: str, turn_id: str) -> bool:
    """Whether any of that session's does. A turn waits for its children, and for those ahead of it."""
    query = """
    WITH RECURSIVE awaited (id, session, n) AS (
        SELECT id, session, n FROM turns WHERE session = ?1 AND open
        UNION SELECT t.id, t.session, t.n FROM awaited a JOIN turns t
            ON t.open AND (t.parent = a.id OR (t.session = a.session AND t.n < a.n))
    ) SELECT 1 FROM awaited WHERE id = ?2"""
    return bool(db.execute(query, (session_id, turn_id)).fetchall())
