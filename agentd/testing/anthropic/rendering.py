"""A scripted reply as an Anthropic message and its events."""

import secrets
from collections.abc import Iterator

from agentd.testing.anthropic import errors, signing
from agentd.testing.dialect import Frame, Role, event
from agentd.testing.failure import Failure
from agentd.testing.request import Request
from agentd.testing.shape import Node
from ports.script import ScriptedReply, deltas
from ports.values import JsonObject

_STOP_REASONS = {"length": "max_tokens", "refusal": "refusal"}


def whole(request: Request, reply: ScriptedReply) -> JsonObject:
    usage = reply.usage_for(request.size)
    return {
        "id": f"msg_{secrets.token_hex(12)}",
        "type": "message",
        "role": "assistant",
        "model": request.model,
        "content": list(_blocks(Node(request.body), reply)),
        "stop_reason": _STOP_REASONS.get(reply.stop, "tool_use" if reply.calls else "end_turn"),
        "stop_sequence": None,
        "usage": {
            "input_tokens": usage.input_tokens - usage.cached_tokens,
            "cache_creation_input_tokens": 0,
            "cache_read_input_tokens": usage.cached_tokens,
            "output_tokens": usage.output_tokens,
            "output_tokens_details": {"thinking_tokens": usage.reasoning_tokens},
        },
    }


def stream(request: Request, reply: ScriptedReply, failure: Failure | None) -> Iterator[Frame]:
    message = whole(request, reply)
    usage = message["usage"]
    early_usage = {**usage, "output_tokens": min(1, usage["output_tokens"]), "output_tokens_details": None}
    begun: JsonObject = {**message, "content": [], "stop_reason": None, "usage": early_usage}
    yield _event("message_start", "opening", message=begun)
    yield _event("ping", "opening")
    arguments = (call.arguments_json for call in reply.calls)
    for index, block in enumerate(message["content"]):
        empty: JsonObject
        match block["type"]:
            case "thinking":
                empty, kind, field = {"thinking": "", "signature": ""}, "thinking_delta", "thinking"
            case "text":
                empty, kind, field = {"text": ""}, "text_delta", "text"
            case _:
                empty, kind, field = {"input": {}}, "input_json_delta", "partial_json"
        yield _event("content_block_start", index=index, content_block={**block, **empty})
        for piece in deltas(block[field] if field in block else next(arguments)):
            yield _event("content_block_delta", "delta", index=index, delta={"type": kind, field: piece})
        if "signature" in block:
            signature = {"type": "signature_delta", "signature": block["signature"]}
            yield _event("content_block_delta", index=index, delta=signature)
        yield _event("content_block_stop", index=index)
    if failure:
        yield event(errors.body(failure), name="error")
        return
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield _event("message_delta", delta=ending, usage=usage)
    yield _event("message_stop")


def _blocks(body: Node, reply: ScriptedReply) -> Iterator[JsonObject]:
    # Under a budget the client must return a thinking block with its calls, so it must get one.
    if reply.reasoning or (reply.calls and body["thinking"]["type"].value == "enabled"):
        signature = signing.signature(body, reply.reasoning)
        yield {"type": "thinking", "thinking": reply.reasoning, "signature": signature}
    if reply.text:
        yield {"type": "text", "text": reply.text}
    for call in reply.calls:
        call_id = f"toolu_{secrets.token_hex(12)}" if call.id is None else call.id
        yield {"type": "tool_use", "id": call_id, "name": call.name, "input": call.parsed_arguments or {}}


def _event(name: str, role: Role = "other", **fields: object) -> Frame:
    return event({"type": name, **fields}, role, name=name)
