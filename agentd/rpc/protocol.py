"""The methods' parameters and results. The printed JSON Schema is generated from these."""

import datetime
from typing import Annotated, Literal, NamedTuple

import msgspec
from msgspec import Meta

from agentd.rpc import agent_protocol as agents
from agentd.rpc import console, forks, rewinds, schedules, traces, usage, workspaces
from agentd.rpc.shapes import NoParams, PageSize, Seq, SessionParams, Signature, TurnParams
from agentd.service.insight import Explanation, PromptParts
from agentd.service.requests import Id, Request, TurnRequest
from agentd.service.service import Started
from agentd.service.trust import Trusted
from ports import errors
from ports.agent_place import Place
from ports.agents import AgentReport
from ports.events import ApprovalDecided
from ports.feed import Delta
from ports.journal import Approval, Progress, SessionInfo
from ports.modes import Mode
from ports.records import Record
from ports.sandbox import SandboxStatus
from ports.scratchpad import Entry, Listing, Matches, Piece
from ports.turns import Result
from ports.values import JsonObject, Value

PROTOCOL_VERSION = 1
LONGEST_LINE = 16 << 20
DEEPEST_NESTING = 100


class ErrorKind(NamedTuple):
    code: int
    name: str
    retryable: bool = False


PARSE_ERROR = ErrorKind(-32700, "parse_error")
INVALID_REQUEST = ErrorKind(-32600, "invalid_request")
UNKNOWN_METHOD = ErrorKind(-32601, "unknown_method")
INTERNAL_ERROR = ErrorKind(-32603, "internal")
MISCONFIGURED = ErrorKind(-32006, "misconfigured")
SERVICE_ERRORS: dict[type[Exception], ErrorKind] = {
    errors.UsageError: ErrorKind(-32602, "usage"),
    errors.NotFound: ErrorKind(-32001, "not_found"),
    errors.Conflict: ErrorKind(-32002, "conflict"),
    errors.Overloaded: ErrorKind(-32003, "overloaded", retryable=True),
    errors.StorageError: ErrorKind(-32004, "storage", retryable=True),
    errors.Forbidden: ErrorKind(-32005, "forbidden"),
}


class DaemonStatus(Value, frozen=True):
    version: str
    protocol: int
    pid: int
    config: str | None
    model: str | None
    sandbox: SandboxStatus
    sessions: int
    queued: int
    running: int
    waiting: int
    suspended: int
    parked: int
    journal: str | None = None  # where it is
    front_door: str | None = None  # in a cluster, whose workers run the turns: its Temporal and its queue


class StartParams(TurnRequest, frozen=True):
    follow: bool = False  # as turn/follow, with no delta missed in between
    deltas: bool = True
    attend: bool = False  # while following, answer for the approver `prompt`
    assume: dict[str, str] = {}  # the client's AGENTD_* variables; refused if the daemon's settings differ


class GetParams(TurnParams, frozen=True):
    until_unparked: bool = False  # hold the answer for as long as the turn is parked


class FollowParams(TurnParams, frozen=True):
    after: Seq = 0  # the last event that the client has had
    deltas: bool = True
    attend: bool = False


class TurnState(Value, frozen=True):
    session_id: str
    turn_id: str
    status: Progress


class SteerParams(Request, frozen=True):
    session_id: Id
    prompt: str
    turn_id: Id | None = None  # by default, the session's current turn


class ListParams(Request, frozen=True):
    cursor: Id | None = None
    limit: PageSize = 100
    search: Annotated[str, Meta(max_length=200)] = ""  # in ids, titles, directories, agents and answers
    parent: Id | None = None  # list that session's subagents, which are otherwise left out
    order: Literal["created", "updated"] = "created"


class SessionPage(Value, frozen=True):
    sessions: list[SessionInfo]
    next_cursor: str | None


class ModeParams(SessionParams, frozen=True):
    mode: str


class Deleted(Value, frozen=True):
    session_id: str


class SessionDetail(Value, frozen=True):
    session: SessionInfo
    open_turns: list[TurnState]


class EventsParams(SessionParams, frozen=True):
    after: Seq = 0
    limit: PageSize = 1000


class WireEvent(Value, frozen=True):
    session_id: str
    seq: int
    type: str
    at: datetime.datetime
    data: msgspec.Raw

    @classmethod
    def of(cls, session_id: str, record: Record) -> "WireEvent":
        at = datetime.datetime.fromtimestamp(record.at, datetime.UTC)
        return cls(session_id, record.seq, record.type, at, msgspec.Raw(record.data))


