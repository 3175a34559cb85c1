"""Everything that can happen to a session. Its state is a fold over these."""

from typing import ClassVar, Literal, TypeAlias

from ports.messages import AssistantMessage, ToolResult, UserMessage
from ports.model import ModelErrorKind, StopReason
from ports.policy import Verdict
from ports.tools import Action, ToolSpec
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


class CancelRequested(_Event, frozen=True):
    type = "turn.cancel_requested"


class ApprovalDecided(_Event, frozen=True):
    type = "approval.decided"
    approval_id: str
    decision: Literal["allow", "deny"]
    by: str
    message: str = ""


class TurnStarted(_Event, frozen=True):
    type = "turn.started"


class TurnResumed(_Event, frozen=True):
    type = "turn.resumed"


class PromptDelivered(_Event, frozen=True):
    """An accepted prompt enters the conversation: the turn's own, or a steer's."""

    type = "prompt.delivered"
    accepted_as: str  # the id in its turn.accepted


class NoteAdded(_Event, frozen=True):
    """A hidden message for the model."""

    type = "note.added"
    source: str
    text: str


class ContextChanged(_Event, frozen=True):
    """Requests have a new prefix from here on, and earlier signatures are no longer sent."""

    type = "context.changed"
    reason: Literal["start", "model", "system", "tools", "stale_signature"]
    model: str
    system: str
    tools: tuple[ToolSpec, ...]


class ModelReplied(_Event, frozen=True):
    type = "model.replied"
    message: AssistantMessage
    usage: Usage
    stop: StopReason


class ModelFailed(_Event, frozen=True):
    type = "model.failed"
    model: str
    kind: ModelErrorKind
    message: str
    next: Literal["retry", "fallback", "give_up"]
    wait: float = 0
    usage: Usage | None = None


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


class ToolStarted(_Event, frozen=True):
    type = "tool.started"
    call_id: str


class ToolFinished(_Event, frozen=True):
    type = "tool.finished"
    result: ToolResult


class AnswerRefused(_Event, frozen=True):
    """The agent is sent back to work."""

    type = "answer.refused"
    source: str
    feedback: str


class TurnParked(_Event, frozen=True):
    type = "turn.parked"
    result: Result


class TurnEnded(_Event, frozen=True):
    type = "turn.ended"
    result: Result


# What anyone may put in a session's inbox. Only its owner appends events.
Mail: TypeAlias = TurnAccepted | CancelRequested | ApprovalDecided

# What happens between a turn's start and its end.
Work: TypeAlias = (
    TurnResumed
    | PromptDelivered
    | NoteAdded
    | ContextChanged
    | ModelReplied
    | ModelFailed
    | ModelInterrupted
    | ToolDecided
    | ApprovalRequested
    | ToolStarted
    | ToolFinished
    | AnswerRefused
    | TurnParked
)

Event: TypeAlias = Mail | TurnStarted | Work | TurnEnded
