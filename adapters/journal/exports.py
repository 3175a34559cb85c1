"""Sessions as lines of JSON, from a journal of any format version up to today's."""

import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from adapters.journal import export_format as lines
from adapters.journal import queries
from adapters.journal.engine import Connection
from ports.errors import NotFound, StorageError
from ports.events import TurnAccepted
from ports.records import Record

_PAGE = 500


def exporter(db: Connection, session_ids: Sequence[str] | None) -> Callable[[Callable[[bytes], object]], int]:
    """Checks the request. Returns a function that writes it out and returns the number of sessions."""
    for session_id in session_ids or ():
        queries.require_session(db, session_id)
    return lambda write: _export(db, session_ids, write)


def _export(db: Connection, session_ids: Sequence[str] | None, write: Callable[[bytes], object]) -> int:
    write(lines.encode(lines.Header(lines.VERSION)))
    count = 0
    for session_id in _all(db) if session_ids is None else dict.fromkeys(session_ids):
        db.execute("BEGIN")
        query = "SELECT created_at, title, cwd, last_seq FROM sessions WHERE id = ?"
        if rows := db.execute(query, (session_id,)).fetchall():
            [(created_at, title, cwd, last_seq)] = rows
            for line in _session(db, lines.SessionStart(session_id, created_at, title, cwd), last_seq):
                write(lines.encode(line))
            count += 1
        elif session_ids is not None:
            raise _deleted(session_id)
        db.rollback()
    write(lines.encode(lines.Footer(count)))
    return count


def _all(db: Connection) -> Iterator[str]:
    """Oldest first, without those made since this began."""
    [(last,)] = db.execute("SELECT max(n) FROM sessions")
    query, after = "SELECT n, id FROM sessions WHERE n > ? AND n <= ? ORDER BY n LIMIT ?", 0
    while page := db.execute(query, (after, last, _PAGE)).fetchall():
        yield from (session_id for _, session_id in page)
        after = page[-1][0]


def _session(db: Connection, start: lines.SessionStart, last_seq: int) -> Iterator[lines.Line]:
    session_id, seq = start.session_id, 0
    if not (has_mail := queries.has_mail(db, session_id)):
        db.rollback()  # events never change, and a snapshot held for a slow reader makes the log grow
    yield start
    while seq < last_seq:
        page = queries.records(db, session_id, seq, min(_PAGE, last_seq - seq))
        if not page:
            raise StorageError(f"session {session_id} lacks event {seq + 1}; run `agentd doctor`")
        yield from (_line(db, record) for record in page)
        seq = page[-1].seq
    if has_mail:
        query = (
            "SELECT n, type, version, CAST(data AS BLOB) FROM inbox WHERE session = ? AND n > ? ORDER BY n"
        )
        after = 0
        while mail := db.page(query, (session_id, after)):
            for _, *stored in mail:
                seq += 1
                yield _line(db, Record(seq, time.time(), *stored), waiting=True)
            after = mail[-1][0]
    query = "SELECT 1 FROM sessions WHERE id = ? AND created_at = ?"
    if not db.execute(query, (session_id, start.created_at)).fetchall():
        raise _deleted(session_id)
    yield lines.SessionEnd(seq)


def _line(db: Connection, record: Record, *, waiting: bool = False) -> lines.EventLine:
    fingerprint = None
    if record.type == TurnAccepted.type:
        rows = db.execute("SELECT fingerprint FROM turns WHERE id = ?", (record.event.turn_id,)).fetchall()
        fingerprint = rows[0][0] if rows else None
    data = msgspec.Raw(record.data)
    return lines.EventLine(record.seq, record.at, record.type, record.version, data, fingerprint, waiting)


def _deleted(session_id: str) -> NotFound:
    return NotFound(f"session {session_id} was deleted during the export; try again")
