"""The methods about forks."""

from agentd.rpc.peers import Peer
from agentd.rpc.shapes import Seq, Signature
from agentd.service.forks import Forked, fork
from agentd.service.requests import Id, Request
from agentd.service.service import Service


class ForkParams(Request, frozen=True):
    session_id: Id
    at: Seq | None = None  # by default its last event
    new_session_id: Id | None = None
    model: str | None = None
    cwd: str | None = None  # by default the original's


METHODS = {"session/fork": Signature(ForkParams, Forked)}


class ForkMethods:
    _service: Service
    _peer: Peer

    async def session_fork(self, params: ForkParams) -> Forked:
        return await fork(
            self._service,
            params.session_id,
            params.at,
            new_session=params.new_session_id,
            model=params.model,
            cwd=params.cwd,
        )
