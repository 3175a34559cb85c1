"""Everything that is asked of the tables."""

from datetime import UTC, datetime
from sqlite3 import Connection
from typing import Any, Literal, cast

import msgspec

from adapters.journal.presence import Presence
from ports.errors import NotFound
from ports.events import Mail
from ports.journal import Approval, Lapsing, Progress, SessionInfo, TurnInfo
from ports.records import Record, decode_event
from ports.turns import Result, TurnSettings

_PAGE_BYTES = 4 << 20  # a page ends with the row that passes this

# A steer shares its host's fate once it has joined, and while the host is parked.
_TURNS = """
SELECT t.id, t.session, t.fingerprint, t.after_seq, host.id, t.workspace IS NOT NULL,
    fate.id, fate.status, fate.runner, fate.by_daemon, fate.was_parked, fate.result
FROM turns t
LEFT JOIN turns host ON host.id = t.steers AND (t.joined IS NOT NULL OR (t.open AND host.open))
JOIN turns fate ON fate.id = CASE
    WHEN t.joined IS NOT NULL OR (host.status = 'parked' AND NOT t.cancel_requested) THEN host.id ELSE t.id
END
"""
_SESSIONS = """
SELECT s.id, s.created_at, s.updated_at, s.title, s.cwd, s.last_seq, s.mode, t.status, t.runner,
    (SELECT count(*) FROM turns WHERE session = s.id AND joined IS NULL)
FROM sessions s JOIN turns t ON t.n = coalesce(
    (SELECT min(n) FROM turns WHERE session = s.id AND open),
    (SELECT max(n) FROM turns WHERE session = s.id AND joined IS NULL)
)
"""


def records(db: Connection, session_id: str, after: int, limit: int) -> list[Record]:
    rows = db.execute(
        "SELECT seq, at, type, version, CAST(data AS BLOB) FROM events"
        " WHERE session = ?1 AND seq > ?2 AND EXISTS (SELECT 1 FROM sessions WHERE id = ?1)"
        " ORDER BY seq LIMIT ?3",
        (session_id, after, limit),
    )
    page = [Record(*row) for row in _bounded(rows)]
    if not page:
        require_session(db, session_id)
    return page


def inbox(db: Connection, session_id: str) -> list[tuple[int, Mail]]:
    rows = db.execute(
        "SELECT n, type, version, CAST(data AS BLOB) FROM inbox WHERE session = ? ORDER BY n", (session_id,)
    )
    return [(n, cast(Mail, decode_event(*stored))) for n, *stored in _bounded(rows)]


