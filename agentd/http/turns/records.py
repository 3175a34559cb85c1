"""What executions keep on the journal's shelf, where every front door finds it."""

import hashlib
from collections.abc import Mapping

import msgspec
import structlog
from anyio import to_thread

from ports.errors import Overloaded, StorageError
from ports.journal import Shelf, Swap
from ports.messages import Message
from ports.values import Value

log = structlog.get_logger()

MOST_RESTORED = 128
_RESTORED_KEPT = 86400  # seconds, at least

# By the digest of an execution's id.
_ENTRY, _RESTORED, _RESTORED_AT = "execution", "execution.restored", "execution.restored_at"
# By the name of its turn. A slot holds the deadline, and stays for a while after the turn has ended.
_SLOT, _INHERITED = "execution.slot", "execution.inherited"


class Entry(Value, frozen=True):
    """Ties an execution's id to a turn, and is stored with it. It counts until the turn is deleted."""

    execution_id: str
    fingerprint: str
    name: str  # of the session and of its turn. Random, so that no caller's id can lead to another session
    created_at: float
    deadline: float
    own_directory: str | None = None
    host: str | None = None  # the only one of a cluster that has the directory
    refused: str | None = None  # why no turn was started


class Records:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    async def entry(self, execution_id: str) -> Entry | None:
        stored = await self._shelf.get(_ENTRY, _digest(execution_id))
        return _entry(stored) if stored else None

    async def entries(self) -> list[Entry]:
        """Oldest first."""
        return await to_thread.run_sync(_oldest_first, await self._shelf.items(_ENTRY))

    async def count(self) -> int:
        return await self._shelf.count(_ENTRY)

    async def deadlines(self) -> dict[str, float]:
        """Of the unfinished ones, by name."""
        slots = await self._shelf.of_turns(_SLOT, unfinished=True)
        return {name: float(deadline) for name, deadline in slots.items()}

    async def adding(
        self, entry: Entry, restored: bytes | None, most_active: int, most_kept: int
    ) -> list[Swap]:
        """They are refused if another start has taken the id, the last slot or the last place."""
        key = _digest(entry.execution_id)
        swaps = [Swap(_ENTRY, key, None, msgspec.json.encode(entry), most_kept)]
        if not entry.refused:
            await self._free_slots(most_active)
            swaps.append(Swap(_SLOT, entry.name, None, repr(entry.deadline).encode(), most_active))
        if restored:
            swaps += [
                Swap(_RESTORED, key, restored, None),
                Swap(_RESTORED_AT, key, await self._shelf.get(_RESTORED_AT, key), None),
                Swap(_INHERITED, entry.name, None, restored),
            ]
        return swaps

    async def removing(self, entry: Entry) -> list[Swap]:
        """None if it has gone already."""
        stored = await self._shelf.get(_ENTRY, key := _digest(entry.execution_id))
        if stored is None or _entry(stored).name != entry.name:
            return []
        inherited = await self._shelf.get(_INHERITED, entry.name)
        return [Swap(_ENTRY, key, stored, None), Swap(_INHERITED, entry.name, inherited, None)]

    async def restore(self, execution_id: str, history: bytes, now: float) -> None:
        """Raises Overloaded, since a start would go on from nothing if a recent one were dropped."""
        key, shelf = _digest(execution_id), self._shelf
        while True:
            times = await shelf.items(_RESTORED_AT)
            if key not in times and len(times) >= MOST_RESTORED:
                oldest = min(times, key=lambda one: float(times[one]))
                if float(times[oldest]) > now - _RESTORED_KEPT:
                    raise Overloaded(f"{MOST_RESTORED} restored checkpoints wait for their starts; start one")
                await self._replace_restored(oldest, times[oldest], None, None)
            elif await self._replace_restored(key, times.get(key), repr(now).encode(), history):
                return

    async def restored(self, execution_id: str) -> bytes | None:
        return await self._shelf.get(_RESTORED, _digest(execution_id))

    async def inherited(self, entry: Entry) -> tuple[Message, ...]:
        return await decoded_history(await self._shelf.get(_INHERITED, entry.name))

    async def _replace_restored(
        self, key: str, then: bytes | None, now: bytes | None, history: bytes | None
    ) -> bool:
        old = await self._shelf.get(_RESTORED, key)
        return await self._shelf.swap_all(
            [Swap(_RESTORED_AT, key, then, now, MOST_RESTORED), Swap(_RESTORED, key, old, history)]
        )

    async def _free_slots(self, most: int) -> None:
        if await self._shelf.count(_SLOT) >= most:
            ended = await self._shelf.of_turns(_SLOT, unfinished=False)
            await self._shelf.swap_all([Swap(_SLOT, name, old, None) for name, old in ended.items()])


async def decoded_history(stored: bytes | None) -> tuple[Message, ...]:
    if stored is None:
        return ()
    try:
        return await to_thread.run_sync(lambda: msgspec.json.decode(stored, type=tuple[Message, ...]))
    except msgspec.DecodeError as error:
        raise StorageError(f"a restored checkpoint is damaged: {error}; restore it again") from None


def _digest(execution_id: str) -> str:
    """An id may hold a NUL, which PostgreSQL's text cannot."""
    return hashlib.sha256(execution_id.encode()).hexdigest()


def _entry(stored: bytes) -> Entry:
    try:
        return msgspec.json.decode(stored, type=Entry)
    except msgspec.DecodeError as error:
        raise StorageError(f"the record of an execution is damaged: {error}") from None


def _oldest_first(stored: Mapping[str, bytes]) -> list[Entry]:
    found = []
    for key, data in stored.items():
        try:
            found.append(_entry(data))
        except StorageError as error:
            log.error("an execution is ignored", key=key, error=str(error))
    return sorted(found, key=lambda entry: entry.created_at)
