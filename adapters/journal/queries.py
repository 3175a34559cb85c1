"""Everything that is asked of the tables."""

from typing import Any, Literal, cast

import msgspec

from adapters.journal import ledger
from adapters.journal.engine import Connection
from ports.errors import NotFound
from ports.events import Mail
from ports.journal import Approval, Kin, Lapsing, Outcome, Progress, TurnInfo
from ports.records import Record, decode_event
from ports.turns import Result, TurnSettings
from ports.usage import Usage

# A steer shares its host's fate once it has joined, and while the host is parked.
_TURNS = """
SELECT t.id, t.session, t.fingerprint, t.after_seq, host.id, t.workspace IS NOT NULL, t.root,
    fate.id, fate.status, fate.runner, fate.by_daemon, fate.was_parked, fate.result
FROM turns t
LEFT JOIN turns host ON host.id = t.steers AND (t.joined IS NOT NULL OR (t.open AND host.open))
JOIN turns fate ON fate.id = CASE
    WHEN t.joined IS NOT NULL OR (host.status IN ('parked', 'waiting') AND NOT t.cancel_requested)
    THEN host.id ELSE t.id
END
"""
_SUBTREE = """
WITH RECURSIVE subtree (id) AS (
    SELECT id FROM turns WHERE id = ?1 UNION SELECT t.id FROM subtree JOIN turns t ON t.parent = subtree.id
) SELECT id FROM subtree
"""
# Those who follow it must first have been told what is asked.
# Once it is queued again (?3), only a descendant that has its workspace holds it up.
_HELD_UP = f"""
SELECT max(was_parked), max(status = 'parked' AND result IS NOT NULL AND (
        NOT ?3 OR workspace = (SELECT json_extract(settings, '$.cwd') FROM turns WHERE id = ?1)
    )) AND NOT EXISTS (SELECT 1 FROM inbox WHERE session = ?2 AND type = 'child.asked')
FROM turns WHERE open AND id != ?1 AND id IN ({_SUBTREE})
"""


def records(db: Connection, session_id: str, after: int, limit: int) -> list[Record]:
    rows = db.page(
        "SELECT seq, at, type, version, CAST(data AS BLOB) FROM events"
        " WHERE session = ?1 AND seq > ?2 AND EXISTS (SELECT 1 FROM sessions WHERE id = ?1)"
        " ORDER BY seq LIMIT ?3",
        (session_id, after, limit),
    )
    page = [Record(*row) for row in rows]
    if not page:
        require_session(db, session_id)
    return page


def inbox(db: Connection, session_id: str) -> list[tuple[int, Mail]]:
    rows = db.page(
        "SELECT n, type, version, CAST(data AS BLOB) FROM inbox WHERE session = ? ORDER BY n", (session_id,)
    )
    return [(n, cast(Mail, decode_event(*stored))) for n, *stored in rows]


def has_mail(db: Connection, session_id: str) -> bool:
    return bool(db.execute("SELECT 1 FROM inbox WHERE session = ? LIMIT 1", (session_id,)).fetchall())


def is_cancelling(db: Connection, session_id: str) -> bool:
    query = "SELECT 1 FROM turns WHERE session = ? AND open AND cancel_requested LIMIT 1"
    return bool(db.execute(query, (session_id,)).fetchall())


def turn(db: Connection, turn_id: str) -> TurnInfo | None:
    rows = db.execute(f"{_TURNS} WHERE t.id = ?", (turn_id,)).fetchall()
    return _turn_info(db, rows[0]) if rows else None


def open_turns(db: Connection, session_id: str) -> list[TurnInfo]:
    rows = db.execute(f"{_TURNS} WHERE t.session = ? AND t.open ORDER BY t.n", (session_id,))
    return [_turn_info(db, row) for row in rows.fetchall()]


def family(db: Connection, turn_id: str) -> list[Kin]:
    query = (
        "SELECT t.id, t.parent FROM (SELECT coalesce(root, id) AS top FROM turns WHERE id = ?) AS kin"
        " JOIN turns t ON t.id = top OR t.root = top ORDER BY t.n"
    )
    return [
        Kin(info, parent, ledger.total(db, "?1", member) or Usage())
        for member, parent in db.execute(query, (turn_id,)).fetchall()
        if (info := turn(db, member))
    ]


def family_usage(db: Connection, root_turn: str) -> Usage | None:
    return ledger.total(db, "SELECT ?1 UNION ALL SELECT id FROM turns WHERE root = ?1", root_turn)


def traced(db: Connection, trace_id: str) -> list[str]:
    oldest = "SELECT min(n) FROM turns WHERE trace = ? AND joined IS NULL GROUP BY coalesce(root, id)"
    query = f"SELECT id FROM turns WHERE n IN ({oldest}) ORDER BY n LIMIT 1000"
    return [turn_id for (turn_id,) in db.execute(query, (trace_id,))]


def outcomes(db: Connection, after: int, limit: int) -> list[Outcome]:
    rows = db.page(
        "SELECT o.n, o.session, e.seq, e.at, e.type, e.version, CAST(e.data AS BLOB) FROM outcomes o"
        " JOIN events e USING (session, seq) WHERE o.n > ? ORDER BY o.n LIMIT ?",
        (after, limit),
    )
    return [Outcome(n, session_id, Record(*stored)) for n, session_id, *stored in rows]


