"""Wires remote agents. Until one is configured, nothing of them is imported."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from agentd.settings import Settings
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.records import Record
from ports.scene import Scene
from ports.tools import Tool

TOOL_NAMES = ("a2a_query", "a2a_send")


class Peers:
    def configure(self, settings: Settings, environ: Mapping[str, str]) -> None:
        """Raises UsageError, and then nothing has changed."""

    async def tools_for(self, scene: Scene) -> Sequence[Tool]:
        return ()

    def hooks_at(self, moment: Moment) -> Sequence[Hook]:
        return ()

    def observe(self, session_id: str, record: Record) -> None:
        """For every stored event."""

    async def forget(self, session_id: str) -> None:
        """Cancels the session's pending tasks, and erases its records."""


@asynccontextmanager
async def open_peers(journal: Journal, home: Path, *, as_daemon: bool = True) -> AsyncIterator[Peers]:
    """A daemon follows every pending task; any other process, only those of the sessions that it runs."""
    yield Peers()
