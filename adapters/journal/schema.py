"""The journal's file format.

`events` is the truth, and `inbox` holds what is about to join it. `turns`, `approvals` and most of
`sessions` are indexes over the two, kept in the same transactions.
"""

import sqlite3
from pathlib import Path

from ports.errors import StorageError

APPLICATION_ID = int.from_bytes(b"agtd", "big")
FORMAT_VERSION = 1

_TABLES = """
CREATE TABLE sessions (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    created_at REAL NOT NULL,
    updated_at REAL NOT NULL,
    title TEXT NOT NULL,
    cwd TEXT NOT NULL,
    mode TEXT,
    last_seq INTEGER NOT NULL DEFAULT 0,
    owner INTEGER,
    epoch INTEGER NOT NULL DEFAULT 0,
    revision INTEGER NOT NULL DEFAULT 0  -- raised by every write, for watchers in other processes
);
CREATE TABLE events (
    session TEXT NOT NULL,
    seq INTEGER NOT NULL,
    at REAL NOT NULL,
    type TEXT NOT NULL,
    version INTEGER NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (session, seq)
);
CREATE TABLE inbox (
    n INTEGER PRIMARY KEY AUTOINCREMENT,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    type TEXT NOT NULL,
    version INTEGER NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX inbox_by_session ON inbox (session);
CREATE TABLE turns (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    after_seq INTEGER NOT NULL,
    runner INTEGER NOT NULL,
    by_daemon INTEGER NOT NULL,
    open INTEGER NOT NULL DEFAULT 1,
    status TEXT NOT NULL DEFAULT 'queued',
    cancel_requested INTEGER NOT NULL DEFAULT 0,
    was_parked INTEGER NOT NULL DEFAULT 0,  -- and has not resumed since
    steers TEXT,  -- the turn that it is to join
    joined TEXT,  -- the same, once it has
    grants TEXT,  -- the name of a file, never the values
    settings TEXT NOT NULL,
    result TEXT
);
CREATE INDEX turns_by_session ON turns (session);
CREATE INDEX open_turns ON turns (session) WHERE open;
CREATE TABLE approvals (
    n INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    session TEXT NOT NULL,
    turn TEXT NOT NULL,
    open INTEGER NOT NULL DEFAULT 1,
    expires_at REAL,
    attended INTEGER NOT NULL,
    decision TEXT,
    data TEXT NOT NULL
);
CREATE INDEX open_approvals ON approvals (turn) WHERE open;
CREATE INDEX expiring_approvals ON approvals (expires_at) WHERE open;
CREATE INDEX attended_approvals ON approvals (attended) WHERE open;
"""


def prepare(db: sqlite3.Connection, path: Path) -> None:
    """Create the tables in an empty file. Refuse, untouched, a file that is not ours to write."""
    [(application,)] = db.execute("PRAGMA application_id")
    [(version,)] = db.execute("PRAGMA user_version")
    [(objects,)] = db.execute("SELECT count(*) FROM sqlite_master")
    if objects and application != APPLICATION_ID:
        raise StorageError(f"{path} is not an agentd journal; move it away, or set AGENTD_HOME elsewhere")
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format version {version}, newer than this agentd's {FORMAT_VERSION}; upgrade agentd"
        )
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    if not objects:
        db.executescript(
            f"BEGIN; {_TABLES} PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        )
