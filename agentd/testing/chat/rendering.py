"""A scripted reply as a chat completion."""

import secrets
import time
from collections.abc import Iterator

from agentd.testing.chat.rules import must_return_reasoning
from agentd.testing.dialect import DONE, Frame, Role, event
from agentd.testing.failure import Failure
from agentd.testing.flavors import Flavor
from agentd.testing.gemini import errors as google
from agentd.testing.gemini import signing
from agentd.testing.openai_shared import error_object
from agentd.testing.request import Request
from ports.script import ScriptedCall, ScriptedReply, deltas
from ports.values import JsonObject


class Completion:
    def __init__(self, request: Request, reply: ScriptedReply, flavor: Flavor) -> None:
        self._request = request
        self._reply = reply
        self._flavor = flavor
        self._heading = {
            "id": f"chatcmpl-{secrets.token_hex(12)}",
            "created": int(time.time()),
            "model": request.model,
        }
        self._calls = [self._call(index, call) for index, call in enumerate(reply.calls)]
        # A server that demands reasoning back must have sent some.
        owed = "A tool is needed." if reply.calls and must_return_reasoning(request, flavor) else ""
        self._reasoning = reply.reasoning or owed

    def whole(self) -> JsonObject:
        text = self._reply.text
        message: JsonObject = {"role": "assistant", "content": text or (None if self._calls else "")}
        if self._reasoning:
            message |= self._reasoning_fields(self._reasoning)
        if text and isinstance(message["content"], list):
            message["content"].append({"type": "text", "text": text})
        if self._calls:
            message["tool_calls"] = self._calls
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": self._finish_reason()}
        return {**self._heading, "object": "chat.completion", "choices": [choice], "usage": self._usage()}

    def stream(self, failure: Failure | None) -> Iterator[Frame]:
        if self._flavor.comments:
            yield Frame(b": OPENROUTER PROCESSING\n\n", "opening")
        yield self._chunk({"role": "assistant", "content": ""}, "opening")
        for piece in deltas(self._reasoning):
            yield self._chunk(self._reasoning_fields(piece), "delta")
        for piece in deltas(self._reply.text):
            yield self._chunk({"content": piece}, "delta")
        for index, call in enumerate(self._calls):
            for fragment in self._call_fragments(index, call):
                yield self._chunk({"tool_calls": [fragment]}, "delta")
        yield from self._failing(failure) if failure else self._ending()

    def _ending(self) -> Iterator[Frame]:
        reason = None if self._flavor.finish_reasons == "none" else self._finish_reason()
        if self._flavor.usage_unasked:
            yield self._chunk({}, finish_reason=reason, usage=self._usage())
        else:
            yield self._chunk({}, finish_reason=reason)
            if (self._request.body.get("stream_options") or {}).get("include_usage"):
                yield self._chunk({}, choices=[], usage=self._usage())
        yield DONE

    def _failing(self, failure: Failure) -> Iterator[Frame]:
        match self._flavor.errors:
            case "openrouter":
                yield self._chunk({}, finish_reason="stop")
                yield self._chunk({}, error={"code": failure.status, "message": failure.message})
                yield DONE
            case "groq":
                yield event({"error": error_object(failure) | {"status_code": failure.status}}, name="error")
            case "google":
                yield event(google.body(failure))
            case _:
                yield event({"error": error_object(failure)})

    def _chunk(
        self, delta: JsonObject, role: Role = "other", finish_reason: str | None = None, **fields: object
    ) -> Frame:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish_reason}
        return event(
            {**self._heading, "object": "chat.completion.chunk", "choices": [choice], **fields}, role
        )

    def _reasoning_fields(self, text: str) -> JsonObject:
        if self._flavor.reasoning_field == "content":
            return {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}
        return {self._flavor.reasoning_field: text}

    def _call(self, index: int, call: ScriptedCall) -> JsonObject:
        rendered: JsonObject = {
            "id": self._call_id(index, call) if call.id is None else call.id,
            "type": "function",
            "function": {"name": call.name, "arguments": call.arguments_json},
        }
        if index == 0 and self._flavor.demands == "thought_signature":
            signature = signing.signature(self._request.model, [call.name])
            rendered["extra_content"] = {"google": {"thought_signature": signature}}
        return rendered

    def _call_id(self, index: int, call: ScriptedCall) -> str:
        match self._flavor.call_ids:
            case "nine":
                return secrets.token_hex(5)[:9]
            case "restarting":
                return f"functions.{call.name}:{index}"
            case "empty" if len(self._reply.calls) == 1:  # with no index either, several would run together
                return ""
        return f"call_{secrets.token_hex(12)}"

    def _call_fragments(self, index: int, call: JsonObject) -> Iterator[JsonObject]:
        style = self._flavor.call_deltas
        if style in ("whole", "unindexed"):
            yield {"index": index, **call} if style == "whole" else call
            return
        for position, piece in enumerate(["", *deltas(call["function"]["arguments"])]):
            if position == 0 or style == "repeated":
                yield {"index": index, **call, "function": {**call["function"], "arguments": piece}}
            else:
                yield {"index": index, "function": {"arguments": piece}}

    def _finish_reason(self) -> str:
        if self._reply.stop != "end":
            return "length" if self._reply.stop == "length" else "content_filter"
        return "tool_calls" if self._calls and self._flavor.finish_reasons != "stop_for_calls" else "stop"

    def _usage(self) -> JsonObject:
        usage = self._reply.usage_for(self._request.size)
        return {
            "prompt_tokens": usage.input_tokens,
            "completion_tokens": usage.output_tokens,
            "total_tokens": usage.input_tokens + usage.output_tokens,
            "prompt_tokens_details": {"cached_tokens": usage.cached_tokens},
            "completion_tokens_details": {"reasoning_tokens": usage.reasoning_tokens},
        }
