"""What is known about a session. Only the fold writes to it."""

from collections import deque

from msgspec import Struct, field

from ports.events import ApprovalDecided, ApprovalRequested, ChildStarted, NoticePosted
from ports.messages import Message, ToolCall, ToolResult, UserMessage
from ports.model import StopReason
from ports.model_choice import ModelChoice
from ports.policy import Outcome, Verdict
from ports.reminders import Said
from ports.tools import Action, Kind, real_call
from ports.turns import Denial, Result, TurnSettings
from ports.usage import Usage
from ports.values import JsonObject
from states.conversation import Conversation


class Call(Struct):
    request: ToolCall
    verdict: Verdict | None = None
    action: Action | None = None
    approved: bool = False  # allowed by an approver, where the policy asked
    opened: tuple[str, ...] = ()  # by that approval
    asked: ApprovalRequested | None = None
    decision: ApprovalDecided | None = None
    started: bool = False
    result: ToolResult | None = None

    @property
    def real(self) -> ToolCall:
        return real_call(self.request, self.action)

    @property
    def outcome(self) -> Outcome | None:
        return self.verdict.outcome if self.verdict else None

    @property
    def read_only(self) -> bool:
        return self.action is not None and self.action.read_only

    @property
    def can_repeat(self) -> bool:
        return self.action is not None and (self.action.read_only or self.action.repeatable)

    @property
    def kind(self) -> Kind:
        return self.action.kind if self.action else "call"


class Child(Struct):
    started: ChildStarted
    elapsed_before: float  # its parent's
    result: Result | None = None
    reported: bool = False  # only for one in the background


class Turn(Struct):
    id: str
    prompt: UserMessage
    settings: TurnSettings
    host: str | None  # the turn that it steers
    dependent: bool
    history: tuple[Message, ...] = ()  # that it brings, until that is taken in
    delivered: bool = False
    steers: set[str] = field(default_factory=set)  # ids of those that it took in
    requests: list[UserMessage] = field(default_factory=list)  # its prompt, after what was added before it
    steered: list[UserMessage] = field(default_factory=list)
    cancelled: bool = False
    parked: bool = False
    waiting: bool = False  # for its children
    orphaned: bool = False  # cancelled along with its host
    rejected: bool = False  # a person refused a call

    steps: int = 0
    usage: Usage | None = None  # None until something is spent. A child's is added when that ends
    elapsed: float = 0  # seconds of work, without the time parked or suspended
    worked_at: float = 0
    reworks: int = 0
    planned_at: int = 0  # the last step whose reply was put forward as a plan

    runner: str = ""  # the process at work on it; empty once that has let go in good order
    crashes: int = 0
    strikes: int = 0  # crashes since it last got through a whole step
    disturbed: bool = False  # by a crash, since the last reply

    model_index: int = 0
    failures: int = 0  # of this step, on this model
    waited: float = 0

    compactions: int = 0
    ceiling: int | None = None  # the size of the last request that this model refused as too large
    overflowed: bool = False  # and nothing has been compacted since
    summary_failures: int = 0  # of this compaction
    summary_overflows: int = 0
    excused_below: int = 0  # the history's size up to which a failed compaction is not tried again

    text: str = ""
    stop: StopReason = "end"
    denials: list[Denial] = field(default_factory=list)
    children: dict[str, Child] = field(default_factory=dict)  # by their turns' ids

    @property
    def model(self) -> ModelChoice:
        return self.settings.models[self.model_index]

    @property
    def unfinished_children(self) -> list[str]:
        return [turn_id for turn_id, child in self.children.items() if child.result is None]

    def crashed_before(self, runner: str) -> bool:
        """Whether that runner takes it over from one that never let go."""
        return self.runner not in ("", runner)


class SessionState(Struct):
    seq: int = 0
    turn: Turn | None = None
    queue: dict[str, Turn] = field(default_factory=dict)  # accepted and not begun, oldest first
    notices: list[NoticePosted] = field(default_factory=list)  # that the model has yet to hear
    # The last turns that ended without an answer. A steer that was on its way to one can arrive later.
    cut_short: deque[str] = field(default_factory=lambda: deque(maxlen=256))

    conversation: Conversation = field(default_factory=Conversation)
    batch: dict[str, Call] = field(default_factory=dict)  # the last reply's calls, in order
    held: list[UserMessage] = field(default_factory=list)  # notes that must follow the batch's results

    first_intent: str = ""
    latest_intent: str = ""
    intent_is_spent: bool = False  # the next request takes the place of the first
    steps: int = 0
    last_said: dict[str, Said] = field(default_factory=dict)  # by the source of a note
    kept: dict[str, JsonObject] = field(default_factory=dict)  # by tool, and by `model:PROVIDER`
    allowed: dict[str, str] = field(default_factory=dict)  # for the session: who approved, by what it covers

    @property
    def open_calls(self) -> list[Call]:
        return [call for call in self.batch.values() if call.result is None]

    @property
    def is_attended(self) -> bool:
        """A person is being asked, for as long as their client is there."""
        return any(call.outcome == "ask" and call.asked and call.asked.attended for call in self.open_calls)

    @property
    def intents(self) -> tuple[str, str]:
        """The user's first and latest words. A child's prompt is a model's, so it has its parent's."""
        parent = self.turn.settings.parent if self.turn else None
        return parent.intents if parent else (self.first_intent, self.latest_intent)

    @property
    def steers(self) -> list[Turn]:
        host = self.turn and self.turn.id
        return [turn for turn in self.queue.values() if host and turn.host == host and not turn.cancelled]
