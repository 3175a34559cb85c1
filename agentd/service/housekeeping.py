"""What an operator does to the service itself: reload it, stop it, and clear out old sessions."""

from collections.abc import Awaitable, Callable
from contextlib import suppress

import structlog

from agentd.service.scheduler import Scheduler
from agentd.service.setup import Setup
from agentd.settings import Settings
from ports.bell import Bell
from ports.errors import Conflict, NotFound, StorageError
from ports.journal import SessionFilter

log = structlog.get_logger()

_RETENTION_CHECK = 600  # seconds
_DELETED_AT_ONCE = 50
_MOST_CHILDREN = 100_000


class Housekeeping:
    def __init__(
        self,
        scheduler: Scheduler,
        set_up: Callable[[Settings], Awaitable[Setup]],
        on_deleted: Callable[[str], Awaitable[None]],
    ) -> None:
        self._scheduler, self._set_up, self._on_deleted = scheduler, set_up, on_deleted
        self._journal, self._clock = scheduler.setup.ports.journal, scheduler.setup.ports.clock
        self._reloaded = Bell()

    async def reload(self, settings: Settings) -> None:
        """Raises UsageError, and then nothing has changed."""
        self._scheduler.reconfigure(await self._set_up(settings))
        self._reloaded.ring()

    async def suspend(self) -> None:
        """Returns once every turn has stopped at a safe point. New ones are still accepted, and wait."""
        await self._scheduler.suspend()

    async def delete(self, session_id: str) -> None:
        """With its subagents' sessions."""
        await self._scheduler.until_put_away(session_id)
        await self._journal.delete(session_id)
        await self._forget(session_id)
        for child in await self._journal.sessions(None, _MOST_CHILDREN, SessionFilter(parent=session_id)):
            with suppress(Conflict, NotFound):  # somebody has taken it further, or was first
                await self.delete(child.session_id)

    async def keep_to_retention(self) -> None:
        while True:
            try:
                await self._delete_old()
            except StorageError as error:
                log.error("cannot delete old sessions", error=str(error))
            await self._reloaded.wait(_RETENTION_CHECK)

    async def _delete_old(self) -> None:
        while days := self._scheduler.setup.settings.journal.retention_days:
            deleted = await self._journal.delete_idle(self._clock.now() - days * 86400, _DELETED_AT_ONCE)
            if not deleted:
                return
            for session_id in deleted:
                await self._forget(session_id)

    async def _forget(self, session_id: str) -> None:
        log.info("session deleted", session_id=session_id)
        self._scheduler.forget(session_id)
        await self._on_deleted(session_id)
