"""Wires remote agents. Until one is configured, nothing of them is imported."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import anyio
from anyio import to_thread
from anyio.abc import TaskGroup

from agentd.settings import Settings
from ports.errors import require_extra
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.records import Record
from ports.scene import Scene
from ports.tools import Tool

if TYPE_CHECKING:
    from adapters.a2a.feature import RemoteAgents

TOOL_NAMES = ("a2a_query", "a2a_send")


def check_peers(settings: Settings) -> None:
    if settings.a2a.agents:
        require_extra("a2a", "a2a", "[a2a.agents]")


class Peers:
    def __init__(self, journal: Journal, folder: Path, tasks: TaskGroup, *, as_daemon: bool) -> None:
        self._journal, self._folder, self._tasks, self._as_daemon = journal, folder, tasks, as_daemon
        self._agents: RemoteAgents | None = None

    def configure(self, settings: Settings, environ: Mapping[str, str]) -> None:
        if settings.a2a.agents or self._agents:
            self._made().roster.configure(settings.a2a, environ)

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        return self._agents.tools_for(scene) if self._agents else ()

    def hooks_at(self, moment: Moment) -> Sequence[Hook]:
        return self._agents.hooks_at(moment) if self._agents else ()

    def observe(self, session_id: str, record: Record) -> None:
        """For every stored event."""
        if self._agents:
            self._agents.observe(session_id, record)

    async def forget(self, session_id: str) -> None:
        """Erases the session's records, and has its pending tasks cancelled."""
        if await to_thread.run_sync(self._folder.exists):
            await self._made().dispatcher.forget(session_id)

    def close(self) -> None:
        if self._agents:
            self._agents.dispatcher.close()

    def _made(self) -> "RemoteAgents":
        if self._agents is None:
            from adapters.a2a.feature import RemoteAgents

            self._agents = RemoteAgents(self._journal, self._folder, self._tasks)
            if self._as_daemon:
                self._tasks.start_soon(self._agents.dispatcher.keep_sweeping)
        return self._agents


@asynccontextmanager
async def open_peers(journal: Journal, home: Path, *, as_daemon: bool = True) -> AsyncIterator[Peers]:
    """A daemon follows every pending task; any other process, only those of the sessions that it runs."""
    async with anyio.create_task_group() as tasks:
        peers = Peers(journal, home / "a2a", tasks, as_daemon=as_daemon)
        try:
            yield peers
        finally:
            peers.close()
