"""Sessions, as they are listed."""

from datetime import UTC, datetime
from typing import Any

from adapters.journal import ledger, queries
from adapters.journal.engine import Connection
from ports.journal import SessionFilter, SessionInfo
from ports.usage import Usage

_SESSIONS = """
SELECT s.id, s.created_at, s.updated_at, s.title, s.cwd, s.last_seq, s.mode, s.parent, t.id,
    json_extract(t.settings, '$.agent'), json_extract(t.settings, '$.models[0].name'),
    (SELECT count(*) FROM turns WHERE session = s.id AND joined IS NULL)
FROM sessions s JOIN turns t ON t.n = coalesce(
    (SELECT min(n) FROM turns WHERE session = s.id AND open),
    (SELECT max(n) FROM turns WHERE session = s.id AND joined IS NULL)
)
"""
_WITH_DESCENDANTS = """
SELECT id FROM turns WHERE session = ?1
UNION SELECT below.id FROM turns top JOIN turns below ON below.root = top.id WHERE top.session = ?1
"""
# Looking into the turns of every session would hold up all other reads for too long.
_MATCHING = """(
    instr(lower(s.id || ' ' || s.title || ' ' || s.cwd), :text) > 0
    OR s.n > (SELECT max(n) FROM sessions) - 5000 AND EXISTS (
        SELECT 1 FROM turns WHERE session = s.id AND (
            instr(lower(json_extract(settings, '$.agent')), :text) > 0
            OR instr(lower(json_extract(result, '$.text')), :text) > 0
        )
    )
)"""


def session(db: Connection, session_id: str) -> SessionInfo:
    [row] = db.execute(f"{_SESSIONS} WHERE s.n = ?", (queries.require_session(db, session_id),))
    return _info(db, row)


def sessions(db: Connection, before: str | None, limit: int, where: SessionFilter) -> list[SessionInfo]:
    keys = ("updated_at", "n") if where.recent else ("n",)
    own = ", ".join(f"s.{key}" for key in keys)
    # The plus keeps SQLite to the index that gives the order.
    conditions = ["s.parent = :parent" if where.parent else "+s.parent IS NULL"]
    if before is not None:
        queries.require_session(db, before)
        conditions.append(f"({own}) < (SELECT {', '.join(keys)} FROM sessions WHERE id = :before)")
    if where.text:
        conditions.append(_MATCHING)
    order = ", ".join(f"s.{key} DESC" for key in keys)
    lowered = where.text.encode(errors="replace").lower().decode()  # ASCII alone, as in SQL
    rows = db.execute(
        f"{_SESSIONS} WHERE {' AND '.join(conditions)} ORDER BY {order} LIMIT :limit",
        {"parent": where.parent, "before": before, "text": lowered, "limit": limit},
    )
    return [_info(db, row) for row in rows.fetchall()]


def _info(db: Connection, row: Any) -> SessionInfo:
    session_id, created_at, updated_at, title, cwd, last_seq, mode, parent, turn_id, agent, model, turns = row
    created, updated = datetime.fromtimestamp(created_at, UTC), datetime.fromtimestamp(updated_at, UTC)
    turn, usage = queries.turn(db, turn_id), ledger.total(db, _WITH_DESCENDANTS, session_id)
    assert turn is not None
    return SessionInfo(
        session_id,
        created,
        updated,
        title,
        cwd,
        turns,
        turn.status,
        last_seq,
        mode,
        agent,
        model,
        usage or Usage(),
        parent,
    )
