"""The methods about workspaces."""

from agentd.rpc.agent_protocol import CwdParams
from agentd.rpc.peers import Peer
from agentd.rpc.shapes import Signature
from agentd.service.requests import Id
from agentd.service.service import Service
from agentd.service.workspaces import Initialised, Workspaces
from ports.values import Value
from ports.versions import Pushed, RepositoryState, Tagged, WorkspaceManifest


class WorkspaceParams(CwdParams, frozen=True):
    agent: str | None = None


class InitGitParams(WorkspaceParams, frozen=True):
    all: bool = False  # the root and every agent


class TagParams(CwdParams, frozen=True):
    name: Id


class PushParams(CwdParams, frozen=True):
    remote: str  # one of the root's remotes, a URL or a directory
    i_understand: bool = False


class RepositoryList(Value, frozen=True):
    repositories: list[RepositoryState]


class InitialisedList(Value, frozen=True):
    initialised: list[Initialised]


class TagList(Value, frozen=True):
    tags: list[Tagged]


class PushList(Value, frozen=True):
    pushed: list[Pushed]


METHODS = {
    "workspace/inspect": Signature(WorkspaceParams, RepositoryList),
    "workspace/init_git": Signature(InitGitParams, InitialisedList),
    "workspace/snapshot": Signature(CwdParams, WorkspaceManifest),
    "workspace/tag": Signature(TagParams, TagList),
    "workspace/push": Signature(PushParams, PushList),
}


class WorkspaceMethods:
    _service: Service
    _peer: Peer

    async def workspace_inspect(self, params: WorkspaceParams) -> RepositoryList:
        return RepositoryList(await self._workspace(params).inspect(params.agent))

    async def workspace_init_git(self, params: InitGitParams) -> InitialisedList:
        return InitialisedList(await self._workspace(params).initialise(params.agent, params.all))

    async def workspace_snapshot(self, params: CwdParams) -> WorkspaceManifest:
        return await self._workspace(params).snapshot()

    async def workspace_tag(self, params: TagParams) -> TagList:
        return TagList(await self._workspace(params).tag(params.name))

    async def workspace_push(self, params: PushParams) -> PushList:
        self._peer.require_operator()
        return PushList(await self._workspace(params).push(params.remote, params.i_understand))

    def _workspace(self, params: CwdParams) -> Workspaces:
        return Workspaces(self._service.setup, params.cwd)
