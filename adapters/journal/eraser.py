"""Getting deleted text off the disk, and its room back."""

from contextlib import suppress

import anyio

from adapters.journal import deletion
from adapters.journal.database import Database
from adapters.journal.presence import Presence
from adapters.journal.writer import always
from ports.bell import Bell
from ports.errors import StorageError

_RETRY_INTERVAL = 2  # seconds


class Eraser:
    def __init__(self, database: Database, presence: Presence) -> None:
        self._database, self._presence = database, presence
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
            if await self._database.read(lambda db: deletion.abandoned(db, self._presence)):
                await self.erase()  # what a crash left
        while True:
            await self._unfinished.wait()
            await anyio.sleep(_RETRY_INTERVAL)
            await self.erase()

    async def _attempt(self) -> bool:
        erased = False
        try:
            while await self._database.write(lambda db: deletion.erase_some(db, self._presence), always):
                erased = True
                await anyio.lowlevel.checkpoint()
        except StorageError:
            return False
        if erased:
            await self._database.rewrite_if_small()
        return await self._database.empty_log()  # which holds earlier states of the pages
