"""A history, as the file's lines."""

from collections.abc import Iterator, Sequence

from adapters.mirror.entries import Entry, id_in_file, is_mirrored
from adapters.mirror.lines import Line, new_line
from ports.messages import (
    AssistantMessage,
    Image,
    Message,
    Reasoning,
    Text,
    ToolCall,
    ToolResults,
    UserMessage,
)
from ports.values import JsonObject


def rendered(history: Sequence[Message]) -> Iterator[Entry]:
    for index, message in enumerate(history):
        if isinstance(message, ToolResults) or not is_mirrored(message):
            continue
        following = history[index + 1] if index + 1 < len(history) else None
        if isinstance(message, UserMessage):
            yield Entry((message,), (new_line("user", [_shown(part) for part in message.parts]),))
        elif isinstance(following, ToolResults):
            yield Entry((message, following), (_reply(message), results_line(message.calls, following)))
        else:
            yield Entry((message,), (_reply(message),))


def results_line(calls: Sequence[ToolCall], results: ToolResults) -> Line:
    parts = []
    for call, result in zip(calls, results.results, strict=True):
        answer = _naming(call) | {"response": {"error" if result.is_error else "output": result.text}}
        if result.images:
            answer["parts"] = [_shown(image) for image in result.images]
        parts.append({"functionResponse": answer})
    return new_line("user", parts)


def _reply(reply: AssistantMessage) -> Line:
    parts: list[JsonObject] = []
    for part in reply.parts:
        # Only Gemini's signatures have a known place in this format. The journal keeps the others.
        signature = (part.native or {}).get("thoughtSignature")
        signed = {"thoughtSignature": signature} if signature else {}
        match part:
            case ToolCall():
                parts.append({"functionCall": _naming(part) | {"args": part.arguments}, **signed})
            case Reasoning() if part.text or signed:
                parts.append({"text": part.text, "thought": True, **signed})
            case Text() if part.text or signed:
                parts.append({"text": part.text, **signed})
    return new_line("model", parts)


def _naming(call: ToolCall) -> JsonObject:
    return {"id": call_id, "name": call.name} if (call_id := id_in_file(call)) else {"name": call.name}


def _shown(part: Text | Image) -> JsonObject:
    if isinstance(part, Text):
        return {"text": part.text}
    return {"inlineData": {"mimeType": part.media_type, "data": part.data}}
