"""Getting deleted text off the disk, and its room back."""

from contextlib import suppress

import anyio

from adapters.journal import deletion
from adapters.journal.engine import Database, always
from ports.bell import Bell
from ports.errors import StorageError

_RETRY_INTERVAL = 2  # seconds


class Eraser:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._unfinished = Bell()

    async def erase(self) -> None:
        """What a long reader, a full disk or a cancel keeps this from doing is done later."""
        finished = False
        try:
            finished = await self._attempt()
        finally:
            if not finished:
                self._unfinished.ring()

    async def keep_up(self) -> None:
        with suppress(StorageError):
            if await self._database.read(deletion.abandoned):
                await self.erase()  # what a crash left
        while True:
            await self._unfinished.wait()
            await anyio.sleep(_RETRY_INTERVAL)
            await self.erase()

    async def _attempt(self) -> bool:
        erased = False
        try:
            while await self._database.write(deletion.erase_some, always):
                erased = True
                await anyio.lowlevel.checkpoint()
            return await self._database.scrub(erased=erased)
        except StorageError:
            return False
