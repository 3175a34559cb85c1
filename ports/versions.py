"""The versions port: agent folders under git. And the `[agent_git]` table."""

from typing import Protocol

from ports.agents import Place
from ports.tables import Table


class AgentGitSettings(Table):
    pass


class Versions(Protocol):
    async def revision(self, place: Place) -> str | None:
        """The commit that the folder is at, if it has a repository of its own. Never raises."""
