"""A scripted reply as a response object and its events."""

import itertools
import secrets
import time
from collections.abc import Iterator

from agentd.testing.dialect import DONE, Frame, Role, event
from agentd.testing.failure import Failure
from agentd.testing.flavors import Flavor
from agentd.testing.openai_shared import error_code
from agentd.testing.request import Request
from agentd.testing.responses.items import ItemId, encrypted_content
from agentd.testing.responses.tools import offered
from ports.script import ScriptedCall, ScriptedReply, deltas
from ports.values import JsonObject

_INCOMPLETE = {"length": "max_output_tokens", "refusal": "content_filter"}


class Response:
    def __init__(self, request: Request, reply: ScriptedReply, flavor: Flavor) -> None:
        self._request = request
        self._reply = reply
        self._flavor = flavor
        self._nonce = secrets.token_hex(8)
        self._created_at = int(time.time())
        self._sequence = itertools.count()
        self._status = "completed" if reply.stop == "end" else "incomplete"
        self._items = [
            {"id": self._id(prefix, index), **item} for index, (prefix, item) in enumerate(self._contents())
        ]
        if reply.reasoning and "reasoning.encrypted_content" in (request.body.get("include") or ()):
            self._items[0]["encrypted_content"] = encrypted_content(request.model, self._items[0]["id"])
        if reply.text or reply.calls:
            self._items[-1]["status"] = self._status

    def whole(self) -> JsonObject:
        usage = self._reply.usage_for(self._request.size)
        reason = _INCOMPLETE.get(self._reply.stop)
        return self._snapshot(self._status) | {
            "output": self._items,
            "incomplete_details": {"reason": reason} if reason else None,
            "usage": {
                "input_tokens": usage.input_tokens,
                "input_tokens_details": {"cached_tokens": usage.cached_tokens, "cache_write_tokens": 0},
                "output_tokens": usage.output_tokens,
                "output_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
                "total_tokens": usage.input_tokens + usage.output_tokens,
            },
        }

    def stream(self, failure: Failure | None) -> Iterator[Frame]:
        for name in ("created", "in_progress"):
            yield self._event(name, "opening", response=self._snapshot("in_progress"))
        for index, item in enumerate(self._items):
            yield self._event("output_item.added", output_index=index, item=_begun(item))
            yield from self._item_events(item, {"item_id": item["id"], "output_index": index})
            yield self._event("output_item.done", output_index=index, item=item)
        if failure:
            error = {"code": error_code(failure) or "server_error", "message": failure.message}
            yield self._event("failed", response=self._snapshot("failed") | {"error": error})
        else:
            yield self._event(self._status, response=self.whole())
        if not self._flavor.named_events:
            yield DONE

    def _contents(self) -> Iterator[tuple[str, JsonObject]]:
        reply = self._reply
        if reply.reasoning:
            yield "rs", {"type": "reasoning", "summary": [{"type": "summary_text", "text": reply.reasoning}]}
        if reply.text:
            part = {"type": "output_text", "text": reply.text, "annotations": [], "logprobs": []}
            phase = "commentary" if reply.calls else "final_answer"
            message = {"type": "message", "role": "assistant", "status": "completed", "phase": phase}
            yield "msg", {**message, "content": [part]}
        yield from map(self._call, reply.calls)

    def _call(self, call: ScriptedCall) -> tuple[str, JsonObject]:
        call_id = f"call_{secrets.token_hex(12)}" if call.id is None else call.id
        tool = dict(offered(self._request.body)).get(call.name, {})
        fields = {"status": "completed", "call_id": call_id, "name": tool.get("name", call.name)}
        if fields["name"] != call.name:
            fields["namespace"] = call.name.partition(".")[0]
        if tool.get("type") == "custom":
            return "ctc", {"type": "custom_tool_call", **fields, "input": call.arguments_json}
        return "fc", {"type": "function_call", **fields, "arguments": call.arguments_json}

    def _item_events(self, item: JsonObject, place: JsonObject) -> Iterator[Frame]:
        if item["type"] == "custom_tool_call":
            yield self._event("custom_tool_call_input.delta", "delta", **place, delta=item["input"])
            return
        if item["type"] == "function_call":
            for piece in deltas(item["arguments"]):
                yield self._event("function_call_arguments.delta", "delta", **place, delta=piece)
            yield self._event("function_call_arguments.done", **place, arguments=item["arguments"])
            return
        if item["type"] == "reasoning":
            part, part_event, text_event = (
                item["summary"][0],
                "reasoning_summary_part",
                "reasoning_summary_text",
            )
            place = text_place = {**place, "summary_index": 0}
        else:
            part, part_event, text_event = item["content"][0], "content_part", "output_text"
            place = {**place, "content_index": 0}
            text_place = {**place, "logprobs": []}
        yield self._event(f"{part_event}.added", **place, part={**part, "text": ""})
        for piece in deltas(part["text"]):
            yield self._event(f"{text_event}.delta", "delta", **text_place, delta=piece)
        yield self._event(f"{text_event}.done", **text_place, text=part["text"])
        yield self._event(f"{part_event}.done", **place, part=part)

    def _event(self, name: str, role: Role = "other", /, **fields: object) -> Frame:
        kind = f"response.{name}"
        payload = {"type": kind, "sequence_number": next(self._sequence), **fields}
        return event(payload, role, name=kind if self._flavor.named_events else None)

    def _id(self, prefix: str, index: int) -> str:
        stored = self._request.body.get("store") is not False
        return str(ItemId(prefix, self._nonce, stored, bool(self._reply.reasoning), index))

    def _snapshot(self, status: str) -> JsonObject:
        body = self._request.body
        return {
            "id": self._id("resp", 0),
            "object": "response",
            "created_at": self._created_at,
            "model": self._request.model,
            "status": status,
            "error": None,
            "incomplete_details": None,
            "output": [],
            "parallel_tool_calls": body.get("parallel_tool_calls") is not False,
            "tool_choice": body.get("tool_choice") or "auto",
            "tools": body.get("tools") or [],
            "usage": None,
        }


def _begun(item: JsonObject) -> JsonObject:
    if item["type"] != "reasoning":
        filled = "arguments" if "arguments" in item else "input"
        empty: JsonObject = {"content": []} if item["type"] == "message" else {filled: ""}
        return {**item, **empty, "status": "in_progress"}
    begun = {**item, "summary": []}
    if "encrypted_content" in item:  # as in the real API, only the finished item's copy verifies
        begun["encrypted_content"] = item["encrypted_content"][:-8]
    return begun
