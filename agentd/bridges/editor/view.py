"""What an editor is shown of a session, live or from its history."""

import time
from contextlib import suppress
from typing import Any

from acp import schema
from acp.agent.connection import AgentSideConnection

from agentd.bridges.editor import calls
from agentd.bridges.story import Beat, Call, CallEnd, Notice, Story, Words
from agentd.cli import terminal
from agentd.client._wire import Json
from ports.values import new_id

_OUTPUT_INTERVAL = 0.2  # seconds. Each update replaces the last, so it carries all that is shown


class View:
    def __init__(
        self, editor: AgentSideConnection, session_id: str, cwd: str, *, takes_notices: bool
    ) -> None:
        self._editor, self._session_id, self._cwd = editor, session_id, cwd
        self._takes_notices = takes_notices
        self.story = Story("")
        self._outputs: dict[str, tuple[str, float]] = {}  # by call: its tail, and when that was last sent

    def begin_turn(self, turn_id: str) -> None:
        self.story = Story(turn_id)

    async def end_turn(self) -> None:
        """So that nothing is left spinning."""
        left, self.story.open_calls, self._outputs = self.story.open_calls, {}, {}
        for call in left.values():
            await self._show(CallEnd(call, "No result was reported.", True))

    async def hear(self, item: Json) -> None:
        for beat in self.story.hear(item):
            await self._show(beat)
        match item:
            case {"type": "delta", "kind": "output", "call_id": call_id} if call_id in self.story.open_calls:
                await self._output(call_id, item["text"])
            case {"type": "tool.started", "data": {"call_id": call_id}} if call_id in self.story.open_calls:
                await self.send(schema.ToolCallProgress(tool_call_id=call_id, status="in_progress"))
            case {"type": "tool.finished", "data": {"result": {"name": "todo"}, "keep": dict(keep)}}:
                await self.send(calls.todo_plan(keep))

    async def user_said(self, message: Json) -> None:
        message_id = new_id("user")
        for part in message["parts"]:
            content = (
                schema.TextContentBlock(text=part["text"])
                if part["type"] == "text"
                else schema.ImageContentBlock(data=part["data"], mime_type=part["media_type"])
            )
            await self.send(schema.UserMessageChunk(content=content, message_id=message_id))

    async def notice(self, text: str, *, in_passing: bool = False) -> None:
        text = terminal.one_line(terminal.harmless(text), 1000)
        if self._takes_notices:
            await self.send(schema.SessionUpdateNotice(severity="warning", title=text))
        elif not in_passing:
            await self._say(Words("text", new_id("notice"), f"\n\n[agentd: {text}]\n\n"))

    async def send(self, update: Any) -> None:
        with suppress(ConnectionError):  # the editor has gone, and its turn is followed until it is cancelled
            await self._editor.session_update(self._session_id, update)

    async def _show(self, beat: Beat) -> None:
        match beat:
            case Words():
                await self._say(beat)
            case Call():
                await self.send(calls.started(beat, self._cwd))
            case CallEnd():
                self._outputs.pop(beat.call.id, None)
                await self.send(calls.ended(beat, self._cwd))
            case Notice():
                await self.notice(beat.text, in_passing=beat.in_passing)

    async def _say(self, words: Words) -> None:
        text = words.text
        if words.gap:
            text = f"\n\n[agentd: this was left out above]\n\n{words.gap}"
        elif words.replaces:
            text = f"\n\n[agentd: that reply broke off, and does not count]\n\n{text}"
        chunk = schema.AgentMessageChunk if words.kind == "text" else schema.AgentThoughtChunk
        await self.send(chunk(content=schema.TextContentBlock(text=text), message_id=words.message_id))

    async def _output(self, call_id: str, text: str) -> None:
        tail, sent_at = self._outputs.get(call_id, ("", -_OUTPUT_INTERVAL))
        tail, now = (tail + text)[-calls.LONGEST_OUTPUT - 1 :], time.monotonic()
        is_due = now - sent_at >= _OUTPUT_INTERVAL
        self._outputs[call_id] = tail, now if is_due else sent_at
        if is_due:
            await self.send(schema.ToolCallProgress(tool_call_id=call_id, content=calls.output(tail)))
