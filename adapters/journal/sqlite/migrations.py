"""Bringing an older journal to today's format."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from adapters.journal.sqlite.copies import copy_database
from adapters.journal.sqlite.room import FLOOR, free_bytes

# Each leads to its version from the one before. A step that has been released never changes.
STEPS = {
    2: """
ALTER TABLE sessions ADD COLUMN incarnation INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN workspace TEXT;
CREATE INDEX sessions_by_age ON sessions (updated_at);
CREATE INDEX held_workspaces ON turns (workspace) WHERE workspace IS NOT NULL;
CREATE INDEX approvals_by_session ON approvals (session);
CREATE TABLE limbo (session TEXT PRIMARY KEY, importer INTEGER) WITHOUT ROWID;
CREATE TABLE spending (
    day TEXT NOT NULL, agent TEXT NOT NULL, usd REAL NOT NULL, PRIMARY KEY (day, agent)
) WITHOUT ROWID;
INSERT INTO spending
SELECT date(CAST(e.at AS INTEGER), 'unixepoch'), coalesce(json_extract(t.settings, '$.agent'), ''),
    round(sum(json_extract(e.data, '$.usage.cost_usd')), 12)
FROM events e JOIN turns t ON t.id = json_extract(e.data, '$.turn_id')
WHERE e.type IN ('model.replied', 'model.failed', 'tool.decided')
    AND json_extract(e.data, '$.usage.cost_usd') > 0
GROUP BY 1, 2;
""",
    3: """
ALTER TABLE sessions ADD COLUMN parent TEXT;
ALTER TABLE turns ADD COLUMN parent TEXT;
ALTER TABLE turns ADD COLUMN root TEXT;
ALTER TABLE turns ADD COLUMN background INTEGER NOT NULL DEFAULT 0;
ALTER TABLE turns ADD COLUMN trace TEXT;
UPDATE turns SET trace = json_extract(settings, '$.trace.trace_id');
CREATE INDEX sessions_by_parent ON sessions (parent);
CREATE INDEX turns_by_parent ON turns (parent) WHERE parent IS NOT NULL;
CREATE INDEX turns_by_root ON turns (root) WHERE root IS NOT NULL;
CREATE INDEX turns_by_trace ON turns (trace);
CREATE TABLE outcomes (n INTEGER PRIMARY KEY AUTOINCREMENT, session TEXT NOT NULL, seq INTEGER NOT NULL);
CREATE INDEX outcomes_by_session ON outcomes (session);
CREATE TABLE shelf (kind TEXT NOT NULL, key TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (kind, key));
CREATE TABLE turn_usage (
    turn TEXT PRIMARY KEY, unpriced INTEGER NOT NULL, input INTEGER NOT NULL, cached INTEGER NOT NULL,
    output INTEGER NOT NULL, reasoning INTEGER NOT NULL, usd REAL NOT NULL
) WITHOUT ROWID;
INSERT INTO turn_usage
SELECT turn, sum(json_extract(usage, '$.cost_usd') IS NULL), total(json_extract(usage, '$.input_tokens')),
    total(json_extract(usage, '$.cached_tokens')), total(json_extract(usage, '$.output_tokens')),
    total(json_extract(usage, '$.reasoning_tokens')), round(total(json_extract(usage, '$.cost_usd')), 12)
FROM (
    SELECT json_extract(data, '$.turn_id') AS turn,
        coalesce(json_extract(data, '$.usage'), json_extract(data, '$.activity.usage')) AS usage FROM events
) WHERE usage IS NOT NULL AND turn IN (SELECT id FROM turns) GROUP BY turn;
ALTER TABLE spending RENAME TO old_spending;
CREATE TABLE spending (
    day TEXT NOT NULL, agent TEXT NOT NULL, model TEXT NOT NULL, calls INTEGER NOT NULL,
    unpriced INTEGER NOT NULL, input INTEGER NOT NULL, cached INTEGER NOT NULL, output INTEGER NOT NULL,
    reasoning INTEGER NOT NULL, usd REAL NOT NULL, PRIMARY KEY (day, agent, model)
) WITHOUT ROWID;
INSERT INTO spending SELECT day, agent, '', 0, 0, 0, 0, 0, 0, usd FROM old_spending;
DROP TABLE old_spending;
""",
}


def migrate(db: sqlite3.Connection, path: Path, version: int) -> None:
    """A step commits together with its version number, so after a crash it is done or not begun."""
    _keep_copy(db, path, version)
    for target in range(version + 1, max(STEPS) + 1):
        db.executescript(f"BEGIN IMMEDIATE; {STEPS[target]} PRAGMA user_version = {target}; COMMIT;")


def _keep_copy(db: sqlite3.Connection, path: Path, version: int) -> None:
    kept, partial = path.with_name(f"{path.name}.v{version}"), path.with_name(f"{path.name}.partial")
    partial.unlink(missing_ok=True)
    [(size,)] = db.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size")
    if free_bytes(path.parent) < 2 * size + FLOOR:  # the steps need room too
        return
    try:
        with suppress(OSError, sqlite3.OperationalError):  # the steps are safe without it
            os.close(os.open(partial, os.O_CREAT | os.O_EXCL, 0o600))
            copy_database(db, partial)
            partial.replace(kept)
    finally:
        partial.unlink(missing_ok=True)