def last_outcome(db: Connection) -> int:
    [(n,)] = db.execute("SELECT coalesce(max(seq), 0) FROM sqlite_sequence WHERE name = 'outcomes'")
    return int(n)


def settings_of(db: Connection, turn_id: str) -> TurnSettings:
    [(settings,)] = db.execute("SELECT settings FROM turns WHERE id = ?", (turn_id,))
    return msgspec.json.decode(settings, type=TurnSettings)


def latest_settings(db: Connection, session_id: str) -> TurnSettings | None:
    query = "SELECT settings FROM turns WHERE session = ? ORDER BY n DESC LIMIT 1"
    rows = db.execute(query, (session_id,)).fetchall()
    return msgspec.json.decode(rows[0][0], type=TurnSettings) if rows else None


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


def revisions(db: Connection, session_ids: list[str]) -> list[tuple[str, int]]:
    query = "SELECT id, revision FROM sessions WHERE id IN (SELECT value FROM json_each(?))"
    return db.execute(query, (msgspec.json.encode(session_ids).decode(),)).fetchall()


def daemon_sessions(db: Connection) -> list[str]:
    """Not those that news will wake. Nothing tells of the death of a standalone turn that is ahead."""
    query = (
        "SELECT session FROM turns INDEXED BY open_turns WHERE open GROUP BY session"
        " HAVING max(by_daemon) AND NOT max(status = 'parked' AND (by_daemon OR result IS NOT NULL))"
        " AND (NOT max(status = 'waiting' AND by_daemon) OR session IN (SELECT session FROM inbox))"
        " ORDER BY min(n)"
    )
    return [session_id for (session_id,) in db.execute(query)]


def approvals(db: Connection, session_id: str | None) -> list[Approval]:
    if session_id is not None:
        require_session(db, session_id)
    query = (
        "SELECT CAST(data AS BLOB) FROM approvals INDEXED BY open_approvals WHERE open"
        " AND coalesce(?, session) IN (session, json_extract(data, '$.root_session'))"
    )
    rows = db.page(f"{query} ORDER BY n", (session_id,))
    return [msgspec.json.decode(data, type=Approval) for (data,) in rows]


def approval(db: Connection, approval_id: str) -> Approval:
    rows = db.execute("SELECT data, open FROM approvals WHERE id = ?", (approval_id,)).fetchall()
    if not rows:
        raise NotFound(f"there is no approval {approval_id!r}; `agentd approvals` lists those that wait")
    return msgspec.structs.replace(msgspec.json.decode(rows[0][0], type=Approval), open=bool(rows[0][1]))


def lapsing(db: Connection, now: float) -> list[Lapsing]:
    rows = db.execute(
        "SELECT id, session, turn, 1, session FROM approvals WHERE open AND expires_at <= ?1 UNION ALL"
        " SELECT id, session, turn, 0, coalesce(json_extract(data, '$.root_session'), session) FROM approvals"
        " WHERE open AND attended = TRUE AND NOT coalesce(expires_at <= ?1, FALSE)",
        (now,),
    )
    return [Lapsing(row[0], row[1], row[2], bool(row[3]), row[4]) for row in rows]


def counts(db: Connection) -> dict[str, int]:
    [(sessions,)] = db.execute("SELECT count(*) FROM sessions")
    totals = {"sessions": sessions, "queued": 0, "running": 0, "waiting": 0, "suspended": 0, "parked": 0}
    query = "SELECT status, runner, count(*) FROM turns INDEXED BY open_turns WHERE open GROUP BY 1, 2"
    for status, process, count in db.execute(query).fetchall():
        totals[_progress(db, status, process)] += count
    return totals


def _progress(db: Connection, status: Progress, process: int) -> Progress:
    return "suspended" if status in ("queued", "running") and not db.presence.is_alive(process) else status


def _turn_info(db: Connection, row: Any) -> TurnInfo:
    turn_id, session_id, fingerprint, after, host, holds, root = row[:7]
    fate, status, process, by_daemon, was_parked, stored = row[7:]
    runner: Literal["here", "elsewhere", "gone"]
    presence = db.presence
    runner = "here" if process == presence.runner else "elsewhere" if presence.is_alive(process) else "gone"
    if status == "parked" and not (stored or by_daemon) and runner == "gone":
        status = "running"  # it was killed while it asked at its terminal
    result = msgspec.json.decode(stored, type=Result) if stored else None
    if status in ("waiting", "queued") and result:
        [(was_parked, is_held_up)] = db.execute(_HELD_UP, (fate, session_id, status == "queued"))
        if is_held_up:
            status = "parked"
            result = msgspec.structs.replace(result, usage=ledger.total(db, _SUBTREE, fate) or Usage())
        else:
            status, result = "running" if runner == "gone" and not by_daemon else status, None
    status = _progress(db, status, process)
    killed = status == "suspended" and not (by_daemon or was_parked)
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
        root,
    )
