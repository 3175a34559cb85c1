"""Schedules on the journal's shelf. Every write is a compare-and-swap, so any process may make one."""

import secrets
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import msgspec
import structlog

from agentd.schedules.records import Schedule
from ports.errors import Conflict
from ports.journal import Shelf, Swap
from ports.schedules import REFUSALS, RefusedFiring

log = structlog.get_logger()

SCHEDULES, _EDITS = "schedule", "schedule-edit"
_DAY = 86_400


class Stored(NamedTuple):
    schedule: Schedule
    data: bytes | None  # as it was read. None for one of the config's that is not stored yet


class Store:
    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf

    async def all(self) -> list[Stored]:
        found = []
        for key, data in (await self._shelf.items(SCHEDULES)).items():
            try:
                found.append(Stored(msgspec.json.decode(data, type=Schedule), data))
            except msgspec.DecodeError as error:
                log.error("a schedule cannot be read, and counts as absent", schedule=key, error=str(error))
        return found

    async def put(self, old: Stored, new: Schedule) -> Stored | None:
        """None if somebody else has changed it since it was read."""
        was, data = old.data or await self._unreadable(new.key), msgspec.json.encode(new)
        return Stored(new, data) if await self._shelf.swap(SCHEDULES, new.key, was, data) else None

    async def drop(self, old: Stored) -> bool:
        key = old.schedule.key
        refusal = Swap(REFUSALS, key, await self._shelf.get(REFUSALS, key), None)
        return await self._shelf.swap_all([Swap(SCHEDULES, key, old.data, None), refusal])

    async def note_refusal(self, key: str, new: RefusedFiring) -> None:
        """For notifications. Of the refusals between two turns, only each day's first is news."""
        stored = await self._shelf.get(REFUSALS, key)
        with suppress(msgspec.DecodeError):
            old = msgspec.json.decode(stored or b"", type=RefusedFiring)
            if (old.follows, old.at // _DAY) == (new.follows, new.at // _DAY):
                return
        await self._shelf.swap(REFUSALS, key, stored, msgspec.json.encode(new))  # or a rival has noted it

    async def add(self, new: Schedule) -> None:
        if not await self.put(Stored(new, None), new):
            raise Conflict(f"there is already a schedule {new.name!r}; remove it first, or use another name")
        await self.announce()

    async def make_room(self, among: Sequence[Stored], most: int) -> bool:
        """For one more, at the cost of the oldest that will never fire again."""
        done = sorted(
            (one for one in among if one.schedule.is_done), key=lambda one: one.schedule.reckoned_at
        )
        excess = max(0, len(among) + 1 - most)
        return excess <= len(done) and all([await self.drop(one) for one in done[:excess]])

    async def edition(self) -> bytes | None:
        """Differs after `announce`, so that a timer need not read every schedule to learn of an edit."""
        return await self._shelf.get(_EDITS, "")

    async def announce(self) -> None:
        # If the swap is lost, the winner's mark has the same effect.
        await self._shelf.swap(_EDITS, "", await self.edition(), secrets.token_bytes(8))

    async def _unreadable(self, key: str) -> bytes | None:
        """A record that `all` leaves out. It must give way, or its name could never be stored again."""
        if (data := await self._shelf.get(SCHEDULES, key)) is not None:
            try:
                msgspec.json.decode(data, type=Schedule)
            except msgspec.DecodeError:
                return data
        return None
