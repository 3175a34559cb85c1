"""Wires snapshots of workspaces."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from agentd.settings import Settings
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.records import Record


class WorkspaceSnapshots:
    def configure(self, settings: Settings) -> None:
        pass

    def hooks_at(self, moment: Moment) -> Sequence[Hook]:
        return ()

    def observe(self, session_id: str, record: Record) -> None:
        """For every stored event."""

    async def forget(self, session_id: str) -> None:
        pass


@asynccontextmanager
async def open_snapshots(journal: Journal, home: Path) -> AsyncIterator[WorkspaceSnapshots]:
    yield WorkspaceSnapshots()
