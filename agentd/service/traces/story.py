"""One turn's node, as a fold over its events."""

import msgspec

from agentd.service.traces.shapes import TraceCall, TraceNode, TraceStep, clipped, moment
from agentd.service.traces.stopwatch import Stopwatch
from ports import events
from ports.activity import Activity
from ports.journal import Journal, TurnInfo
from ports.messages import Reasoning
from ports.turns import Result, TurnSettings
from ports.values import JsonObject

TEXT_BY_DETAIL = (0, 300, 300, 2000, 50_000)  # characters
NAME = 100
_BULKY = (events.ContextChanged.type, events.MessageImported.type)  # and they tell nothing here
_STEP_BYTES = 350  # of JSON around its texts, or around a call's
_MOST_BYTES_A_CHARACTER = 6


class Story:
    def __init__(self, turn: TurnInfo, settings: TurnSettings, detail: int, room: int) -> None:
        """`room` is in bytes, for its texts and its timeline."""
        self.node = _bare_node(turn, settings)
        self.started: dict[str, tuple[events.ChildStarted, float]] = {}  # its children, by turn
        self.ended: dict[str, tuple[Result, float]] = {}
        self._turn, self._detail, self._room = turn, detail, room
        self._longest = min(TEXT_BY_DETAIL[detail], max(1, room // (4 * _MOST_BYTES_A_CHARACTER)))
        self._watch = Stopwatch(settings.parent.at) if settings.parent else None
        self._calls: dict[str, TraceCall] = {}
        self._running: dict[str, float] = {}
        self._reported: list[TraceCall] = []  # a vendor's own calls, on the way to its reply
        self._model_seconds = 0.0

    async def read(self, journal: Journal, now: float) -> None:
        """Raises NotFound if its session has been deleted meanwhile."""
        node, after = self.node, self._turn.after
        while node.ended_at is None and (page := await journal.read(node.session_id, after)):
            after = page[-1].seq
            for record in page:
                if node.ended_at is None and record.type not in _BULKY:
                    self._enter(record.event, record.at)
        if watch := self._watch:
            if node.ended_at is None and not self._turn.has_ended:
                watch.run_on(now, is_running=node.status == "running")
            node.started_at, node.seconds, node.time = moment(watch.start), watch.seconds, watch.split
        for call_id, since in self._running.items():
            self._calls[call_id].seconds = round(max(0, now - since), 6)

    def _enter(self, event: events.Event, at: float) -> None:
        node = self.node
        if event.turn_id != node.turn_id:
            return
        self._watch = self._watch or Stopwatch(at)
        self._watch.enter(event, at)
        if usage := events.usage_in(event):
            node.usage += usage
        match event:
            case events.TurnAccepted():
                node.prompt = self._text(event.prompt.text, 1)
            case events.ModelReplied():
                self._replied(event, at, self._watch.spent["model"])
            case events.ModelReported():
                self._note_activity(event.activity, at)
            case events.ToolDecided() if call := self._calls.get(event.call_id):
                if event.verdict.outcome in ("denied", "rejected", "blocked"):
                    call.outcome = event.verdict.outcome
            case events.TurnResumed():  # only children go on meanwhile; any other call was cut off
                self._running = {k: since for k, since in self._running.items() if self._calls[k].children}
            case events.ToolStarted():
                self._start(event.call_id, at)
            case events.ToolFinished(result=answered):
                self._finish(answered.call_id, answered.text, answered.is_error, at)
            case events.ChildStarted():
                self.started[event.child_turn] = (event, at)
                if call := self._calls.get(event.call_id):
                    call.children += (event.child_turn,)
            case events.ChildEnded():
                self.ended[event.result.turn_id] = (event.result, at)
            case events.TurnEnded(result=result):
                node.ended_at, node.answer = moment(at), self._text(result.text, 1, always=True)
                note_result(node, result)

    def _replied(self, event: events.ModelReplied, at: float, model_seconds: float) -> None:
        node, message = self.node, event.message
        node.steps += 1
        if origin := message.origin:
            node.model = clipped(f"{origin.provider}/{origin.model}", NAME)
        seconds, self._model_seconds = model_seconds - self._model_seconds, model_seconds
        if self._detail < 2:
            return
        if self._room <= 0:
            node.omitted_steps += 1
            return
        self._room -= _STEP_BYTES
        made = [self._call(call.id, call.name, call.arguments) for call in message.calls]
        calls, self._reported = [*self._reported, *filter(None, made)], []
        thoughts = "\n".join(part.text for part in message.parts if isinstance(part, Reasoning))
        texts = self._text(message.text, 3), self._text(thoughts, 4)
        step = TraceStep(node.steps, moment(at), round(seconds, 6), node.model, event.usage, calls, *texts)
        node.timeline.append(step)

    def _note_activity(self, seen: Activity, at: float) -> None:
        self.node.steps += seen.kind == "step"
        if self._detail < 2 or seen.call_id is None:
            return
        call_id = clipped(seen.call_id, NAME)
        if seen.kind == "tool_call" and (call := self._call(call_id, seen.tool or "", seen.arguments or {})):
            self._reported.append(call)
            self._start(call_id, at)
        elif seen.kind == "tool_result":
            self._finish(call_id, seen.text, seen.is_error, at)

    def _call(self, call_id: str, tool: str, arguments: JsonObject) -> TraceCall | None:
        if self._room <= 0:
            return None
        shown = self._text(msgspec.json.encode(arguments).decode(), 2) or ""
        call = self._calls[call_id] = TraceCall(call_id, clipped(tool, NAME), shown)
        self._room -= _STEP_BYTES + len(msgspec.json.encode((call.call_id, call.tool)))
        return call

    def _start(self, call_id: str, at: float) -> None:
        if call := self._calls.get(call_id):
            call.outcome = "running"
            self._running.setdefault(call_id, at)

    def _finish(self, call_id: str, text: str, is_error: bool, at: float) -> None:
        if (call := self._calls.pop(call_id, None)) is None:
            return
        if call.outcome in ("pending", "running"):
            call.outcome = "error" if is_error else "ok"
        if (since := self._running.pop(call_id, None)) is not None:
            call.seconds = round(max(0, at - since), 6)
        call.result = self._text(text, 3)

    def _text(self, text: str, from_detail: int, *, always: bool = False) -> str | None:
        if self._detail < from_detail or not text:
            return None
        shown = clipped(text, self._longest if always or self._room > 0 else 1)
        self._room -= len(msgspec.json.encode(shown))
        return shown


def note_result(node: TraceNode, result: Result) -> None:
    node.status, node.steps = result.status, result.steps
    node.error = clipped(result.error.message, 3 * NAME) if result.error else None


def _bare_node(turn: TurnInfo, settings: TurnSettings) -> TraceNode:
    node = TraceNode(turn_id=turn.turn_id, session_id=turn.session_id, status=turn.status)
    node.trace_id, node.agent = settings.trace_id(turn.turn_id), settings.agent
    node.label = clipped(settings.agent or "turn", NAME)
    node.model = clipped(settings.models[0].name, NAME) if settings.models else None
    if parent := settings.parent:
        node.parent, node.call_id, node.background = parent.turn_id, parent.call_id, parent.background
        node.kind, node.label = "peer" if parent.peer else "subagent", clipped(parent.label, NAME)
    return node