class EventPage(Value, frozen=True):
    events: list[WireEvent]
    next_after: int


class SubscribeParams(SessionParams, frozen=True):
    after: Seq = 0
    deltas: bool = True
    attend: bool = False


class Subscribed(Value, frozen=True):
    session_id: str
    after: int


class ApprovalsParams(Request, frozen=True):
    session_id: Id | None = None


class ApprovalList(Value, frozen=True):
    approvals: list[Approval]


class ApprovalParams(Request, frozen=True):
    approval_id: Id


class DecideParams(ApprovalParams, frozen=True):
    decision: Literal["allow", "deny"]
    message: str = ""  # for a question, the answer
    scope: Literal["once", "session"] = "once"
    mode: Mode | None = None  # to carry a plan out in


class PromptParams(Request, frozen=True):
    cwd: str
    mode: str | None = None
    agent: str | None = None
    assume: dict[str, str] = {}


class ExplainParams(Request, frozen=True):
    tool: str
    arguments: JsonObject
    cwd: str
    mode: str | None = None
    approver: str | None = None
    agent: str | None = None
    assume: dict[str, str] = {}


class TrustParams(Request, frozen=True):
    directory: Annotated[str, Meta(pattern=r"^/[^\x00]*(?![\s\S])")]


class Revoked(Value, frozen=True):
    directory: str
    was_trusted: bool
    host: str | None = None  # in a cluster: the only one on which this holds


class StreamFailure(Value, frozen=True):
    """Ends a subscription or a follow that cannot go on."""

    session_id: str
    code: int
    message: str
    data: dict[str, str | bool]


METHODS = {
    "daemon/status": Signature(NoParams, DaemonStatus),
    "turn/start": Signature(StartParams, Started),
    "turn/get": Signature(GetParams, TurnState),
    "turn/wait": Signature(TurnParams, Result),
    "turn/follow": Signature(FollowParams, TurnState),
    "turn/cancel": Signature(TurnParams, TurnState),
    "session/steer": Signature(SteerParams, Started),
    "session/list": Signature(ListParams, SessionPage),
    "session/get": Signature(SessionParams, SessionDetail),
    "session/events": Signature(EventsParams, EventPage),
    "session/subscribe": Signature(SubscribeParams, Subscribed),
    "session/delete": Signature(SessionParams, Deleted),
    "session/mode": Signature(ModeParams, SessionInfo),
    "approval/list": Signature(ApprovalsParams, ApprovalList),
    "approval/get": Signature(ApprovalParams, Approval),
    "approval/decide": Signature(DecideParams, ApprovalDecided),
    "policy/explain": Signature(ExplainParams, Explanation),
    "prompt/show": Signature(PromptParams, PromptParts),
    "trust/grant": Signature(TrustParams, Trusted),
    "trust/revoke": Signature(TrustParams, Revoked),
    "agent/list": Signature(agents.CwdParams, agents.AgentList),
    "agent/new": Signature(agents.AgentParams, Place),
    "agent/inspect": Signature(agents.AgentParams, AgentReport),
    "agent/render_prompt": Signature(agents.AgentParams, agents.RenderedPrompt),
    "agent/read_session": Signature(agents.PagedParams, agents.SessionLines),
    "agent/read_memory": Signature(agents.PagedParams, agents.MemoryText),
    "scratchpad/create": Signature(agents.CreateParams, Entry),
    "scratchpad/read": Signature(agents.ReadParams, Piece),
    "scratchpad/list": Signature(agents.PadParams, Listing),
    "scratchpad/search": Signature(agents.SearchParams, Matches),
    "scratchpad/delete": Signature(agents.EntryParams, agents.DeletedEntry),
    **schedules.METHODS,
    **traces.METHODS,
    **workspaces.METHODS,
    **forks.METHODS,
    **rewinds.METHODS,
    **usage.METHODS,
    **console.METHODS,
}
# All that a process of the daemon's own commands and hooks may call.
ONLY_LOOK = ("daemon/status", "turn/get", "session/list", "session/get", "session/events", "approval/list")
NOTIFICATIONS: dict[str, type[Value]] = {
    "event": WireEvent,
    "delta": Delta,
    "result": Result,
    "failure": StreamFailure,
}


def stays_open(method: str, params: Request) -> bool:
    """Whether the request keeps a task beyond the connection's next line."""
    asks_to = getattr(params, "follow", False) or getattr(params, "until_unparked", False)
    return asks_to or method in ("turn/wait", "turn/follow", "session/subscribe")
