"""The changes that concern a session's owner and a turn's runner."""

from collections.abc import Sequence

from msgspec import Struct, field

from adapters.journal import families, ledger, queries
from adapters.journal.engine import Connection
from adapters.journal.mail import WAKING, as_text
from ports import events
from ports.errors import OwnershipLost
from ports.journal import Approval
from ports.records import Record

_UNINDEXED = {
    kind.type for kind in (events.ModelReplied, events.ToolDecided, events.ToolStarted, events.ToolFinished)
}


class Appended(Struct):
    has_mail: bool = False
    status_changed: bool = False
    spent_grants: list[str] = field(default_factory=list)
    told: set[str] = field(default_factory=set)  # other sessions


def claim(db: Connection, session_id: str) -> tuple[int, int] | None:
    """The new epoch and the incarnation, or None if another living process owns the session."""
    return None if living_owner(db, session_id) else seize(db, session_id)


def living_owner(db: Connection, session_id: str) -> int | None:
    """Other than this process. It stays so until the change ends."""
    db.lock("session", session_id)
    [(owner,)] = db.execute(
        "SELECT owner FROM sessions WHERE n = ?", (queries.require_session(db, session_id),)
    )
    return owner if owner not in (None, db.presence.id) and db.presence.is_alive(owner) else None


def seize(db: Connection, session_id: str) -> tuple[int, int]:
    db.execute("UPDATE sessions SET owner = ?, epoch = epoch + 1 WHERE id = ?", (db.presence.id, session_id))
    [(epoch, incarnation)] = db.execute("SELECT epoch, incarnation FROM sessions WHERE id = ?", (session_id,))
    return epoch, incarnation


def inbox(db: Connection, session_id: str, epoch: int) -> list[tuple[int, events.Mail]]:
    """An owner that has been replaced learns of it here, without waiting for its next append."""
    mail = queries.inbox(db, session_id)
    if not db.execute("SELECT 1 FROM sessions WHERE id = ? AND epoch = ?", (session_id, epoch)).fetchall():
        raise _lost(session_id)
    return mail


def _lost(session_id: str) -> OwnershipLost:
    return OwnershipLost(f"session {session_id} has passed to another owner")


def release(db: Connection, session_id: str, epoch: int, *, force: bool) -> bool:
    db.lock("session", session_id)
    if not force and queries.has_mail(db, session_id):
        return False
    db.execute(
        "UPDATE sessions SET owner = NULL, revision = revision + 1 WHERE id = ? AND epoch = ?",
        (session_id, epoch),
    )
    return True


def adopt(db: Connection, turn_id: str, *, as_daemon: bool) -> bool:
    db.lock("runners")
    [(runner, root)] = db.execute("SELECT runner, coalesce(root, id) FROM turns WHERE id = ?", (turn_id,))
    if runner != db.presence.runner and db.presence.is_alive(runner):
        return False
    db.execute(
        "UPDATE turns SET runner = ?1, by_daemon = by_daemon OR ?2"
        " WHERE (id = ?3 OR root = ?3) AND runner = ?4 AND (open OR id = ?5)",
        (db.presence.runner, as_daemon, root, runner, turn_id),
    )
    return True


def append(
    db: Connection, session_id: str, epoch: int, records: Sequence[Record], consumed: Sequence[int]
) -> Appended:
    db.lock("session", session_id)
    fence = db.execute(
        "UPDATE sessions SET last_seq = ?, updated_at = ?, revision = revision + 1"
        " WHERE id = ? AND epoch = ? AND owner IS NOT NULL AND last_seq = ?",
        (records[-1].seq, records[-1].at, session_id, epoch, records[0].seq - 1),
    )
    if not fence.rowcount:
        raise _lost(session_id)
    db.executemany(
        "INSERT INTO events VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT))",
        [(session_id, r.seq, r.at, r.type, r.version, r.data) for r in records],
    )
    if consumed:
        db.executemany("DELETE FROM inbox WHERE n = ?", [(n,) for n in consumed])
    appended = Appended(has_mail=queries.has_mail(db, session_id))
    for record in records:
        if record.type not in _UNINDEXED:
            _index(db, session_id, record, appended)
        ledger.enter(db, record)
    return appended


