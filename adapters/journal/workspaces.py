"""Holds on workspaces, for turns that must not write the same files at once."""

from pathlib import PurePosixPath
from sqlite3 import Connection

from adapters.journal import queries
from adapters.journal.presence import Presence


def reserve(db: Connection, presence: Presence, turn_id: str) -> bool:
    if not db.execute(
        "SELECT 1 FROM turns WHERE id = ? AND open AND workspace IS NULL", (turn_id,)
    ).fetchall():
        return True
    wanted = PurePosixPath(queries.settings_of(db, turn_id).cwd)
    rivals = [
        holder
        for holder, held in db.execute("SELECT id, workspace FROM turns WHERE workspace IS NOT NULL")
        if wanted.is_relative_to(held) or PurePosixPath(held).is_relative_to(wanted)
    ]
    if not all((info := queries.turn(db, presence, rival)) and info.killed for rival in rivals):
        return False
    db.executemany("UPDATE turns SET workspace = NULL WHERE id = ?", [(rival,) for rival in rivals])
    db.execute("UPDATE turns SET workspace = ? WHERE id = ?", (str(wanted), turn_id))
    return True
