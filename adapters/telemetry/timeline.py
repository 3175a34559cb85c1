"""One turn's spans, as a fold over its events. So any process can end a span that another began."""

from dataclasses import dataclass

import msgspec

from adapters.telemetry import conventions as names
from adapters.telemetry.span import Attributes, Span
from ports import events
from ports.messages import ToolResult
from ports.records import Record
from ports.turns import Result

_MARKED = (
    events.TurnStarted,
    events.TurnParked,
    events.TurnWaiting,
    events.TurnSuspended,
    events.TurnResumed,
)
_OTHERS = (events.TurnAccepted, events.TurnEnded, events.ModelReplied)
_OF_CALLS = (events.ToolDecided, events.ToolStarted, events.ToolFinished)
_OF_APPROVALS = (events.ApprovalRequested, events.ApprovalDecided)
FOLDED_TYPES = frozenset(kind.type for kind in (*_MARKED, *_OTHERS, *_OF_CALLS, *_OF_APPROVALS))

_MOST_MARKS = 128


@dataclass(slots=True)
class _Call:
    named: str = "unknown"  # by the model
    tool: str = "unknown"  # until the gate knows it: a name that the model made up could say anything
    verdict: str = "not_run"
    started: float | None = None
    interrupted: bool = False
    arguments: str = ""


class Timeline:
    def __init__(self, session_id: str, accepted: events.TurnAccepted, at: float, *, content: bool) -> None:
        self._turn_id, self._settings, self._start = accepted.turn_id, accepted.settings, at
        self._common: Attributes = {names.SESSION: session_id, names.TURN_ID: accepted.turn_id}
        self._prompt = names.messages("user", accepted.prompt.text) if content else None
        self._marks: list[tuple[str, float]] = []
        self._calls: dict[str, _Call] = {}
        self._waits: dict[str, Span] = {}

    @property
    def _was_waiting(self) -> bool:
        return [kind for kind, _ in self._marks[-2:-1]] == [events.TurnWaiting.type]

    def enter(self, record: Record) -> list[Span]:
        """The spans that end with this record."""
        event, at = record.event, record.at
        if isinstance(event, _MARKED) and len(self._marks) < _MOST_MARKS:
            self._marks.append((record.type, at))
        match event:
            case events.TurnResumed():
                for call in self._calls.values():
                    call.interrupted = call.started is not None and not self._was_waiting
            case events.ModelReplied(message=message):
                self._calls = {
                    call.id: _Call(call.name, arguments=self._shown(call.arguments)) for call in message.calls
                }
            case events.ToolDecided(call_id=call_id, verdict=verdict, action=action):
                call = self._calls.setdefault(call_id, _Call())
                if action or verdict.by == "tool":  # the second: it exists, and refused its arguments
                    call.tool = action.tool if action else call.named
                call.verdict = "not_run" if verdict.outcome in ("allowed", "ask") else verdict.outcome
            case events.ToolStarted(call_id=call_id):
                call = self._calls.setdefault(call_id, _Call())
                call.started, call.interrupted = call.started or at, False
            case events.ToolFinished(result=result):
                return [self._tool(result, at)]
            case events.ApprovalRequested():
                self._waits[event.approval_id] = self._wait(event, at)
            case events.ApprovalDecided() if event.approval_id in self._waits:
                return [self._end_wait(event.approval_id, "lapsed" if event.lapsed else event.decision, at)]
            case events.TurnEnded(result=ended):
                left = [self._end_wait(approval, "withdrawn", at) for approval in list(self._waits)]
                return [*left, self._turn(ended, at)]
        return []

    def _turn(self, result: Result, at: float) -> Span:
        settings, agent = self._settings, self._settings.agent or "agentd"
        attributes = self._common | {names.AGENT: agent, names.MODE: settings.mode}
        attributes |= {names.STATUS: result.status, names.STEPS: result.steps}
        attributes |= names.of_model(settings.models[0].name) if settings.models else {}
        span = Span(names.TURN, agent, settings.trace, (self._turn_id,), (), self._start, at, attributes)
        span.usage, span.marks = result.usage, self._marks
        if result.status not in ("completed", "cancelled"):
            span.error = result.error.kind if result.error else result.status
        if self._prompt is not None:
            answer = names.messages("assistant", result.text, finish_reason="error" if span.error else "stop")
            span.content = {names.INPUT: self._prompt, names.OUTPUT: answer}
            span.message = names.clipped(result.error.message) if result.error else None
        return span

    def _tool(self, result: ToolResult, at: float) -> Span:
        call = self._calls.pop(result.call_id, _Call())
        if call.started is None:
            outcome = call.verdict
        else:
            outcome = "interrupted" if call.interrupted else "error" if result.is_error else "ok"
        span = self._child(names.TOOL, call.tool, result.call_id, call.started or at, at)
        span.attributes |= {names.CALL_ID: result.call_id, names.OUTCOME: outcome}
        span.error = None if outcome == "ok" else outcome
        if self._prompt is not None:
            span.content = {names.ARGUMENTS: call.arguments, names.RESULT: names.clipped(result.text)}
        return span

    def _wait(self, asked: events.ApprovalRequested, at: float) -> Span:
        span = self._child(names.APPROVAL, asked.tool, asked.approval_id, at, at)
        span.attributes |= {names.CALL_ID: asked.call_id, names.APPROVAL_ID: asked.approval_id}
        span.attributes[names.APPROVAL_KIND] = asked.kind
        return span

    def _end_wait(self, approval_id: str, decision: str, at: float) -> Span:
        span = self._waits.pop(approval_id)
        span.end, span.attributes[names.DECISION] = at, decision
        return span

    def _child(self, operation: str, tool: str, name: str, start: float, end: float) -> Span:
        turn, attributes = (self._turn_id,), self._common | {names.TOOL_NAME: tool}
        return Span(operation, tool, self._settings.trace, (*turn, name), turn, start, end, attributes)

    def _shown(self, arguments: object) -> str:
        return "" if self._prompt is None else names.clipped(msgspec.json.encode(arguments).decode())