def has_appended(db: Connection, session_id: str, epoch: int, seq: int) -> bool:
    db.lock("session", session_id)  # which a commit that is still under way holds
    query = "SELECT 1 FROM sessions WHERE id = ? AND epoch = ? AND last_seq = ?"
    return bool(db.execute(query, (session_id, epoch, seq)).fetchall())


def _index(db: Connection, session_id: str, record: Record, appended: Appended) -> None:
    event, turn_id = record.event, record.event.turn_id
    match event:
        case events.TurnStarted() | events.TurnResumed():
            db.execute(
                "UPDATE turns SET status = 'running', result = NULL, was_parked = FALSE WHERE id = ?",
                (turn_id,),
            )
        case events.PromptDelivered() if event.accepted_as != turn_id:
            db.execute("UPDATE turns SET joined = ? WHERE id = ?", (turn_id, event.accepted_as))
            _close(db, event.accepted_as, appended)
        case events.ModeChanged():
            families.set_mode(db, turn_id, event.mode)
        case events.ApprovalRequested():
            _open_approval(db, session_id, event)
            appended.told.update(families.tell_of_question(db, session_id, event))
        case events.ApprovalDecided():
            appended.told.update(families.tell_of_answer(db, turn_id, event.approval_id, event))
        case events.TurnAccepted() if event.steers:
            families.wake_if_due(db, event.steers)
        case events.ChildEnded():
            families.wake_if_due(db, turn_id)
        case events.TurnWaiting():
            families.wait(db, session_id, event)
            appended.told.update(families.touch_ancestors(db, turn_id))
            appended.status_changed = True
        case events.TurnParked():
            db.execute("UPDATE turns SET was_parked = ? WHERE id = ?", (not event.attended, turn_id))
            # With a decision or a cancel already waiting, the turn is about to go on.
            db.execute(
                "UPDATE turns SET status = 'parked', result = ?1 WHERE id = ?2"
                " AND NOT EXISTS (SELECT 1 FROM inbox WHERE session = ?3 AND turn = ?2 AND type IN (?4, ?5))",
                (None if event.attended else as_text(event.result), turn_id, session_id, *WAKING),
            )
            appended.told.update(families.touch_ancestors(db, turn_id))
            if not event.attended:
                db.execute("INSERT INTO outcomes (session, seq) VALUES (?, ?)", (session_id, record.seq))
            appended.status_changed = True
        case events.TurnEnded():
            result = event.result
            db.execute(
                "UPDATE turns SET status = ?, result = ? WHERE id = ?",
                (result.status, as_text(result), turn_id),
            )
            db.execute("UPDATE approvals SET open = FALSE WHERE turn = ? AND open", (turn_id,))
            db.execute("INSERT INTO outcomes (session, seq) VALUES (?, ?)", (session_id, record.seq))
            undecided = "SELECT id FROM approvals WHERE session = ? AND turn = ? AND decision IS NULL"
            for (approval_id,) in db.execute(undecided, (session_id, turn_id)).fetchall():
                appended.told.update(families.tell_of_answer(db, turn_id, approval_id, None))
            appended.told.update(families.tell_of_end(db, event))
            _close(db, turn_id, appended)


def _open_approval(db: Connection, session_id: str, asked: events.ApprovalRequested) -> None:
    settings = queries.settings_of(db, asked.turn_id)
    approval = Approval(
        approval_id=asked.approval_id,
        session_id=session_id,
        turn_id=asked.turn_id,
        tool=asked.tool,
        arguments=asked.arguments,
        reason=asked.reason,
        cwd=settings.cwd,
        kind=asked.kind,
        diff=asked.diff,
        expires_at=asked.expires_at,
        root_session=settings.parent.root_session if settings.parent else None,
        label=settings.parent.label if settings.parent else None,
    )
    expires_at = asked.expires_at.timestamp() if asked.expires_at else None
    db.execute(
        "INSERT INTO approvals (id, session, turn, expires_at, attended, data, open)"
        " SELECT ?, session, id, ?, ?, ?, NOT cancel_requested FROM turns WHERE id = ?",
        (asked.approval_id, expires_at, asked.attended, as_text(approval), asked.turn_id),
    )


def _close(db: Connection, turn_id: str, appended: Appended) -> None:
    if grants := queries.grants_of(db, turn_id):
        appended.spent_grants.append(grants)
    db.execute("UPDATE turns SET open = FALSE, grants = NULL, workspace = NULL WHERE id = ?", (turn_id,))
    appended.status_changed = True
