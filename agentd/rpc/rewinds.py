"""The methods about rewinds. Those that show or change files are for users who may approve."""

from agentd.rpc.peers import Peer
from agentd.rpc.shapes import Signature
from agentd.service import rewinds
from agentd.service.requests import Id, Request
from agentd.service.service import Service
from ports.errors import UsageError
from ports.snapshots import Snapshot
from ports.values import Value


class WhereParams(Request, frozen=True):
    id: Id | None = None  # of a turn, a session or a rewind
    cwd: str | None = None  # in place of an id


class PreviewParams(WhereParams, frozen=True):
    undo: bool = False  # the latest rewind in that directory


class ApplyParams(Request, frozen=True):
    id: Id  # this and the digest are the preview's
    digest: str
    conversation: bool = True


class SnapshotList(Value, frozen=True):
    cwd: str
    enabled: bool
    snapshots: list[Snapshot]


METHODS = {
    "rewind/list": Signature(WhereParams, SnapshotList),
    "rewind/preview": Signature(PreviewParams, rewinds.Preview),
    "rewind/apply": Signature(ApplyParams, rewinds.Rewound),
}


class RewindMethods:
    _service: Service
    _peer: Peer

    async def rewind_list(self, params: WhereParams) -> SnapshotList:
        cwd, enabled = await self._rewinds_directory(params), self._service.settings.snapshots.enabled
        return SnapshotList(cwd, enabled, await rewinds.snapshots_of(self._service, cwd))

    async def rewind_preview(self, params: PreviewParams) -> rewinds.Preview:
        self._peer.require_approver()
        if params.undo:
            return await rewinds.preview_undo(self._service, await self._rewinds_directory(params))
        if params.id is None or params.cwd is not None:
            raise UsageError("rewind/preview: give the id of a turn or a session; a cwd is only for undo")
        return await rewinds.preview(self._service, params.id)

    async def rewind_apply(self, params: ApplyParams) -> rewinds.Rewound:
        self._peer.require_approver()
        return await rewinds.apply(self._service, params.id, params.digest, conversation=params.conversation)

    async def _rewinds_directory(self, params: WhereParams) -> str:
        if params.id is not None and params.cwd is None:
            return await rewinds.workspace_of(self._service, params.id)
        if params.id is None and params.cwd is not None:
            return params.cwd
        raise UsageError("give either an id or a cwd")
