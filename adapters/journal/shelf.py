"""The shelf port."""

from collections.abc import Mapping, Sequence

from adapters.journal.engine import Connection, Database
from ports.errors import Conflict
from ports.journal import Swap

_STORE = "INSERT INTO shelf VALUES (?1, ?2, ?3) ON CONFLICT (kind, key) DO UPDATE SET data = ?3"


class SqlShelf:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def items(self, kind: str) -> Mapping[str, bytes]:
        query = "SELECT key, data FROM shelf WHERE kind = ? ORDER BY key"
        return await self._database.read(lambda db: dict(db.execute(query, (kind,))))

    async def swap(self, kind: str, key: str, old: bytes | None, new: bytes | None) -> bool:
        return await self.swap_all([Swap(kind, key, old, new)])

    async def swap_all(self, swaps: Sequence[Swap]) -> bool:
        return await self._database.write(lambda db: _swap_all(db, swaps))

    async def get(self, kind: str, key: str) -> bytes | None:
        return await self._database.read(lambda db: _get(db, kind, key))

    async def count(self, kind: str) -> int:
        return await self._database.read(lambda db: _count(db, kind))

    async def of_turns(self, kind: str, *, unfinished: bool) -> Mapping[str, bytes]:
        query = (
            f"SELECT key, data FROM shelf WHERE kind = ? AND {'' if unfinished else 'NOT '}"
            "EXISTS (SELECT 1 FROM turns WHERE id = shelf.key AND open)"
        )
        return await self._database.read(lambda db: dict(db.execute(query, (kind,))))


def require(db: Connection, swaps: Sequence[Swap]) -> None:
    """As a part of a larger change, which the Conflict undoes."""
    if not _swap_all(db, swaps):
        raise Conflict("another process was first")


def _swap_all(db: Connection, swaps: Sequence[Swap]) -> bool:
    counted = [swap for swap in swaps if swap.most is not None and swap.old is None]
    # In one order, so that no two changes wait for each other.
    for name in sorted({swap.kind for swap in counted} | {f"{swap.kind} {swap.key}" for swap in swaps}):
        db.lock("shelf", name)
    if any(_get(db, swap.kind, swap.key) != swap.old for swap in swaps):
        return False
    if any(_count(db, swap.kind) >= (swap.most or 0) for swap in counted):
        return False
    for swap in swaps:
        if swap.new is None:
            db.execute("DELETE FROM shelf WHERE kind = ? AND key = ?", (swap.kind, swap.key))
        else:
            db.execute(_STORE, (swap.kind, swap.key, swap.new))
    return True


def _get(db: Connection, kind: str, key: str) -> bytes | None:
    rows = db.execute("SELECT data FROM shelf WHERE kind = ? AND key = ?", (kind, key)).fetchall()
    return rows[0][0] if rows else None


def _count(db: Connection, kind: str) -> int:
    [(count,)] = db.execute("SELECT count(*) FROM shelf WHERE kind = ?", (kind,))
    return int(count)
