"""The `get_scratchpad` tool."""

from typing import Annotated

from msgspec import Meta

from adapters.scratchpad.base import ScratchpadTool
from adapters.scratchpad.entries import OPENING_BYTES
from adapters.scratchpad.excerpt import from_a_character
from ports.errors import UsageError
from ports.media import MAX_MEDIA_BYTES, Media, text_and_images
from ports.scratchpad import Entry, Scratchpad
from ports.tools import ToolContext, ToolError, ToolOutput
from ports.values import Value

_DEFAULT_MOST_BYTES = 204_800
_REST_OF_A_CHARACTER = 3

Count = Annotated[int, Meta(ge=0)]


class GetArguments(Value, frozen=True):
    id: str
    skip_lines: Count = 0
    num_lines: Count = 0
    skip_bytes: Count = 0
    num_bytes: Count = 0


class GetScratchpad(ScratchpadTool[GetArguments]):
    def __init__(self, media: Media) -> None:
        super().__init__("get_scratchpad", "Read a scratchpad entry: text, image or PDF.", GetArguments)
        self._media = media

    async def use(self, pad: Scratchpad, arguments: GetArguments, context: ToolContext) -> ToolOutput:
        opening = await pad.read(arguments.id, OPENING_BYTES)
        entry, whole = opening.entry, arguments == GetArguments(arguments.id)
        if (entry.is_binary or whole) and self._media.kind_of(opening.data):
            try:
                return await self._as_media(pad, entry, context)
            except UsageError:
                if entry.is_binary:  # text may only happen to start as an image does
                    raise
        if entry.is_binary:
            raise ToolError(f"Entry {entry.id} is binary ({entry.mime_type}), so it cannot be shown.")
        # A quarter of the window, at four bytes a token.
        text = await _as_text(pad, arguments, context.window or _DEFAULT_MOST_BYTES)
        nothing = f"[Nothing there. The entry has {entry.lines} lines and {entry.size} bytes.]"
        return ToolOutput(text or nothing, bounded=True)

    async def _as_media(self, pad: Scratchpad, entry: Entry, context: ToolContext) -> ToolOutput:
        if entry.size > MAX_MEDIA_BYTES:
            raise UsageError(f"Entry {entry.id} is over {MAX_MEDIA_BYTES} bytes, too large to show")
        piece = await pad.read(entry.id, MAX_MEDIA_BYTES)
        parts = await self._media.prepare(piece.data, f"scratchpad entry {entry.id}", context.image_side)
        text, images = text_and_images(parts)
        return ToolOutput(text or f"[Scratchpad entry {entry.id}, {entry.mime_type}]", images=images)


async def _as_text(pad: Scratchpad, wanted: GetArguments, most: int) -> str:
    count = min(wanted.num_bytes or most + 1, most + 1)
    piece = await pad.read(
        wanted.id,
        count + _REST_OF_A_CHARACTER,
        skip_lines=wanted.skip_lines,
        num_lines=wanted.num_lines,
        skip_bytes=wanted.skip_bytes,
    )
    # A character goes with the part that it begins in, so that consecutive parts lose none.
    data, beyond = piece.data[:count], piece.data[count:]
    too_long = len(data) > most
    data += beyond[: len(beyond) - len(from_a_character(beyond))]
    text = (from_a_character(data) if wanted.skip_bytes else data).decode(errors="replace")
    size = len(text.encode())  # an invalid byte takes three
    if not too_long and size <= most + _REST_OF_A_CHARACTER:
        return text
    fitting = most if size <= len(data) else most // 3
    if lines := data[:fitting].count(b"\n"):
        advice = f"From there, num_lines={lines} fits"
    else:
        advice = f"The line itself is too long: read it in parts, with num_bytes={fitting} and skip_bytes"
    raise ToolError(
        f"That is over {most} bytes, too much to read at once. The entry has {piece.entry.lines} lines and "
        f"{piece.entry.size} bytes. {advice}. Or use search_scratchpad."
    )
