"""Wires the versioning of agent folders."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from agentd.settings import Settings
from ports.agents import Place
from ports.hooks import Hook, Moment
from ports.journal import Journal
from ports.records import Record


class FolderVersions:
    def configure(self, settings: Settings, environ: Mapping[str, str]) -> None:
        pass

    async def revision(self, place: Place) -> str | None:
        return None

    def hooks_at(self, moment: Moment) -> Sequence[Hook]:
        return ()

    def observe(self, session_id: str, record: Record) -> None:
        """For every stored event."""


@asynccontextmanager
async def open_versions(journal: Journal, home: Path) -> AsyncIterator[FolderVersions]:
    yield FolderVersions()
