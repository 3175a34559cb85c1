"""Giving a fork the scratchpad entries that its history names."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec.structs import replace

from agentd.service.rewording import reworded
from ports.errors import NotFound
from ports.messages import Message, Text, ToolCall, ToolResults
from ports.scratchpad import Entry, Scratchpad

_PIECE = 1 << 20
# In a handle, in a tool's JSON or in prose, or as the whole of an argument.
_ID = re.compile(r"""(?<=["'`])[0-9a-z]{4}(?=["'`])|\A[0-9a-z]{4}\Z""")


async def with_own_entries(history: Sequence[Message], source: Scratchpad, own: Scratchpad) -> list[Message]:
    """A copy has a new id, so the history is changed to name that."""
    if not (entries := (await source.listing()).entries):
        return list(history)
    named: set[str] = set()

    def note(text: str) -> str:
        named.update(_ID.findall(text))
        return text

    for message in history:
        _changed(message, note)
    ids = {}
    for entry in entries:
        with suppress(NotFound):  # evicted just now
            if entry.id in named and (copy := await _copy(entry, source, own)):
                ids[entry.id] = copy.id
    return [_changed(one, lambda text: _ID.sub(lambda id: ids.get(id[0], id[0]), text)) for one in history]


async def _copy(entry: Entry, source: Scratchpad, target: Scratchpad) -> Entry | None:
    sink, done, more = target.capture(entry.created_by, room=0), 0, True
    try:
        while more:
            piece = await source.read(entry.id, _PIECE, skip_bytes=done)
            await sink.write(piece.data)
            done, more = done + len(piece.data), piece.more
        return (await sink.close()).entry
    finally:
        await sink.discard()


def _changed(message: Message, change: Callable[[str], str]) -> Message:
    if isinstance(message, ToolResults):
        return ToolResults(tuple(replace(one, text=change(one.text)) for one in message.results))
    parts = [
        replace(part, text=change(part.text))
        if isinstance(part, Text)
        else replace(part, arguments=reworded(part.arguments, change))
        if isinstance(part, ToolCall)
        else part
        for part in message.parts
    ]
    return replace(message, parts=tuple(parts))
