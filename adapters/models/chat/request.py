"""Chat Completions requests."""

import re

import msgspec

from adapters.models.efforts import openai_levels
from adapters.models.encoder import Encoder, cache_mark, data_url, images_as_user_parts, name_and_arguments
from adapters.models.gemini.signatures import PLACEHOLDER_SIGNATURE, demands_signatures
from ports.messages import AssistantMessage, Image, Reasoning, Text, ToolResult
from ports.model import ModelRequest
from ports.providers import CallIdStyle
from ports.tools import ToolSpec
from ports.values import JsonObject

_NO_REASONING = " "  # servers that demand the field may take an empty one for missing
_REFUSES_MAX_TOKENS = re.compile(r"o\d|gpt-([5-9]|[12]\d)")
_BRIDGE = {"role": "assistant", "content": "Understood."}


class ChatEncoder(Encoder):
    def _id_style(self) -> CallIdStyle:
        style = self._target.provider.settings.call_ids
        return "plain" if style == "any" and self._target.serves("claude") else style

    def _cache_mark(self) -> JsonObject | None:
        return cache_mark(self._target.provider.settings.cache_ttl) if self._target.serves("claude") else None

    def _preamble(self, system: str, tools: list[ToolSpec]) -> JsonObject:
        if system:
            role = self._target.settings.system_role
            if role is None:
                role = "user" if self._target.model.startswith(("o1-mini", "o1-preview")) else "system"
            marked = [{"type": "text", "text": system, "cache_control": self._mark}]
            self._transcript.add({"role": role, "content": marked if self._mark else system})
        return {"tools": [{"type": "function", "function": msgspec.structs.asdict(tool)} for tool in tools]}

    def _options(self, request: ModelRequest) -> JsonObject:
        target, quirks = self._target, self._target.provider.settings
        options: JsonObject = {"model": target.model, "stream": True, **self._cache_key(request)}
        if quirks.stream_usage:
            options["stream_options"] = {"include_usage": True}
        if target.settings.max_output_tokens:
            usual = "max_completion_tokens" if _REFUSES_MAX_TOKENS.match(target.model) else "max_tokens"
            options[quirks.max_tokens_field or usual] = target.settings.max_output_tokens
        if effort := self._effort(request, openai_levels(target.model)):
            options[quirks.effort_field] = (
                {"effort": effort} if quirks.effort_field == "reasoning" else effort
            )
        return options

    def _add_user(self, parts: list[Text | Image]) -> None:
        blocks = [_block(part) for part in parts]
        add, last = self._transcript.add, self._transcript.last
        quirks = self._target.provider.settings
        if last.get("role") == "tool" and quirks.alternate_roles:
            add(_BRIDGE)
        elif last.get("role") == "user" and (quirks.alternate_roles or quirks.merge_user_messages):
            earlier = last["content"]
            blocks = ([_block(Text(earlier))] if isinstance(earlier, str) else earlier) + blocks
            add = self._transcript.replace_last
        add({"role": "user", "content": self._content(blocks)}, markable=bool(self._mark))

    def _add_results(self, results: list[ToolResult]) -> None:
        for result in results:
            content = self._content([_block(Text(result.text))])
            message = {"role": "tool", "tool_call_id": self._ids[result.call_id], "content": content}
            self._transcript.add(message, markable=bool(self._mark))
        if images := images_as_user_parts(results):
            self._add_user(images)

    def _content(self, blocks: list[JsonObject]) -> str | list[JsonObject]:
        """A plain string where that will do, since not every server takes a list."""
        if self._mark or any(block["type"] != "text" for block in blocks):
            return blocks
        return "\n\n".join(block["text"] for block in blocks)

    def _add_reply(self, reply: AssistantMessage, *, signed: bool) -> None:
        message: JsonObject = {"role": "assistant", "content": reply.text if reply.text.strip() else None}
        match self._target.provider.settings.reasoning_replay:
            case "native":
                message |= self._reasoning(reply, signed=signed)
            case "think_tags" if thought := _thought(reply).text.strip():
                message["content"] = f"<think>\n{thought}\n</think>\n{reply.text}"
        calls = [
            {
                "id": self._ids.assign(call),
                "type": "function",
                "function": name_and_arguments(call),
                **(call.native if signed and call.native else {}),
            }
            for call in reply.calls
        ]
        if calls:
            model = self._target.model.removeprefix("models/")
            if model.startswith("gemini-") and demands_signatures(model):
                calls[0].setdefault("extra_content", {"google": {"thought_signature": PLACEHOLDER_SIGNATURE}})
            message["tool_calls"] = calls
        self._transcript.add(message)

    def _reasoning(self, reply: AssistantMessage, *, signed: bool) -> JsonObject:
        thought, quirks = _thought(reply), self._target.provider.settings
        native = (thought.native or {}) if reply.origin == self._origin else {}
        field: str = quirks.reasoning_field
        if field == "auto":
            field = native.get("field") or (
                "reasoning_content" if self._target.serves("deepseek") else "none"
            )
        detailed = field == "reasoning_details"
        wanted = detailed if quirks.reasoning_details is None else quirks.reasoning_details
        if signed and wanted and native.get("details"):
            return {"reasoning_details": native["details"]}
        text_field = quirks.reasoning_text_field or ("reasoning" if detailed else field)
        if signed and thought.text and text_field != "none":
            return {text_field: thought.text}
        return {field: _NO_REASONING} if field == "reasoning_content" and reply.calls else {}


def _thought(reply: AssistantMessage) -> Reasoning:
    return next((part for part in reply.parts if isinstance(part, Reasoning)), Reasoning(""))


def _block(part: Text | Image) -> JsonObject:
    if isinstance(part, Text):
        return {"type": "text", "text": part.text}
    return {"type": "image_url", "image_url": {"url": data_url(part)}}
