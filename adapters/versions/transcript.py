"""Which of a turn's events get a commit, and the lines that session.jsonl has gained by each."""

import json
import re
from collections.abc import Callable, Sequence
from typing import TypeAlias

from msgspec import Struct

from ports import events
from ports.messages import AssistantMessage, Image, Message, ToolCall, ToolResult, ToolResults, UserMessage
from ports.turns import TurnSettings

Render: TypeAlias = Callable[[Sequence[Message]], list[bytes]]
TRAILER = "AGENT2AGENT: "


class Unmirrored(Struct, frozen=True):
    digest: str | None = None  # of the file, when it was last written
    since_mirror: bytes = b""
    since_commit: bytes = b""


class Transcript:
    def __init__(self, turn_id: str, settings: TurnSettings, render: Render) -> None:
        self._turn_id, self._settings, self._render = turn_id, settings, render
        self.unmirrored = Unmirrored()
        self._reply: AssistantMessage | None = None
        self._results: dict[str, ToolResult] = {}
        self._compacted = False

    def prompted(self, prompt: UserMessage) -> str:
        self._add(self._render([prompt]))
        return "user (media)" if any(isinstance(part, Image) for part in prompt.parts) else "user"

    def enter(self, event: events.Event) -> str | None:
        """The name of the commit that is due."""
        match event:
            case events.ModelReplied(message=reply):
                self._reply, self._results = reply, {}
                self._add(self._render([reply]))
                return f"tool call ({_named(reply.calls)})" if reply.calls else None
            case events.ToolFinished(result=result):
                self._finished(result)
            case events.HistoryCompacted():
                self._compacted = True
            case events.HistoryMirrored():
                self.unmirrored = Unmirrored(event.digest, b"", self.unmirrored.since_commit)
                compacted, self._compacted = self._compacted, False
                return "compact" if compacted else None
            case events.TurnEnded(result=ended):
                chore = self._settings.chore
                return (
                    (chore or "assistant").replace("_", " ") if ended.answered else f"turn ({ended.status})"
                )
        return None

    def committed(self) -> None:
        self.unmirrored = Unmirrored(self.unmirrored.digest, self.unmirrored.since_mirror)

    def message(self, event: str) -> str:
        """The turn's id goes into the metadata, where wackypub passes over it."""
        chain = self._settings.call_chain(self._turn_id)
        chain["metadata"] = {**chain.get("metadata", {}), "turn_id": self._turn_id}
        return f"{event}\n{TRAILER}{json.dumps(chain, separators=(',', ':'))}\n"

    def _finished(self, result: ToolResult) -> None:
        self._results[result.call_id] = result
        if (reply := self._reply) and reply.calls and all(call.id in self._results for call in reply.calls):
            results = ToolResults(tuple(self._results[call.id] for call in reply.calls))
            self._add(self._render([reply, results])[1:])
            self._reply, self._results = None, {}

    def _add(self, lines: Sequence[bytes]) -> None:
        if self._settings.standing:  # the file is no other session's
            added, now = b"".join(line + b"\n" for line in lines), self.unmirrored
            self.unmirrored = Unmirrored(now.digest, now.since_mirror + added, now.since_commit + added)


def _named(calls: Sequence[ToolCall]) -> str:
    """The model chose these words, and must not get to write a line of the message."""
    names = (call.arguments.get("command") if call.name == "run_command" else call.name for call in calls)
    plain = (
        name if isinstance(name, str) and re.fullmatch(r"[\w.+-]{1,64}", name) else "?" for name in names
    )
    return ", ".join(list(dict.fromkeys(plain))[:8])
