"""Shortening messages that are too large for the summariser to read. No I/O."""

from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from ports.messages import AssistantMessage, Image, Message, Text, ToolCall, ToolResults, UserMessage
from states.sizes import BYTES_PER_TOKEN, size_of

_SHORTEST = 40  # characters


def clipped(messages: Sequence[Message], room: float) -> list[Message]:
    """The longest texts lose their middles until all of it fits. Reasoning and images are left out."""
    longest = int(room * BYTES_PER_TOKEN)
    while True:
        shorter = [_clip(message, max(longest, _SHORTEST)) for message in messages]
        if longest <= _SHORTEST or sum(map(size_of, shorter)) <= room:
            return shorter
        longest = longest * 2 // 3


def clip_text(text: str, longest: int) -> str:
    if len(text) <= longest:
        return text
    half = longest // 2
    return f"{text[:half]}\n[{len(text) - 2 * half} characters left out]\n{text[len(text) - half :]}"


def _clip(message: Message, longest: int) -> Message:
    match message:
        case UserMessage():
            texts = ("[an image]" if isinstance(part, Image) else part.text for part in message.parts)
            return replace(message, parts=(Text(clip_text("\n".join(texts), longest)),))
        case AssistantMessage():
            calls = (_clip_call(call, longest) for call in message.calls)
            return replace(message, parts=(Text(clip_text(message.text, longest)), *calls))
        case ToolResults():
            results = (replace(one, text=clip_text(one.text, longest), images=()) for one in message.results)
            return ToolResults(tuple(results))


def _clip_call(call: ToolCall, longest: int) -> ToolCall:
    arguments = msgspec.json.encode(call.arguments).decode()
    return (
        call if len(arguments) <= longest else replace(call, arguments={"cut": clip_text(arguments, longest)})
    )
