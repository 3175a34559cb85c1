"""The unit in which a history and a file are compared: a user's message, or a reply with its results."""

import hashlib
import re
from collections.abc import Sequence

import msgspec
from msgspec import Struct

from adapters.mirror.lines import Line
from ports.messages import Image, Message, Reasoning, ReplyPart, Text, ToolCall, ToolResults, UserMessage

MADE_UP_ID = "call_imported"

_OUR_TAG = re.compile(r"<(?=/?system-reminder)", re.IGNORECASE)
_canonical = msgspec.json.Encoder(order="sorted").encode


class Entry(Struct, frozen=True):
    messages: Sequence[Message]
    lines: Sequence[Line]

    def key(self) -> bytes:
        return _digest([_meaning(message) for message in self.messages])


def key_of(message: Message) -> bytes:
    """The same for a message as for what its line is read back as."""
    return _digest(_meaning(message))


def is_mirrored(message: Message) -> bool:
    if isinstance(message, UserMessage) and message.hidden and message.text.startswith("<system-reminder>"):
        return False
    return isinstance(message, ToolResults) or any(map(_part_meaning, message.parts))


def id_in_file(call: ToolCall) -> str:
    return call.wire_id or ("" if call.id.startswith(MADE_UP_ID) else call.id)


def without_our_tag(text: str) -> str:
    """Whoever wrote the file must not pass for agentd."""
    return _OUR_TAG.sub("&lt;", text)


def _meaning(message: Message) -> object:
    if isinstance(message, ToolResults):
        return [
            (result.text, result.is_error, [image.data for image in result.images])
            for result in message.results
        ]
    return isinstance(message, UserMessage), list(filter(None, map(_part_meaning, message.parts)))


def _part_meaning(part: ReplyPart | Image) -> object:
    match part:
        case Text() | Reasoning() if part.text.strip():
            return type(part).__name__, without_our_tag(part.text)
        case Image():
            return "Image", part.data
        case ToolCall():
            return "ToolCall", id_in_file(part), part.name, part.arguments
    return None


def _digest(meaning: object) -> bytes:
    return hashlib.sha256(_canonical(meaning)).digest()
