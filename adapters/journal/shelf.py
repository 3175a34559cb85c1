"""The shelf port."""

from collections.abc import Mapping

from adapters.journal.engine import Connection, Database


class SqlShelf:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def items(self, kind: str) -> Mapping[str, bytes]:
        query = "SELECT key, data FROM shelf WHERE kind = ? ORDER BY key"
        return await self._database.read(lambda db: dict(db.execute(query, (kind,))))

    async def swap(self, kind: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        def change(db: Connection) -> bool:
            db.lock("shelf", f"{kind} {key}")
            rows = db.execute("SELECT data FROM shelf WHERE kind = ? AND key = ?", (kind, key)).fetchall()
            if (rows[0][0] if rows else None) != old:
                return False
            if new is None:
                db.execute("DELETE FROM shelf WHERE kind = ? AND key = ?", (kind, key))
            else:
                query = (
                    "INSERT INTO shelf VALUES (?1, ?2, ?3) ON CONFLICT (kind, key) DO UPDATE SET data = ?3"
                )
                db.execute(query, (kind, key, new))
            return True

        return await self._database.write(change)
