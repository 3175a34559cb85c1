"""Wires the versioning of agent folders."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from adapters.versions.store import GitVersions
from agentd.container.agents import folder_agents
from agentd.settings import Settings
from ports.journal import Journal
from ports.messages import Message

if TYPE_CHECKING:
    from adapters.versions.operations import Operations


class FolderVersions(GitVersions):
    def __init__(self, journal: Journal, home: Path) -> None:
        super().__init__(journal, _as_lines)
        self._home = home

    def configure(self, settings: Settings, environ: Mapping[str, str]) -> None:
        def operations() -> "Operations":
            from adapters.folders.dotenv import parse_dotenv
            from adapters.versions.gathering import KeySources
            from adapters.versions.operations import Operations

            keys = folder_agents(settings, self._home, environ).operator_keys()
            return Operations(settings.agent_git, KeySources(environ, keys, lambda t: parse_dotenv(t, "")[0]))

        self.use(settings.agent_git, operations, settings.cluster.member_host)


def _as_lines(messages: Sequence[Message]) -> list[bytes]:
    from adapters.mirror.rendering import rendered

    return [line.raw for entry in rendered(messages) for line in entry.lines]


@asynccontextmanager
async def open_versions(journal: Journal, home: Path) -> AsyncIterator[FolderVersions]:
    versions = FolderVersions(journal, home)
    async with versions.recording():
        yield versions
