"""Estimates of tokens, at four bytes each."""

from collections.abc import Iterable

import msgspec

from ports.messages import Image, Message, Reasoning, ReplyPart, Text, ToolCall, ToolResults

BYTES_PER_TOKEN = 4
_FRAMING = 8  # tokens for a message's or a result's role and ids
_BASE64_PER_TOKEN = 150
_LARGEST_IMAGE = 2500  # providers scale down what would cost more


def tokens_in(text: str) -> int:
    return -(-(len(text) if text.isascii() else len(text.encode())) // BYTES_PER_TOKEN)


def size_of(message: Message, *, reasoning: bool = True) -> int:
    if isinstance(message, ToolResults):
        return sum(_FRAMING + tokens_in(one.name + one.text) + _sum(one.images) for one in message.results)
    return _FRAMING + _sum(part for part in message.parts if reasoning or not isinstance(part, Reasoning))


def reasoning_in(message: Message) -> int:
    if isinstance(message, ToolResults):
        return 0
    return _sum(part for part in message.parts if isinstance(part, Reasoning))


def _sum(parts: Iterable[ReplyPart | Image]) -> int:
    total = 0
    for part in parts:
        if isinstance(part, Text | Reasoning):
            total += tokens_in(part.text)
        elif isinstance(part, ToolCall):
            total += _FRAMING + (len(part.name) + len(msgspec.json.encode(part.arguments))) // BYTES_PER_TOKEN
        elif isinstance(part, Image):
            total += min(len(part.data) // _BASE64_PER_TOKEN, _LARGEST_IMAGE)
    return total
