"""What a replay needs of a session's events. They are untrusted: this only arranges them."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from ports import events
from ports.messages import ToolCall, ToolResult, UserMessage
from ports.model import STAND_IN_PREFIX
from ports.modes import Mode
from ports.policy import Verdict
from ports.records import Record
from ports.tools import Action
from ports.turns import Result, TurnSettings
from states.history import History

_UNFINISHED = ("Interrupted, outcome unknown", "Not run: the turn ended")
# The endings that follow from the replies, the tools and the policy alone.
_REPEATABLE = (None, "blocked", "rejected", "max_steps", "max_output_tokens", "refusal", "answer_refused")
_GATE = events.ToolDecided | events.ToolStarted | events.PlanProposed | events.ModelReplied


class Decided(NamedTuple):
    seq: int
    verdict: Verdict
    mode: Mode


@dataclass(slots=True)
class RecordedCall:
    request: ToolCall
    verdicts: list[Decided] = field(default_factory=list)  # the policy's, and then each that replaced it
    action: Action | None = None
    asked: str | None = None  # the approval's id
    decision: events.ApprovalDecided | None = None
    started: bool = False
    result: ToolResult | None = None
    result_seq: int = 0
    children: list[events.ChildStarted] = field(default_factory=list)

    @property
    def finished(self) -> bool:
        result = self.result
        return result is not None and not (result.is_error and result.text.startswith(_UNFINISHED))

    @property
    def ran(self) -> bool:
        return self.started and self.finished


@dataclass(slots=True)
class Step:
    seq: int
    reply: events.ModelReplied
    fallbacks: int  # before it
    calls: list[RecordedCall]
    ceiling: int | None = None  # the window that an overflow had revealed
    plan: RecordedCall | None = None
    sent_back: bool = False  # by a hook or the schema
    waited: bool = False  # for jobs or hooks, at what would have been the end


@dataclass(slots=True)
class RecordedTurn:
    session_id: str
    id: str
    prompt: UserMessage
    settings: TurnSettings
    inherits: bool = False  # its session was given a history, as a fork is
    steps: list[Step] = field(default_factory=list)
    modes: list[tuple[int, Mode]] = field(default_factory=list)  # at each event that depends on the mode
    fallbacks: int = 0
    native: str | None = None  # the vendor whose CLI used a tool of its own
    swayed: bool = False  # its ending came from a failed model call, or from its children
    result: Result | None = None
    end_seq: int = 0

    @property
    def ends_from_outside(self) -> bool:
        """As by a cancel, a crash or the clock. A replay then stops where the recording does."""
        result = self.result
        if result is None or result.status == "cancelled":
            return True
        return self.swayed or (result.error and result.error.kind) not in _REPEATABLE

    def mode_after(self, seq: int) -> Mode:
        """The one under which the next thing happened."""
        place = bisect_right(self.modes, seq, key=lambda mark: mark[0])
        return self.modes[min(place, len(self.modes) - 1)][1]


class Recorder:
    """Gathers the turns of one session that began to answer. `add` raises UsageError."""

    def __init__(self, session_id: str) -> None:
        self.turns: list[RecordedTurn] = []
        self._session_id, self._history = session_id, History(session_id, self._note)
        self._turn: RecordedTurn | None = None
        self._calls: dict[str, RecordedCall] = {}  # of the last reply
        self._inherits = False

    def add(self, event: events.Event, at: float) -> None:
        self._history.add(event, at)

    def _note(self, record: Record, fingerprint: str) -> None:
        event, live = record.event, self._history.state.turn
        self._inherits |= isinstance(event, events.TurnAccepted) and bool(event.history)
        if isinstance(event, events.TurnStarted) and live and not live.settings.chore:
            self._turn = RecordedTurn(self._session_id, live.id, live.prompt, live.settings, self._inherits)
            self._turn.modes.append((record.seq, live.settings.mode))
            self.turns.append(self._turn)
        if (turn := self._turn) is None or event.turn_id != turn.id:
            return
        turn.end_seq = record.seq
        if isinstance(event, events.TurnEnded):
            turn.result, self._turn, self._calls = event.result, None, {}
        elif live:
            if isinstance(event, _GATE | events.AnswerRefused):
                turn.modes.append((record.seq, live.settings.mode))
            self._note_step(turn, record.seq, event, live.ceiling)
            self._note_call(record.seq, event, live.settings.mode)

    def _note_step(self, turn: RecordedTurn, seq: int, event: events.Event, ceiling: int | None) -> None:
        match event:
            case events.ModelReplied():
                self._calls = {call.id: RecordedCall(call) for call in event.message.calls}
                turn.steps.append(Step(seq, event, turn.fallbacks, list(self._calls.values()), ceiling))
                if any(call.name.startswith(STAND_IN_PREFIX) for call in event.message.calls):
                    turn.native = event.message.origin.provider if event.message.origin else turn.native
            case events.ModelFailed():
                turn.fallbacks += event.next == "fallback"
                turn.swayed |= event.next == "give_up"
            case events.ModelReported() if event.activity.kind in ("tool_result", "refusal", "step"):
                turn.native = event.provider
            case events.ChildEnded():
                turn.swayed |= any(denial.outcome != "denied" for denial in event.result.denials)
            case events.PlanProposed() if turn.steps:
                turn.steps[-1].plan = plan = RecordedCall(ToolCall(event.call_id, "plan", {}))
                plan.verdicts.append(Decided(seq, Verdict("ask", "mode:plan"), "plan"))
                self._calls = {event.call_id: plan}
            case events.AnswerRefused() if turn.steps:
                turn.steps[-1].sent_back = True
            case events.NoticesDelivered() | events.HookRan(point="post_session") if turn.steps:
                turn.steps[-1].waited = True

    def _note_call(self, seq: int, event: events.Event, mode: Mode) -> None:
        match event:
            case events.ToolDecided() if call := self._calls.get(event.call_id):
                if event.verdict.by == "steer":  # none is replayed, so this stands for the judge's answer
                    del call.verdicts[1:]
                call.verdicts.append(Decided(seq, event.verdict, mode))
                call.action = call.action or event.action
            case events.ApprovalRequested() if call := self._calls.get(event.call_id):
                call.asked = event.approval_id
            case events.ApprovalDecided():
                for call in self._calls.values():
                    if call.asked == event.approval_id:
                        call.decision = event
            case events.ToolStarted() if call := self._calls.get(event.call_id):
                call.started = True
            case events.ChildStarted() if call := self._calls.get(event.call_id):
                call.children.append(event)
            case events.ToolFinished() if call := self._calls.get(event.result.call_id):
                call.result, call.result_seq = event.result, seq
