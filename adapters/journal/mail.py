"""Putting one piece of mail in a session's inbox."""

import msgspec

from adapters.journal.engine import Connection
from ports.events import ApprovalDecided, CancelRequested, Mail

WAKING = (ApprovalDecided.type, CancelRequested.type)  # a parked turn goes on for these


def as_text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def post(db: Connection, session_id: str, mail: Mail) -> None:
    db.lock("session", session_id)
    db.execute(
        "INSERT INTO inbox (session, turn, type, version, data) VALUES (?, ?, ?, ?, ?)",
        (session_id, mail.turn_id, mail.type, mail.version, as_text(mail)),
    )
    if mail.type in WAKING:  # so whoever waits next must not be told that it is parked
        asleep = "('parked', 'waiting', 'queued')" if isinstance(mail, CancelRequested) else "('parked')"
        query = f"UPDATE turns SET status = 'queued', result = NULL WHERE id = ? AND status IN {asleep}"
        db.execute(query, (mail.turn_id,))
    touch(db, session_id)


def touch(db: Connection, session_id: str) -> None:
    """For its watchers in other processes."""
    db.lock("session", session_id)
    db.execute("UPDATE sessions SET revision = revision + 1 WHERE id = ?", (session_id,))
