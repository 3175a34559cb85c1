"""The journal's file format.

`events` is the truth, and `inbox` holds what is about to join it. `shelf` stands apart. The other
tables are indexes over the two, kept in the same transactions. A change here needs a step in
`migrations`, and a stored journal among the tests.
"""

import sqlite3
from pathlib import Path

from adapters.journal.sqlite import migrations
from ports.errors import StorageError

APPLICATION_ID = int.from_bytes(b"agtd", "big")
FORMAT_VERSION = max(migrations.STEPS)

_WAL_KEPT = 8 << 20  # bytes; a log that once grew larger shrinks to this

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
    revision INTEGER NOT NULL DEFAULT 0,  -- raised by every write, for watchers in other processes
    incarnation INTEGER NOT NULL DEFAULT 0,  -- random, since an id can be used again after a deletion
    parent TEXT  -- for a subagent's: the session that started it
);
CREATE INDEX sessions_by_parent ON sessions (parent);
CREATE INDEX sessions_by_age ON sessions (updated_at);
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
    result TEXT,
    workspace TEXT,  -- the directory that it holds
    parent TEXT,
    root TEXT,  -- for a child: the turn that a client started
    background INTEGER NOT NULL DEFAULT 0,
    trace TEXT
);
CREATE INDEX turns_by_parent ON turns (parent) WHERE parent IS NOT NULL;
CREATE INDEX turns_by_root ON turns (root) WHERE root IS NOT NULL;
CREATE INDEX turns_by_trace ON turns (trace);
CREATE INDEX held_workspaces ON turns (workspace) WHERE workspace IS NOT NULL;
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
CREATE INDEX approvals_by_session ON approvals (session);
CREATE TABLE limbo (  -- ids that have events and no session
    session TEXT PRIMARY KEY,
    importer INTEGER  -- the process that is still adding them; without it, they are to be erased
) WITHOUT ROWID;
CREATE TABLE spending (
    day TEXT NOT NULL,
    agent TEXT NOT NULL,  -- empty for turns without one
    model TEXT NOT NULL,
    calls INTEGER NOT NULL,
    unpriced INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    usd REAL NOT NULL,
    PRIMARY KEY (day, agent, model)
) WITHOUT ROWID;
CREATE TABLE turn_usage (  -- apart from `turns`, whose rows are too large to write at each step
    turn TEXT PRIMARY KEY,
    unpriced INTEGER NOT NULL,
    input INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    usd REAL NOT NULL
) WITHOUT ROWID;
CREATE TABLE outcomes (n INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, seq INTEGER NOT NULL);
CREATE INDEX outcomes_by_session ON outcomes (session);
CREATE TABLE shelf (kind TEXT NOT NULL, key TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (kind, key));
"""


def version_of(db: sqlite3.Connection, path: Path) -> int:
    """0 for an empty file. Refuses somebody else's."""
    query = (
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
        " FROM pragma_application_id, pragma_user_version"
    )
    foreign = StorageError(f"{path} is not an agentd journal; move it away, or set AGENTD_HOME elsewhere")
    try:
        [(application, version, objects)] = db.execute(query)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_NOTADB:
            raise foreign from error
        raise
    if objects and (application != APPLICATION_ID or version < 1):
        raise foreign
    return int(version) if objects else 0


def refuse_newer(version: int, path: Path) -> None:
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format version {version}, newer than this agentd's {FORMAT_VERSION}; upgrade agentd"
        )


def require_current(db: sqlite3.Connection, path: Path) -> None:
    """For a process that has the journal open already."""
    [(version,)] = db.execute("PRAGMA user_version")
    if version != FORMAT_VERSION:
        raise StorageError(
            f"{path} has changed to format version {version}, and this agentd's is {FORMAT_VERSION};"
            " upgrade agentd, and restart it"
        )


def prepare(db: sqlite3.Connection, path: Path, *, alone: bool) -> None:
    """Create or migrate the tables. Refuse, untouched, a file that is not ours to write."""
    version = version_of(db, path)
    refuse_newer(version, path)
    if 0 < version < FORMAT_VERSION and not alone:
        raise StorageError(
            f"{path} must be upgraded from format version {version} to {FORMAT_VERSION}, but an older agentd"
            " has it open; stop that one, or restart the daemon, and try again"
        )
    if not version:
        db.execute("PRAGMA auto_vacuum = INCREMENTAL")  # so that deleting gives room back
    [(mode,)] = db.execute("PRAGMA journal_mode = WAL")
    if mode != "wal":  # SQLite refuses by answering with the old mode
        raise StorageError(
            f"SQLite cannot keep a write-ahead log for {path}; put AGENTD_HOME on a local disk"
        )
    db.execute("PRAGMA synchronous = FULL")
    db.execute("PRAGMA secure_delete = ON")
    db.execute(f"PRAGMA journal_size_limit = {_WAL_KEPT}")
    if not version:
        db.executescript(
            f"BEGIN; {_TABLES} PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {FORMAT_VERSION}; COMMIT;"
        )
    elif version < FORMAT_VERSION:
        migrations.migrate(db, path, version)
