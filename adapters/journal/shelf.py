"""The shelf port."""

from collections.abc import Mapping
from sqlite3 import Connection

from adapters.journal.database import Database


class SqliteShelf:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def items(self, kind: str) -> Mapping[str, bytes]:
        query = "SELECT key, data FROM shelf WHERE kind = ? ORDER BY key"
        return await self._database.read(lambda db: dict(db.execute(query, (kind,))))

    async def swap(self, kind: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        def change(db: Connection) -> bool:
            rows = db.execute("SELECT data FROM shelf WHERE kind = ? AND key = ?", (kind, key)).fetchall()
            if (rows[0][0] if rows else None) != old:
                return False
            if new is None:
                db.execute("DELETE FROM shelf WHERE kind = ? AND key = ?", (kind, key))
            else:
                db.execute("INSERT OR REPLACE INTO shelf VALUES (?, ?, ?)", (kind, key, new))
            return True

        return await self._database.write(change)