def has_mail(db: Connection, session_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM inbox WHERE session = ? LIMIT 1", (session_id,)).fetchall())


def is_cancelling(db: Connection, session_id: str) -> bool:
    query = "SELECT 1 FROM turns WHERE session = ? AND open AND cancel_requested LIMIT 1"
    return bool(db.execute(query, (session_id,)).fetchall())


def turn(db: Connection, presence: Presence, turn_id: str) -> TurnInfo | None:
    rows = db.execute(f"{_TURNS} WHERE t.id = ?", (turn_id,)).fetchall()
    return _turn_info(rows[0], presence) if rows else None


def open_turns(db: Connection, presence: Presence, session_id: str) -> list[TurnInfo]:
    rows = db.execute(f"{_TURNS} WHERE t.session = ? AND t.open ORDER BY t.n", (session_id,))
    return [_turn_info(row, presence) for row in rows]


def settings_of(db: Connection, turn_id: str) -> TurnSettings:
    [(settings,)] = db.execute("SELECT settings FROM turns WHERE id = ?", (turn_id,))
    return msgspec.json.decode(settings, type=TurnSettings)


def grants_of(db: Connection, turn_id: str) -> str | None:
    [(name,)] = db.execute("SELECT grants FROM turns WHERE id = ?", (turn_id,))
    return cast(str | None, name)


def grants_in_use(db: Connection) -> set[str]:
    return {name for (name,) in db.execute("SELECT grants FROM turns WHERE open AND grants IS NOT NULL")}


def require_session(db: Connection, session_id: str) -> int:
    rows = db.execute("SELECT n FROM sessions WHERE id = ?", (session_id,)).fetchall()
    if not rows:
        raise NotFound(f"there is no session {session_id!r}; `agentd sessions` lists them")
    return int(rows[0][0])


def session(db: Connection, presence: Presence, session_id: str) -> SessionInfo:
    [row] = db.execute(f"{_SESSIONS} WHERE s.n = ?", (require_session(db, session_id),))
    return _session_info(row, presence)


def sessions(db: Connection, presence: Presence, before: str | None, limit: int) -> list[SessionInfo]:
    end = 2**63 - 1 if before is None else require_session(db, before)
    rows = db.execute(f"{_SESSIONS} WHERE s.n < ? ORDER BY s.n DESC LIMIT ?", (end, limit))
    return [_session_info(row, presence) for row in rows]


def revisions(db: Connection, session_ids: list[str]) -> list[tuple[str, int]]:
    query = "SELECT id, revision FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
    return db.execute(query, (msgspec.json.encode(session_ids).decode(),)).fetchall()


def daemon_sessions(db: Connection) -> list[str]:
    query = (
        "SELECT session FROM turns INDEXED BY open_turns WHERE open"
        " GROUP BY session HAVING max(by_daemon) AND NOT max(status = 'parked') ORDER BY min(n)"
    )
    return [session_id for (session_id,) in db.execute(query)]


def approvals(db: Connection, session_id: str | None) -> list[Approval]:
    if session_id is not None:
        require_session(db, session_id)
    query = (
        "SELECT data FROM approvals INDEXED BY open_approvals WHERE open AND session = coalesce(?, session)"
    )
    rows = db.execute(f"{query} ORDER BY n", (session_id,))
    return [msgspec.json.decode(data, type=Approval) for (data,) in _bounded(rows)]


def approval(db: Connection, approval_id: str) -> Approval:
    rows = db.execute("SELECT data, open FROM approvals WHERE id = ?", (approval_id,)).fetchall()
    if not rows:
        raise NotFound(f"there is no approval {approval_id!r}; `agentd approvals` lists those that wait")
    return msgspec.structs.replace(msgspec.json.decode(rows[0][0], type=Approval), open=bool(rows[0][1]))


def lapsing(db: Connection, now: float) -> list[Lapsing]:
    rows = db.execute(
        "SELECT id, session, turn, 1 FROM approvals WHERE open AND expires_at <= ?1 UNION ALL"
        " SELECT id, session, turn, 0 FROM approvals"
        " WHERE open AND attended = 1 AND NOT coalesce(expires_at <= ?1, 0)",
        (now,),
    )
    return [
        Lapsing(approval_id, session, turn, bool(expired)) for approval_id, session, turn, expired in rows
    ]


def counts(db: Connection, presence: Presence) -> dict[str, int]:
    [(sessions,)] = db.execute("SELECT count(*) FROM sessions")
    totals = {"sessions": sessions, "queued": 0, "running": 0, "suspended": 0, "parked": 0}
    query = "SELECT status, runner, count(*) FROM turns INDEXED BY open_turns WHERE open GROUP BY 1, 2"
    for status, process, count in db.execute(query):
        totals[_progress(status, process, presence)] += count
    return totals


def _bounded(rows: Any) -> list[Any]:
    """The rows, whose last column is their data, up to a page's worth of bytes."""
    page, size = [], 0
    for row in rows:
        page.append(row)
        size += len(row[-1])
        if size >= _PAGE_BYTES:
            break
    rows.close()  # an unfinished statement would pin the connection to an old snapshot
    return page


def _progress(status: Progress, process: int, presence: Presence) -> Progress:
    return "suspended" if status in ("queued", "running") and not presence.is_alive(process) else status


def _session_info(row: Any, presence: Presence) -> SessionInfo:
    session_id, created_at, updated_at, title, cwd, last_seq, mode, status, process, turns = row
    created, updated = datetime.fromtimestamp(created_at, UTC), datetime.fromtimestamp(updated_at, UTC)
    return SessionInfo(
        session_id, created, updated, title, cwd, turns, _progress(status, process, presence), last_seq, mode
    )


def _turn_info(row: Any, presence: Presence) -> TurnInfo:
    turn_id, session_id, fingerprint, after, host, holds = row[:6]
    fate, status, process, by_daemon, was_parked, stored = row[6:]
    runner: Literal["here", "elsewhere", "gone"]
    runner = "here" if process == presence.id else "elsewhere" if presence.is_alive(process) else "gone"
    if status == "parked" and not (stored or by_daemon) and runner == "gone":
        status = "running"  # it was killed while it asked at its terminal
    status = _progress(status, process, presence)
    killed = status == "suspended" and not (by_daemon or was_parked)
    result = msgspec.json.decode(stored, type=Result) if stored else None
    if result and fate != turn_id:
        result = msgspec.structs.replace(result, turn_id=turn_id, joined=fate)
    return TurnInfo(
        turn_id,
        session_id,
        fingerprint,
        after,
        status,
        runner,
        bool(by_daemon),
        killed,
        host,
        bool(holds),
        result,
    )
