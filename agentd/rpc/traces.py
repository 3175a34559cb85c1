"""The methods about traces. The result's types are in agentd/service/traces/shapes.py."""

from typing import Annotated

from msgspec import Meta

from agentd.rpc.agent_protocol import CwdParams
from agentd.rpc.peers import Peer
from agentd.rpc.shapes import Signature
from agentd.service.requests import Id, Request
from agentd.service.service import Service
from agentd.service.traces.commits import CommitTrace, CommitTracer
from agentd.service.traces.shapes import TraceTree
from agentd.service.traces.tracer import Tracer
from ports.errors import UsageError

# 1 adds prompts and answers, 2 steps and calls, 3 their texts and results, 4 reasoning and long texts.
Detail = Annotated[int, Meta(ge=0, le=4)]
Limit = Annotated[int, Meta(ge=1, le=100)]


class TraceParams(Request, frozen=True):
    turn_id: Id | None = None  # exactly one of these three
    session_id: Id | None = None
    trace_id: Id | None = None
    detail: Detail = 1
    limit: Limit = 20  # of a session's or a trace id's latest turns


class CommitTraceParams(CwdParams, frozen=True):
    agent: str | None = None  # either these two, or the trace id
    commit: Id | None = None
    trace_id: Id | None = None
    detail: Detail = 1
    limit: Limit = 20  # of commits to walk


METHODS = {
    "turn/trace": Signature(TraceParams, TraceTree),
    "workspace/trace": Signature(CommitTraceParams, CommitTrace),
}


class TraceMethods:
    _service: Service
    _peer: Peer

    async def turn_trace(self, params: TraceParams) -> TraceTree:
        tracer = Tracer(self._service.ports, params.detail)
        match params.turn_id, params.session_id, params.trace_id:
            case str(turn_id), None, None:
                return await tracer.of_turn(turn_id)
            case None, str(session_id), None:
                return await tracer.of_session(session_id, params.limit)
            case None, None, str(trace_id):
                return await tracer.of_trace(trace_id, params.limit)
        raise UsageError("turn/trace: give exactly one of turn_id, session_id and trace_id")

    async def workspace_trace(self, params: CommitTraceParams) -> CommitTrace:
        tracer = CommitTracer(self._service.setup, params.cwd, params.detail, params.limit)
        match params.agent, params.commit, params.trace_id:
            case str(agent), str(commit), None:
                return await tracer.of_commit(agent, commit)
            case None, None, str(trace_id):
                return await tracer.of_trace(trace_id)
        raise UsageError("workspace/trace: give either agent and commit, or trace_id")
