"""Invented streams in each dialect. Each is a list of events, so that a test can cut it short."""

import json

APIS = ("openai-chat", "openai-responses", "anthropic", "gemini")
DONE = b"data: [DONE]\n\n"


def event(value):
    return f"data: {json.dumps(value)}\n\n".encode()


def chat_delta(finish_reason=None, **delta):
    return event({"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]})


def gemini_parts(*parts, **candidate):
    return event({"candidates": [{"content": {"role": "model", "parts": parts}, **candidate}]})


def stream(api, *text, thought=None, calls=(), stop="end", usage=(100, 40, 20, 5)):
    """`calls` are (id, name, argument text). `usage` is input, cached, output and reasoning, or None."""
    return _BUILDERS[api](text, thought, calls, stop, usage)


def opening(api, *text):
    """A stream up to and including its last text delta."""
    return stream(api, *text)[: {"openai-chat": 0, "gemini": 0}.get(api, 2) + len(text)]


def _openai_usage(sent, received, usage):
    return usage and {
        sent: usage[0],
        f"{sent}_details": {"cached_tokens": usage[1]},
        received: usage[2],
        f"{received}_details": {"reasoning_tokens": usage[3]},
    }


def _chat(text, thought, calls, stop, usage):
    events = [chat_delta(reasoning_content=thought)] if thought else []
    events += [chat_delta(content=piece) for piece in text]
    for index, (call_id, name, arguments) in enumerate(calls):
        first = {"index": index, "id": call_id, "function": {"name": name, "arguments": arguments[:3]}}
        rest = {"index": index, "function": {"arguments": arguments[3:]}}
        events += [chat_delta(tool_calls=[first]), chat_delta(tool_calls=[rest])]
    reason = {"end": "stop", "calls": "tool_calls", "length": "length", "refusal": "content_filter"}[stop]
    totals = event({"choices": [], "usage": _openai_usage("prompt_tokens", "completion_tokens", usage)})
    return [*events, chat_delta(reason), totals, DONE]


def _responses(text, thought, calls, stop, usage):
    items = []
    if thought:
        summary = [{"type": "summary_text", "text": thought}]
        item = {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": "SIGNED"}
        items.append((item, "reasoning_summary_text", [thought]))
    if text:
        content = [{"type": "output_text", "text": "".join(text)}]
        items.append(({"type": "message", "id": "msg_1", "content": content}, "output_text", text))
    for number, (call_id, name, arguments) in enumerate(calls):
        item = {"type": "function_call", "id": f"fc_{number}", "call_id": call_id, "name": name}
        items.append((item | {"arguments": arguments}, "function_call_arguments", [arguments]))
    events = [{"type": "response.created", "response": {"error": None}}]
    for index, (item, kind, pieces) in enumerate(items):
        place = {"output_index": index}
        events.append(
            {"type": "response.output_item.added", "item": item | {"encrypted_content": "S"}, **place}
        )
        events += [{"type": f"response.{kind}.delta", "delta": piece, **place} for piece in pieces]
        events.append({"type": "response.output_item.done", "item": item, **place})
    reason = {"length": "max_output_tokens", "refusal": "content_filter"}.get(stop)
    response = {
        "usage": _openai_usage("input_tokens", "output_tokens", usage),
        "incomplete_details": reason and {"reason": reason},
    }
    events.append({"type": "response.incomplete" if reason else "response.completed", "response": response})
    return [event(value) for value in events]


def _anthropic(text, thought, calls, stop, usage):
    blocks = []
    if thought:
        signature = {"type": "signature_delta", "signature": "SIGNED"}
        blocks.append(({"type": "thinking"}, [{"type": "thinking_delta", "thinking": thought}, signature]))
    if text:
        blocks.append(
            ({"type": "text", "text": ""}, [{"type": "text_delta", "text": piece} for piece in text])
        )
    for call_id, name, arguments in calls:
        start = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        blocks.append((start, [{"type": "input_json_delta", "partial_json": arguments}]))
    sent = usage and {"input_tokens": usage[0] - usage[1], "cache_read_input_tokens": usage[1]}
    events = [{"type": "message_start", "message": {"usage": sent}}]
    for index, (start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    reason = {"end": "end_turn", "calls": "tool_use", "length": "max_tokens", "refusal": "refusal"}[stop]
    received = usage and {"output_tokens": usage[2], "output_tokens_details": {"thinking_tokens": usage[3]}}
    events.append({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": received})
    return [
        f"event: {value['type']}\n".encode() + event(value) for value in (*events, {"type": "message_stop"})
    ]


def _gemini(text, thought, calls, stop, usage):
    events = [gemini_parts({"text": thought, "thought": True})] if thought else []
    events += [gemini_parts({"text": piece}) for piece in text]
    for number, (call_id, name, arguments) in enumerate(calls):
        signature = {"thoughtSignature": "SIGNED"} if thought and number == 0 else {}
        part = {"functionCall": {"id": call_id, "name": name, "args": "ARGUMENTS"}, **signature}
        events.append(gemini_parts(part).replace(b'"ARGUMENTS"', arguments.encode() or b"{}"))
    reason = {"length": "MAX_TOKENS", "refusal": "SAFETY"}.get(stop, "STOP")
    totals = usage and {
        "promptTokenCount": usage[0],
        "cachedContentTokenCount": usage[1],
        "candidatesTokenCount": usage[2] - usage[3],
        "thoughtsTokenCount": usage[3],
    }
    events.append(event({"candidates": [{"finishReason": reason}], "usageMetadata": totals}))
    return [line.replace(b"\n\n", b"\r\n\r\n") for line in events]


_BUILDERS = dict(zip(APIS, (_chat, _responses, _anthropic, _gemini), strict=True))
