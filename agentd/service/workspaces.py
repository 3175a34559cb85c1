"""A workspace of agent folders, as its repositories have it."""

from contextlib import suppress

from agentd.service.acceptance import place_of
from agentd.service.permissions import permitted_workspace
from agentd.service.setup import Setup
from ports.agent_place import Place
from ports.errors import UsageError
from ports.values import Value
from ports.versions import Pushed, RepositoryState, Tagged, WorkspaceManifest


class Initialised(Value, frozen=True):
    created: bool  # otherwise it had a repository, which is as it was
    repository: RepositoryState


class Workspaces:
    def __init__(self, setup: Setup, cwd: str) -> None:
        self._setup, self._versions, self._cwd = setup, setup.versions, cwd

    async def inspect(self, agent: str | None) -> list[RepositoryState]:
        return [await self._versions.describe(where) for where in await self._chosen(agent, agent is None)]

    async def initialise(self, agent: str | None, everything: bool) -> list[Initialised]:
        return [
            Initialised(await self._versions.initialise(where), await self._versions.describe(where))
            for where in await self._chosen(agent, everything)
        ]

    async def snapshot(self) -> WorkspaceManifest:
        return await self._versions.snapshot(await self._root(), await self.agents())

    async def tag(self, name: str) -> list[Tagged]:
        return await self._versions.tag(await self._root(), await self.agents(), name)

    async def push(self, remote: str, understood: bool) -> list[Pushed]:
        if not understood:
            raise UsageError(
                "this sends every branch of the root, and each agent's whole history, memory and tool "
                "output; if the remote may have those, add --i-understand"
            )
        return await self._versions.push(await self._root(), await self.agents(), remote, self._cwd)

    async def place(self, agent: str) -> Place:
        if (place := await place_of(agent, self._cwd, self._setup.settings, self._setup.ports)) is None:
            raise UsageError(f"{agent!r} is only a table of the config, so it has no folder to version")
        return place

    async def agents(self) -> list[Place]:
        """The workspace's own: not the operator's, nor a link that may not be followed."""
        cwd = await permitted_workspace(self._cwd, self._setup.settings)
        found: dict[str, Place] = {}
        for name in await self._setup.ports.agents.names(cwd):
            with suppress(UsageError):
                if (place := await self.place(name)).root is not None:
                    found[place.folder] = place
        return list(found.values())

    async def _root(self) -> str:
        root = await self._versions.root_of(await permitted_workspace(self._cwd, self._setup.settings))
        return await permitted_workspace(root, self._setup.settings)

    async def _chosen(self, agent: str | None, everything: bool) -> list[Place | str]:
        if agent is None:
            return [await self._root(), *(await self.agents() if everything else ())]
        if everything:
            raise UsageError("name one agent or ask for all, but not both")
        return [await self.place(agent)]
