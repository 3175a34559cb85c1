"""Responses requests. Nothing is stored at the provider, so reasoning travels encrypted."""

from collections.abc import Sequence
from itertools import pairwise

import msgspec

from adapters.models.efforts import openai_levels
from adapters.models.encoder import (
    Encoder,
    data_url,
    is_blank,
    name_and_arguments,
    without_dangling_reasoning,
)
from adapters.models.target import Target
from ports.messages import AssistantMessage, Image, Reasoning, ReplyPart, Text, ToolCall, ToolResult
from ports.model import ModelRequest
from ports.tools import ToolSpec
from ports.values import JsonObject


class ResponsesEncoder(Encoder):
    messages_field = "input"

    def __init__(self, target: Target, request: ModelRequest) -> None:
        super().__init__(target, request)
        self._item_ids: set[str] = set()
        self._levels = openai_levels(target.model)
        self._may_reason = bool(target.settings.efforts or self._levels)

    def _preamble(self, system: str, tools: list[ToolSpec]) -> JsonObject:
        definitions = [
            {"type": "function", **msgspec.structs.asdict(tool), "strict": False} for tool in tools
        ]
        return {"tools": definitions, "instructions": system}

    def _options(self, request: ModelRequest) -> JsonObject:
        options: JsonObject = {"model": self._target.model, "stream": True, "store": False}
        if self._may_reason:
            options["include"] = ["reasoning.encrypted_content"]
        if limit := self._target.settings.max_output_tokens:
            options["max_output_tokens"] = limit
        if effort := self._effort(request, self._levels):
            options["reasoning"] = {"effort": effort, "summary": "auto"}
        return options | self._cache_key(request)

    def _add_user(self, parts: list[Text | Image]) -> None:
        self._transcript.add({"type": "message", "role": "user", "content": [_block(part) for part in parts]})

    def _add_results(self, results: list[ToolResult]) -> None:
        for result in results:
            output = (
                [_block(Text(result.text)), *map(_block, result.images)] if result.images else result.text
            )
            call_id = self._ids[result.call_id]
            self._transcript.add({"type": "function_call_output", "call_id": call_id, "output": output})

    def _add_reply(self, reply: AssistantMessage, *, signed: bool) -> None:
        parts = without_dangling_reasoning(reply.parts)
        linked = signed and self._claim_item_ids(parts)
        if not linked:
            # Some servers refuse a message between a call and its result.
            parts = [*(part for part in parts if isinstance(part, Text)), *reply.calls]
        for part in parts:
            native = dict(part.native) if signed and part.native else {}
            if not linked:
                native.pop("id", None)  # an item with an id needs the reasoning that came before it
            if isinstance(part, ToolCall):
                call = {
                    "type": "function_call",
                    "call_id": self._ids.assign(part),
                    **name_and_arguments(part),
                }
                self._transcript.add(call | native)
            elif not isinstance(part, Text):
                self._transcript.add(native)
            elif not is_blank(part):
                self._transcript.add(_message(part.text, native))

    def _claim_item_ids(self, parts: Sequence[ReplyPart]) -> bool:
        """Whether the items can go back as they came: reasoning, ids and all, or else none of those."""
        for part, follower in pairwise(parts):
            if isinstance(part, Reasoning):
                item = part.native or {}
                usable = not is_blank(follower) if item.get("encrypted_content") else item.get("content")
                if not usable:
                    return False
        ids = [str(part.native["id"]) for part in parts if part.native and "id" in part.native]
        if len(set(ids)) < len(ids) or not self._item_ids.isdisjoint(ids):
            return False
        self._item_ids.update(ids)
        return True


def _message(text: str, native: JsonObject) -> JsonObject:
    if "id" not in native:
        return {"type": "message", "role": "assistant", "content": text, **native}
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "role": "assistant", "status": "completed", "content": content, **native}


def _block(part: Text | Image) -> JsonObject:
    if isinstance(part, Text):
        return {"type": "input_text", "text": part.text}
    return {"type": "input_image", "image_url": data_url(part), "detail": "auto"}
