"""Storing a session from elsewhere. Everything here blocks.

Its events gather in limbo, in short transactions, and a last one makes it a session. All of its turns are
stored as ended, with no approval and no mail, so there is nothing in it that any process would run.
"""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol, TypeVar

from msgspec import Struct
from msgspec.structs import astuple

from adapters.journal import deletion, ledger, queries
from adapters.journal.engine import Connection, Urgency, always
from adapters.journal.export_format import SessionStart
from adapters.journal.mail import as_text
from ports import events
from ports.errors import Conflict, StorageError
from ports.records import Record
from ports.usage import Usage

T = TypeVar("T")

_BATCH_BYTES = 1 << 20
_PAUSE = 0.005  # between batches; SQLite's lock has no queue, so other processes need a gap


class Destination(Protocol):
    """A journal that this process has joined, so that others see it alive."""

    @property
    def reader(self) -> Connection: ...

    def write(self, change: Callable[[Connection], T], urgent: Urgency | None = None) -> T: ...

    def require_room(self, db: Connection) -> None: ...

    def scrub(self) -> None:
        """Get deleted rows off the disk."""


class _Turn(Struct):
    fingerprint: str
    after_seq: int
    settings: str
    steers: str | None
    trace: str
    parent: str | None
    root: str | None
    joined: str | None = None
    status: str = "queued"
    result: str | None = None


class Intake:
    def __init__(self, journal: Callable[[], Destination], start: SessionStart) -> None:
        """`journal` is first called when there is something to store."""
        self._journal, self._start = journal, start
        self._turns: dict[str, _Turn] = {}
        self._usage: dict[str, Usage] = {}
        self._batch: list[Record] = []
        self._size = self._last_seq = 0
        self._in_limbo = False
        self._parent: str | None = None  # a subagent's parent's session

    def add(self, record: Record, fingerprint: str = "") -> None:
        match event := record.event:
            case events.TurnAccepted():
                settings, parent = event.settings, event.settings.parent
                kin = (parent.turn_id, parent.root_turn) if parent else (None, None)
                if parent and not parent.peer:
                    self._parent = parent.session_id
                trace_id = settings.trace_id(event.turn_id)
                turn = _Turn(fingerprint, record.seq - 1, as_text(settings), event.steers, trace_id, *kin)
                self._turns[event.turn_id] = turn
            case events.PromptDelivered() if event.accepted_as != event.turn_id:
                self._turns[event.accepted_as].joined = event.turn_id
            case events.TurnEnded():
                turn = self._turns[event.turn_id]
                turn.status, turn.result = event.result.status, as_text(event.result)
        if usage := events.usage_in(event):
            earlier = self._usage.get(event.turn_id)
            self._usage[event.turn_id] = earlier + usage if earlier else usage
        self._batch.append(record)
        self._size, self._last_seq = self._size + len(record.data), record.seq
        if self._size >= _BATCH_BYTES:
            self._journal().write(self._store_batch)
            self._batch, self._size, self._in_limbo = [], 0, True
            time.sleep(_PAUSE)

    def finish(self) -> None:
        self._journal().write(self._store_session)
        self._in_limbo = False

    def close(self) -> None:
        """Erase what was stored of a session that was not finished."""
        if self._in_limbo:
            journal, query = self._journal(), "UPDATE limbo SET importer = NULL WHERE session = ?"
            with suppress(StorageError):  # the next process to open the journal does it
                journal.write(lambda db: db.execute(query, (self._start.session_id,)), always)
                while journal.write(deletion.erase_some, always):
                    pass
                journal.scrub()

    def _store_batch(self, db: Connection) -> None:
        session_id = self._start.session_id
        self._journal().require_room(db)
        db.lock("session", session_id)
        if not self._in_limbo:
            if db.execute("SELECT 1 FROM sessions WHERE id = ?", (session_id,)).fetchall():
                raise Conflict(f"session {session_id!r} was made here during the import; try again")
            deletion.vacate(db, session_id)
            db.execute("INSERT INTO limbo VALUES (?, ?)", (session_id, db.presence.id))
        db.executemany(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?, CAST(? AS TEXT))",
            [(session_id, r.seq, r.at, r.type, r.version, r.data) for r in self._batch],
        )

    def _store_session(self, db: Connection) -> None:
        self._store_batch(db)
        start, runner = self._start, db.presence.id
        db.execute("DELETE FROM limbo WHERE session = ?", (start.session_id,))
        db.execute(  # written now, or a retention period might delete it at once
            "INSERT INTO sessions (id, created_at, title, cwd, updated_at, last_seq, incarnation, parent)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, (SELECT id FROM sessions WHERE id = ?))",
            (*astuple(start), time.time(), self._last_seq, secrets.randbits(63), self._parent),
        )
        for turn_id, turn in self._turns.items():
            for (other,) in db.execute("SELECT session FROM turns WHERE id = ?", (turn_id,)).fetchall():
                raise Conflict(
                    f"turn {turn_id!r} of session {start.session_id!r} exists here in session {other!r};"
                    " delete that one, or import into another journal"
                )
            db.execute(
                "INSERT INTO turns (id, session, runner, by_daemon, open, fingerprint, after_seq, settings,"
                " steers, trace, parent, root, joined, status, result)"
                " VALUES (?, ?, ?, FALSE, FALSE, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (turn_id, start.session_id, runner, *astuple(turn)),
            )
        for turn_id, usage in self._usage.items():
            ledger.charge(db, turn_id, usage)


class Existing:
    """A session that is here already, to tell a repeated import from a clash of ids."""

    def __init__(self, db: Connection, session_id: str) -> None:
        self._db, self._session_id = db, session_id

    @classmethod
    def find(cls, db: Connection, session_id: str) -> "Existing | None":
        found = db.execute("SELECT 1 FROM sessions WHERE id = ?", (session_id,)).fetchall()
        return cls(db, session_id) if found else None

    def event(self, seq: int) -> events.Event | None:
        page = queries.records(self._db, self._session_id, seq - 1, 1)
        return page[0].event if page else None

    def has_turn(self, turn_id: str) -> bool:
        query = "SELECT 1 FROM turns WHERE id = ? AND session = ?"
        return bool(self._db.execute(query, (turn_id, self._session_id)).fetchall())
