"""Everything that can happen to a session. Its state is a fold over these."""

from datetime import datetime
from typing import ClassVar, Literal, TypeAlias

from ports.activity import Activity
from ports.bounds import Point
from ports.hooks import HookReport
from ports.messages import AssistantMessage, Message, ToolResult, UserMessage
from ports.model import ModelErrorKind, StopReason
from ports.modes import Mode
from ports.policy import Verdict
from ports.tools import Action, Kind, ToolSpec
from ports.turns import Result, TurnSettings
from ports.usage import Usage
from ports.values import JsonObject, Value


class _Event(Value, frozen=True):
    type: ClassVar[str]
    version: ClassVar[int] = 1  # raised when old data no longer decodes as it stands
    turn_id: str


class TurnAccepted(_Event, frozen=True):
    type = "turn.accepted"
    prompt: UserMessage
    settings: TurnSettings
    steers: str | None = None  # the turn that it joins, if that can still take it in
    dependent: bool = False  # it has only that turn's settings, so it ends if that turn is cut short
    history: tuple[Message, ...] = ()  # in place of the session's. It is never the user's intent
    unseen_replies: int = 0  # that compaction had taken from a fork's history, and its summaries


class CancelRequested(_Event, frozen=True):
    type = "turn.cancel_requested"


class ApprovalDecided(_Event, frozen=True):
    type = "approval.decided"
    approval_id: str
    decision: Literal["allow", "deny"]
    by: str
    message: str = ""  # for a question, the answer
    scope: Literal["once", "session"] = "once"
    mode: Mode | None = None  # to carry a plan out in
    lapsed: bool = False  # nobody decided: it expired, or its client stayed away


class ModeChanged(_Event, frozen=True):
    """For that turn or, with an empty id, for all of the session's unfinished ones."""

    type = "mode.changed"
    mode: Mode
    by: str


class NoticePosted(_Event, frozen=True):
    """News for the model, such as a background command's end. It waits in the queue, and starts no turn."""

    type = "notice.posted"
    source: str
    text: str


class ChildStarted(_Event, frozen=True):
    """Posted in the transaction that stores the child, so its parent cannot fail to know of it."""

    type = "child.started"
    call_id: str
    child_session: str
    child_turn: str
    label: str
    agent: str | None = None  # if it is another folder agent
    background: bool = False


class ChildEnded(_Event, frozen=True):
    type = "child.ended"
    result: Result
    seconds: float = 0  # of its time limit


class ChildAsked(_Event, frozen=True):
    """For those who follow the turn that a client started: one of its descendants needs a decision."""

    type = "child.asked"
    label: str
    child_session: str
    request: "ApprovalRequested"


class ChildAnswered(_Event, frozen=True):
    """That approval no longer waits."""

    type = "child.answered"
    approval_id: str
    decision: ApprovalDecided | None  # None if its turn ended first


class TurnStarted(_Event, frozen=True):
    type = "turn.started"
    runner: str = ""  # differs for each life of a process


class TurnResumed(_Event, frozen=True):
    type = "turn.resumed"
    runner: str = ""


class TurnSuspended(_Event, frozen=True):
    """Its process stopped in good order. Without this, a resumed turn has been through a crash."""

    type = "turn.suspended"


class NoticesDelivered(_Event, frozen=True):
    type = "notices.delivered"


class PromptDelivered(_Event, frozen=True):
    """An accepted prompt enters the conversation: the turn's own, or a steer's."""

    type = "prompt.delivered"
    accepted_as: str  # the id in its turn.accepted


class NoteAdded(_Event, frozen=True):
    """A hidden message for the model."""

    type = "note.added"
    source: str
    text: str
    usage: Usage | None = None


class Warned(_Event, frozen=True):
    """For the user: the turn goes on without something."""

    type = "turn.warned"
    text: str


class HistoryCompacted(_Event, frozen=True):
    """From here on the model sees `lead`, and then the last `kept` messages. Nothing is deleted."""

    type = "history.compacted"
    summary: str
    lead: tuple[UserMessage, ...]
    kept: int
    usage: Usage
    carried: str = ""  # the summary, after any earlier ones that were in the lead
    to_memory: Literal["append", "replace"] | None = None  # where `carried` goes, if not in the lead


class SummaryRemembered(_Event, frozen=True):
    """The last summary has gone where its `to_memory` said."""

    type = "summary.remembered"
    lead: tuple[UserMessage, ...] | None = None  # if it could not go there: a new lead, which holds it


class CompactionFailed(_Event, frozen=True):
    type = "compaction.failed"
    message: str
    usage: Usage | None = None
    final: bool = True  # otherwise it is tried again, in another way
    overflowed: bool = False


