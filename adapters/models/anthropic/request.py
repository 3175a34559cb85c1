"""Messages requests. Four cache marks at most: the tools, the system prompt, and two in the history."""

from adapters.models.anthropic.thinking import abilities
from adapters.models.encoder import Encoder, cache_mark, is_blank, without_dangling_reasoning
from adapters.models.identifiers import wire_name
from adapters.models.target import Target
from ports.messages import AssistantMessage, Image, Opaque, Reasoning, ReplyPart, Text, ToolCall, ToolResult
from ports.model import ModelRequest
from ports.tools import ToolSpec
from ports.values import JsonObject


class AnthropicEncoder(Encoder):
    def __init__(self, target: Target, request: ModelRequest) -> None:
        super().__init__(target, request)
        self._abilities = abilities(target)
        self._in_tool_turn = False
        # Budgeted thinking needs the open tool turn to start with a thinking block. It waits otherwise.
        self._may_budget = True

    def _cache_mark(self) -> JsonObject | None:
        return cache_mark(self._target.provider.settings.cache_ttl or "5m")

    def _preamble(self, system: str, tools: list[ToolSpec]) -> JsonObject:
        preamble: dict[str, list[JsonObject]] = {
            "tools": [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in tools
            ],
            "system": [_block(Text(system))] if system else [],
        }
        for blocks in preamble.values():
            if blocks and self._mark:
                blocks[-1]["cache_control"] = self._mark
        return preamble

    def _options(self, request: ModelRequest) -> JsonObject:
        options = {"model": self._target.model, "stream": True, "max_tokens": self._abilities.max_tokens}
        effort = self._effort(request, self._abilities.levels)
        return options | self._abilities.thinking(effort, may_budget=self._may_budget)

    def _add_user(self, parts: list[Text | Image]) -> None:
        self._transcript.add({"role": "user", "content": [_block(part) for part in parts]}, markable=True)

    def _add_results(self, results: list[ToolResult]) -> None:
        blocks = [
            {
                "type": "tool_result",
                "tool_use_id": self._ids[result.call_id],
                "content": [_block(Text(result.text)), *map(_block, result.images)]
                if result.images
                else result.text,
                **({"is_error": True} if result.is_error else {}),
            }
            for result in results
        ]
        self._transcript.add({"role": "user", "content": blocks}, markable=True)

    def _add_reply(self, reply: AssistantMessage, *, signed: bool) -> None:
        parts = without_dangling_reasoning(reply.parts)
        blocks = [block for part in parts if (block := self._reply_block(part, signed=signed))]
        self._transcript.add({"role": "assistant", "content": blocks})
        if not reply.calls:
            self._may_budget = True
        elif not self._in_tool_turn:
            self._may_budget = blocks[0]["type"] in ("thinking", "redacted_thinking")
        elif not signed:
            self._may_budget = False
        self._in_tool_turn = bool(reply.calls)

    def _reply_block(self, part: ReplyPart, *, signed: bool) -> JsonObject | None:
        match part:
            case Text():
                return None if is_blank(part) else _block(part)
            case ToolCall():
                call_id = self._ids.assign(part)
                return {
                    "type": "tool_use",
                    "id": call_id,
                    "name": wire_name(part.name),
                    "input": part.arguments,
                }
            case Reasoning(native={"type": "redacted_thinking"}) | Opaque() if signed:
                return part.native
            # Compatible servers sign nothing, yet want their thinking back.
            case Reasoning(native={"signature": signature}) if signed:
                if signature or not self._abilities.is_claude:
                    return {"type": "thinking", "thinking": part.text, "signature": signature}
        return None


def _block(part: Text | Image) -> JsonObject:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
