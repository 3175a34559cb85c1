"""A scripted reply as Gemini's response, whole or in chunks."""

import secrets
from collections.abc import Callable, Iterator

from agentd.testing.dialect import Frame, event
from agentd.testing.failure import Failure
from agentd.testing.gemini import errors, signing
from agentd.testing.request import Request
from ports.script import ScriptedReply, deltas
from ports.values import JsonObject

_FINISH_REASONS = {"end": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}
_EOL = b"\r\n"


def whole(request: Request, reply: ScriptedReply) -> object:
    parts = list(_parts(request.model, reply, lambda text: [text] if text else []))
    if reply.text:
        parts[-1] |= _text_signature(request.model, reply)
    response = _last_chunk(request, reply, secrets.token_hex(11), parts)
    # Without `alt=sse`, the streaming method answers with an array.
    return [response] if ":streamGenerateContent" in request.path else response


def stream(request: Request, reply: ScriptedReply, failure: Failure | None) -> Iterator[Frame]:
    response_id = secrets.token_hex(11)
    prompt_tokens = reply.usage_for(request.size).input_tokens
    early_usage = {"promptTokenCount": prompt_tokens, "totalTokenCount": prompt_tokens}
    parts = list(_parts(request.model, reply, deltas))
    for part in parts:
        yield event(_chunk(request, response_id, [part], early_usage), "delta", eol=_EOL)
    if failure:
        yield event(errors.body(failure), eol=_EOL)
    else:
        closing = [{"text": "", **_text_signature(request.model, reply)}] if parts else []
        yield event(_last_chunk(request, reply, response_id, closing), eol=_EOL)


def _is_malformed(reply: ScriptedReply) -> bool:
    """Arguments travel as an object here, so broken ones never reach the client."""
    return reply.fault == "malformed_call" or any(call.parsed_arguments is None for call in reply.calls)


def _parts(model: str, reply: ScriptedReply, split: Callable[[str], list[str]]) -> Iterator[JsonObject]:
    yield from ({"text": piece, "thought": True} for piece in split(reply.reasoning))
    yield from ({"text": piece} for piece in split(reply.text))
    for index, call in enumerate(() if _is_malformed(reply) else reply.calls):
        part: JsonObject = {"functionCall": {"name": call.name, "args": call.parsed_arguments}}
        if call.id:
            part["functionCall"]["id"] = call.id
        if index == 0:
            part["thoughtSignature"] = signing.signature(model, [call.name, call.parsed_arguments])
        yield part


def _text_signature(model: str, reply: ScriptedReply) -> JsonObject:
    return {"thoughtSignature": signing.signature(model, None)} if reply.reasoning and not reply.calls else {}


def _last_chunk(
    request: Request, reply: ScriptedReply, response_id: str, parts: list[JsonObject]
) -> JsonObject:
    usage = reply.usage_for(request.size)
    counts = {
        "promptTokenCount": usage.input_tokens,
        "cachedContentTokenCount": usage.cached_tokens,
        "candidatesTokenCount": usage.output_tokens - usage.reasoning_tokens,
        "thoughtsTokenCount": usage.reasoning_tokens,
        "totalTokenCount": usage.input_tokens + usage.output_tokens,
    }
    chunk = _chunk(request, response_id, parts, {name: count for name, count in counts.items() if count})
    malformed = reply.stop == "end" and _is_malformed(reply)
    chunk["candidates"][0]["finishReason"] = (
        "MALFORMED_FUNCTION_CALL" if malformed else _FINISH_REASONS[reply.stop]
    )
    return chunk


def _chunk(request: Request, response_id: str, parts: list[JsonObject], usage: JsonObject) -> JsonObject:
    content = {"role": "model", "parts": parts} if parts else {"role": "model"}
    return {
        "candidates": [{"content": content, "index": 0}],
        "usageMetadata": usage,
        "modelVersion": request.model,
        "responseId": response_id,
    }