class HistoryCleared(_Event, frozen=True):
    """A standing session's file was edited. Its messages follow."""

    type = "history.cleared"
    afresh: bool = False  # it was emptied between turns, so nothing of the old requests holds any more


class MessageImported(_Event, frozen=True):
    type = "message.imported"
    message: Message


class HistoryMirrored(_Event, frozen=True):
    type = "history.mirrored"
    digest: str


class SignaturesStripped(_Event, frozen=True):
    type = "signatures.stripped"


class ContextChanged(_Event, frozen=True):
    """Requests have a new prefix from here on, and earlier signatures are no longer sent."""

    type = "context.changed"
    reason: Literal["start", "model", "system", "tools", "memory", "history", "stale_signature"]
    model: str
    system: str
    tools: tuple[ToolSpec, ...]
    memory: str | None = None  # sent ahead of the history


class ModelReplied(_Event, frozen=True):
    type = "model.replied"
    message: AssistantMessage
    usage: Usage
    stop: StopReason


class ModelReported(_Event, frozen=True):
    type = "model.reported"
    provider: str
    activity: Activity
    keep: JsonObject | None = None


class ModelFailed(_Event, frozen=True):
    type = "model.failed"
    model: str
    kind: ModelErrorKind
    message: str
    next: Literal["retry", "compact", "fallback", "give_up"]
    wait: float = 0
    usage: Usage | None = None
    size: int | None = None  # of a request that overflowed, in estimated tokens


class ModelInterrupted(_Event, frozen=True):
    """The text of a reply that a cancel or the time limit cut short."""

    type = "model.interrupted"
    text: str


class ToolDecided(_Event, frozen=True):
    type = "tool.decided"
    call_id: str
    verdict: Verdict
    action: Action | None = None
    usage: Usage | None = None


class ApprovalRequested(_Event, frozen=True):
    type = "approval.requested"
    approval_id: str
    call_id: str
    tool: str
    arguments: JsonObject
    reason: str
    kind: Kind = "call"
    diff: str | None = None
    basis: str | None = None  # what the diff was made from
    covers: str = ""  # equal for the calls that an approval for the session would also allow
    expires_at: datetime | None = None
    attended: bool = False  # it lapses if no client is attached to answer it


class PlanProposed(_Event, frozen=True):
    """The last reply is a plan. It passes the gate as a call with this id, which the model never sees."""

    type = "plan.proposed"
    call_id: str


class HookRan(_Event, frozen=True):
    type = "hook.ran"
    name: str
    point: Point
    call_id: str | None
    report: HookReport


class ToolStarted(_Event, frozen=True):
    type = "tool.started"
    call_id: str


class ToolFinished(_Event, frozen=True):
    type = "tool.finished"
    result: ToolResult
    keep: JsonObject | None = None


class AnswerRefused(_Event, frozen=True):
    """The agent is sent back to work."""

    type = "answer.refused"
    source: str
    feedback: str


class TurnParked(_Event, frozen=True):
    type = "turn.parked"
    result: Result
    attended: bool = False  # a person is being asked now, so those who wait for the turn go on waiting


class TurnWaiting(_Event, frozen=True):
    """For its children. Like a parked turn, it holds nothing meanwhile."""

    type = "turn.waiting"
    result: Result  # for those who wait for it, while one of its descendants is parked


class ChildReported(_Event, frozen=True):
    """The model hears how a child in the background came out."""

    type = "child.reported"
    child_turn: str
    text: str


class TurnEnded(_Event, frozen=True):
    type = "turn.ended"
    result: Result
    seconds: float = 0  # of its time limit


# What anyone may put in a session's inbox. Only its owner appends events.
ChildNews: TypeAlias = ChildStarted | ChildEnded | ChildAsked | ChildAnswered
Mail: TypeAlias = TurnAccepted | CancelRequested | ApprovalDecided | ModeChanged | NoticePosted | ChildNews

# What happens between a turn's start and its end.
Work: TypeAlias = (
    TurnResumed
    | TurnSuspended
    | PromptDelivered
    | NoticesDelivered
    | NoteAdded
    | ContextChanged
    | Warned
    | HistoryCompacted
    | SummaryRemembered
    | CompactionFailed
    | HistoryCleared
    | MessageImported
    | HistoryMirrored
    | SignaturesStripped
    | ModelReplied
    | ModelReported
    | ModelFailed
    | ModelInterrupted
    | ToolDecided
    | ApprovalRequested
    | PlanProposed
    | HookRan
    | ToolStarted
    | ToolFinished
    | AnswerRefused
    | ChildReported
    | TurnParked
    | TurnWaiting
)

Event: TypeAlias = Mail | TurnStarted | Work | TurnEnded


def usage_in(event: Event) -> Usage | None:
    return getattr(event.activity if isinstance(event, ModelReported) else event, "usage", None)
