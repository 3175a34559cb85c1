"""Bringing an older journal to today's format."""

import os
import sqlite3
from contextlib import suppress
from pathlib import Path

from adapters.journal.copies import copy_database
from adapters.journal.room import FLOOR, free_bytes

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
