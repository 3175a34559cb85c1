"""Telling this process's tasks that a session has changed, here or in another process."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

import anyio

from adapters.journal import queries
from adapters.journal.engine import Database
from ports.bell import Bell
from ports.errors import StorageError


class Watchers:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._callbacks: dict[str, set[Callable[[], None]]] = {}
        self._revisions: dict[str, int] = {}
        self._first_watcher = Bell()
        self.wake: Callable[[str], None] | None = None

    def add(self, session_id: str, callback: Callable[[], None]) -> None:
        self._callbacks.setdefault(session_id, set()).add(callback)
        self._first_watcher.ring()

    def remove(self, session_id: str, callback: Callable[[], None]) -> None:
        callbacks = self._callbacks.get(session_id, set())
        callbacks.discard(callback)
        if not callbacks:
            self._callbacks.pop(session_id, None)
            self._revisions.pop(session_id, None)

    @contextmanager
    def watch(self, session_id: str) -> Iterator[Bell]:
        bell = Bell()
        self.add(session_id, bell.ring)
        try:
            yield bell
        finally:
            self.remove(session_id, bell.ring)

    def notify(self, session_id: str, but: Callable[[], None] | None = None) -> None:
        self._database.announce(session_id)
        self.ring(session_id, but)

    def ring(self, session_id: str, but: Callable[[], None] | None = None) -> None:
        """In this process alone."""
        for callback in self._callbacks.get(session_id, ()):
            if callback != but:
                callback()

    def tell(self, session_ids: Iterable[str]) -> None:
        """They have mail from another session, and may have no owner to read it."""
        for session_id in session_ids:
            self.notify(session_id)
            if self.wake:
                self.wake(session_id)

    async def poll(self) -> None:
        """Look for other processes' commits, for as long as anyone here is watching."""
        is_behind = False
        while True:
            if not self._callbacks:
                await self._first_watcher.wait()
            await anyio.sleep(self._database.poll_interval)
            with suppress(StorageError):  # whoever needs the journal meets the same error, and reports it
                if is_behind := await self._database.has_foreign_writes() or is_behind:
                    await self._notify_changed()
                    is_behind = False

    async def _notify_changed(self) -> None:
        revisions = await self._database.read(partial(queries.revisions, session_ids=list(self._callbacks)))
        for session_id, revision in revisions:
            if session_id in self._callbacks and self._revisions.get(session_id) != revision:
                self._revisions[session_id] = revision
                self.ring(session_id)
