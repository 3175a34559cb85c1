"""Holds on workspaces, for turns that must not write the same files at once."""

from pathlib import PurePosixPath

from adapters.journal import queries
from adapters.journal.engine import Connection


def reserve(db: Connection, turn_id: str) -> bool:
    db.lock("workspaces")
    if not db.execute(
        "SELECT 1 FROM turns WHERE id = ? AND open AND workspace IS NULL", (turn_id,)
    ).fetchall():
        return True
    settings = queries.settings_of(db, turn_id)
    wanted = PurePosixPath(settings.cwd)
    rivals = [
        holder
        for holder, held in db.execute("SELECT id, workspace FROM turns WHERE workspace IS NOT NULL")
        if (wanted.is_relative_to(held) or PurePosixPath(held).is_relative_to(wanted))
        and settings.shares_disk_with(queries.settings_of(db, holder))
    ]
    if not all((info := queries.turn(db, rival)) and info.killed for rival in rivals):
        return False
    db.executemany("UPDATE turns SET workspace = NULL WHERE id = ?", [(rival,) for rival in rivals])
    db.execute("UPDATE turns SET workspace = ? WHERE id = ? AND open", (str(wanted), turn_id))
    return True
