"""The changes that anyone may make: each puts mail in a session's inbox."""

import secrets
import time

import msgspec

from adapters.journal import families, queries
from adapters.journal.engine import Connection
from adapters.journal.mail import as_text, post
from ports.errors import Conflict, Overloaded
from ports.events import ApprovalDecided, CancelRequested, ChildStarted, ModeChanged, NoticePosted
from ports.journal import Submission

_TITLE_LENGTH = 80
_QUEUED_BYTES = 64 << 20  # a running session holds its queue in memory
_SMALL_PROMPT = 16 << 10  # the cap on open turns bounds these


def submit(
    db: Connection, submission: Submission, as_daemon: bool, grants: str | None, capacity: int
) -> None:
    accepted, session_id = submission.accepted, submission.session_id
    [(unfinished,)] = db.execute("SELECT count(*) FROM turns INDEXED BY open_turns WHERE open")
    if unfinished >= capacity:
        raise Overloaded(
            f"{unfinished} turns are unfinished (limits.max_open_turns); try again later, "
            "or cancel those that `agentd sessions` shows as suspended or parked"
        )
    mail = as_text(accepted)
    if len(mail) > _SMALL_PROMPT and len(mail) + _queued_bytes(db, session_id) > _QUEUED_BYTES:
        raise Overloaded(
            f"over {_QUEUED_BYTES >> 20} MiB of prompts would be waiting in this session; try again later"
        )
    runner = db.presence.runner, as_daemon
    if submission.beside:
        [runner] = db.execute("SELECT runner, by_daemon FROM turns WHERE id = ?", (submission.beside,))
    title = " ".join(accepted.prompt.text[:1000].split())[:_TITLE_LENGTH]
    settings, parent = accepted.settings, accepted.settings.parent
    owner = parent.session_id if parent and not parent.peer else None
    db.execute(
        "INSERT INTO sessions (id, created_at, updated_at, title, cwd, incarnation, parent)"
        " VALUES (?1, ?2, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (id) DO UPDATE SET cwd = ?4",
        (session_id, time.time(), title, settings.cwd, secrets.randbits(63), owner),
    )
    db.execute(
        "INSERT INTO turns (id, session, fingerprint, runner, by_daemon, grants, settings, steers,"
        " trace, parent, root, background, after_seq)"
        " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, last_seq FROM sessions WHERE id = ?2",
        (
            accepted.turn_id,
            session_id,
            submission.fingerprint,
            *runner,
            grants,
            as_text(settings),
            accepted.steers,
            settings.trace_id(accepted.turn_id),
            *((parent.turn_id, parent.root_turn, parent.background) if parent else (None, None, False)),
        ),
    )
    post(db, session_id, accepted)
    if parent:
        peer = settings.agent if parent.peer else None
        started = ChildStarted(
            parent.turn_id,
            parent.call_id,
            session_id,
            accepted.turn_id,
            parent.label,
            peer,
            parent.background,
        )
        post(db, parent.session_id, started)


def _queued_bytes(db: Connection, session_id: str) -> int:
    [(total,)] = db.execute(
        "WITH queued AS (SELECT id, after_seq FROM turns WHERE session = ?1 AND open AND status = 'queued')"
        " SELECT coalesce(sum(length(data)), 0) FROM ("
        "  SELECT data FROM inbox WHERE session = ?1 UNION ALL SELECT data FROM events WHERE session = ?1"
        "  AND seq > (SELECT min(after_seq) FROM queued) AND type = 'turn.accepted'"
        "  AND json_extract(data, '$.turn_id') IN (SELECT id FROM queued)) AS prompts",
        (session_id,),
    )
    return int(total)


def request_cancel(db: Connection, turn_id: str) -> str:
    """Returns the session's id."""
    session_id = _lock_session_of(db, "turns", turn_id)
    [(target,)] = db.execute("SELECT coalesce(joined, id) FROM turns WHERE id = ?", (turn_id,))
    marked = db.execute(
        "UPDATE turns SET cancel_requested = TRUE WHERE id = ? AND open AND NOT cancel_requested", (target,)
    )
    if marked.rowcount:
        db.execute("UPDATE approvals SET open = FALSE WHERE turn = ? AND open", (target,))
        post(db, session_id, CancelRequested(target))
    return session_id


def decide(db: Connection, decided: ApprovalDecided) -> tuple[str, ApprovalDecided]:
    """Returns the session's id, and the decision that stands."""
    session_id = _lock_session_of(db, "approvals", decided.approval_id)
    [(is_open, earlier)] = db.execute(
        "SELECT open, decision FROM approvals WHERE id = ?", (decided.approval_id,)
    )
    if earlier:
        return session_id, msgspec.json.decode(earlier, type=ApprovalDecided)
    if not is_open:
        raise Conflict(f"approval {decided.approval_id} no longer waits: its turn has ended or is ending")
    db.execute(
        "UPDATE approvals SET open = FALSE, decision = ? WHERE id = ?",
        (as_text(decided), decided.approval_id),
    )
    post(db, session_id, decided)
    return session_id, decided


def change_mode(db: Connection, session_id: str, changed: ModeChanged) -> list[str]:
    """Returns the other sessions that it reached."""
    db.lock("session", session_id)
    queries.require_session(db, session_id)
    db.execute("UPDATE sessions SET mode = ? WHERE id = ?", (changed.mode, session_id))
    reached: list[str] = []
    for (turn_id,) in db.execute("SELECT id FROM turns WHERE session = ? AND open", (session_id,)).fetchall():
        mode = queries.settings_of(db, turn_id).mode_when_set_to(changed.mode)
        families.set_mode(db, turn_id, mode)
        reached += families.pass_mode_down(db, turn_id, mode, changed.by)
    # One that has just become a writer was given its workspace, which its children may need first.
    db.execute("UPDATE turns SET workspace = NULL WHERE session = ? AND status = 'waiting'", (session_id,))
    post(db, session_id, changed)
    return reached


def post_notice(db: Connection, session_id: str, notice: NoticePosted) -> None:
    db.lock("session", session_id)
    queries.require_session(db, session_id)
    post(db, session_id, msgspec.structs.replace(notice, turn_id=""))


def _lock_session_of(db: Connection, table: str, row_id: str) -> str:
    [(session_id,)] = db.execute(f"SELECT session FROM {table} WHERE id = ?", (row_id,))
    db.lock("session", session_id)
    return str(session_id)
