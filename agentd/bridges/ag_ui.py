"""`--output ag-ui`: one turn as AG-UI events, a JSON object a line."""

import json
import time
from collections.abc import Callable, Iterator

from ag_ui import core as ui

from agentd.bridges.story import Beat, Call, CallEnd, Notice, Step, Story, Words, WordsEnd, as_own
from agentd.client._wire import Json

_REASONS = {"call": "tool_call", "question": "input_required", "plan": "confirmation"}
_PASSED_ON = ("approval.requested", "approval.decided", "mode.changed")


class AgUiRun:
    def __init__(self, write: Callable[[Json], None]) -> None:
        self._write = write
        self._story: Story | None = None
        self._step: str | None = None
        self._message: Words | None = None  # at most one is open, which older consumers insist on
        self._open_id = ""
        self._stretches: dict[str, list[str]] = {}  # by kind: the ids that its current message was told under
        self._waiting: dict[str, Json] = {}
        self._is_over = False

    def joined(self, turn: Json, *, late: bool) -> None:
        if self._story is None:
            self._story = Story(turn["turn_id"])
            ids = {"thread_id": turn["session_id"], "run_id": turn["turn_id"]}
            self._emit(ui.RunStartedEvent(**ids, protocol_version=ui.PROTOCOL_VERSION))
        if late:
            self._story.joined_late()

    def hear(self, item: Json) -> None:
        assert self._story is not None
        for beat in self._story.hear(item):
            self._emit(*self._events(beat))
        item = as_own(item)
        data = item.get("data", {})
        if item["type"] in _PASSED_ON:
            self._emit(ui.CustomEvent(name=f"agentd.{item['type']}", value=data))
        if item["type"] == "approval.requested":
            self._waiting[data["approval_id"]] = data
        elif item["type"] == "approval.decided":
            self._waiting.pop(data["approval_id"], None)

    def finish(self, result: Json) -> None:
        status, error, usage = result["status"], result["error"], [_usage(result["usage"])]
        outcome = self._outcome(result) if self._story else None
        if outcome is None:
            message = error["message"] if error else f"the turn ended as {status}"
            self._end(
                ui.RunErrorEvent(message=message, code=status, usage=usage, metadata={"result": result})
            )
        else:
            ids = {"thread_id": result["session_id"], "run_id": result["turn_id"]}
            self._end(ui.RunFinishedEvent(**ids, outcome=outcome, result=result, usage=usage))

    def refuse(self, error: Exception) -> None:
        self._end(ui.RunErrorEvent(message=str(error), code="refused"))

    def abandon(self) -> None:
        self._end(
            ui.RunErrorEvent(message="no longer following the turn, which may go on", code="interrupted")
        )

    def _outcome(self, result: Json) -> ui.RunFinishedOutcome | None:
        match result["status"]:
            case "completed":
                return ui.RunFinishedSuccessOutcome()
            case "parked" if self._waiting:
                return ui.RunFinishedInterruptOutcome(interrupts=[*map(_interrupt, self._waiting.values())])
            case "cancelled" if (result["error"] or {}).get("kind") != "interrupted":  # so it is confirmed
                return ui.RunFinishedCancelledOutcome()
        return None

    def _end(self, event: ui.BaseEvent) -> None:
        if not self._is_over:
            self._is_over = True
            self._emit(*self._close_step(), event)

    def _events(self, beat: Beat) -> Iterator[ui.BaseEvent]:
        match beat:
            case Step():
                yield from self._close_step()
                self._step = f"step {beat.number}"
                yield ui.StepStartedEvent(step_name=self._step)
            case Words():
                yield from self._words(beat)
            case WordsEnd():
                self._stretches.pop(beat.kind, None)
                if self._message and self._message.kind == beat.kind:
                    yield from self._close_message()
            case Call():
                yield from self._close_message()
                yield ui.ToolCallStartEvent(tool_call_id=beat.id, tool_call_name=beat.name)
                yield ui.ToolCallArgsEvent(tool_call_id=beat.id, delta=json.dumps(beat.arguments))
                yield ui.ToolCallEndEvent(tool_call_id=beat.id)
            case CallEnd():
                yield ui.ToolCallResultEvent(
                    message_id=f"{beat.call.id}-result",
                    tool_call_id=beat.call.id,
                    content=beat.text,
                    role="tool",
                    metadata={"isError": beat.is_error},
                )
            case Notice():
                yield ui.CustomEvent(name="agentd.notice", value={"text": beat.text})

    def _words(self, words: Words) -> Iterator[ui.BaseEvent]:
        if words.replaces:
            yield from self._close_message()
            for message_id in self._stretches.pop(words.kind, ()):
                yield ui.CustomEvent(name="agentd.discarded", value={"messageId": message_id})
        if not words.text:
            return
        ids = self._stretches.setdefault(words.kind, [])
        if not (self._message and self._message.message_id == words.message_id):
            yield from self._close_message()
            # A message that has ended cannot go on under its id.
            ids.append(f"{words.message_id}.{len(ids)}" if ids else words.message_id)
            self._message = words
            if words.kind == "text":
                yield ui.TextMessageStartEvent(message_id=ids[-1], role="assistant")
            else:
                yield ui.ReasoningStartEvent(message_id=ids[-1])
                yield ui.ReasoningMessageStartEvent(message_id=ids[-1])
            self._open_id = ids[-1]
        content = ui.TextMessageContentEvent if words.kind == "text" else ui.ReasoningMessageContentEvent
        yield content(message_id=ids[-1], delta=words.text)

    def _close_message(self) -> Iterator[ui.BaseEvent]:
        message, self._message = self._message, None
        if message and message.kind == "text":
            yield ui.TextMessageEndEvent(message_id=self._open_id)
        elif message:
            yield ui.ReasoningMessageEndEvent(message_id=self._open_id)
            yield ui.ReasoningEndEvent(message_id=self._open_id)

    def _close_step(self) -> Iterator[ui.BaseEvent]:
        yield from self._close_message()
        step, self._step = self._step, None
        if step:
            yield ui.StepFinishedEvent(step_name=step)

    def _emit(self, *events: ui.BaseEvent) -> None:
        for event in events:
            event.timestamp = time.time_ns() // 1_000_000
            self._write(event.model_dump(by_alias=True))


def _interrupt(approval: Json) -> ui.Interrupt:
    return ui.Interrupt(
        id=approval["approval_id"],
        reason=_REASONS[approval["kind"]],
        message=approval["arguments"]["question"] if approval["kind"] == "question" else approval["reason"],
        tool_call_id=approval["call_id"],
        expires_at=approval["expires_at"],
    )


def _usage(usage: Json) -> ui.TokenUsage:
    return ui.TokenUsage(
        input_tokens=usage["input_tokens"],
        output_tokens=usage["output_tokens"],
        total_tokens=usage["input_tokens"] + usage["output_tokens"],
        reasoning_tokens=usage["reasoning_tokens"],
        cached_input_tokens=usage["cached_tokens"],
    )
