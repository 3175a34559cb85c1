"""A command's output in bounded memory: how it began and ended, and all of it in the scratchpad."""

import codecs
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from ports.scratchpad import Sink
from ports.tools import ToolContext

HEAD_BYTES = 10_000
TAIL_BYTES = 20_000  # the verdict of a build or a test run comes last

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_Decoder = codecs.getincrementaldecoder("utf-8")


class Capture:
    """Without a sink, the middle of a long output is lost."""

    def __init__(self, on_text: Callable[[str], None], sink: Sink | None = None) -> None:
        self._on_text, self._sink = on_text, sink
        self._decoder = _Decoder(errors="replace")
        self._head = self._tail = b""
        self._total = 0

    def feed(self, chunk: bytes) -> Awaitable[None] | None:
        if text := self._decoder.decode(chunk):
            self._on_text(text)
        if self._sink:
            return self._sink.write(chunk)
        self._total += len(chunk)
        room = HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:][-TAIL_BYTES:])[-TAIL_BYTES:]
        return None

    async def finish(self) -> str:
        if text := self._decoder.decode(b"", final=True):
            self._on_text(text)
        return (await self._sink.close()).text if self._sink else self._head_and_tail()

    def _head_and_tail(self) -> str:
        if self._total <= HEAD_BYTES + TAIL_BYTES:
            return (self._head + self._tail).decode(errors="replace")
        # A character that either cut divides is left out whole.
        head_decoder = _Decoder(errors="replace")
        head = head_decoder.decode(self._head)
        tail = self._tail[:3].lstrip(_CONTINUATION_BYTES) + self._tail[3:]
        cut = self._total - len(self._head) + len(head_decoder.getstate()[0]) - len(tail)
        notice = (
            f"[{cut} bytes cut. To see them, filter the output or redirect it to a file in the workspace.]"
        )
        return f"{head}\n{notice}\n{tail.decode(errors='replace')}"


@asynccontextmanager
async def capturing(context: ToolContext, tool: str, room: int) -> AsyncIterator[Capture]:
    """Leaving it before `finish` keeps nothing."""
    sink = context.scratchpad.capture(tool, room) if context.scratchpad else None
    try:
        yield Capture(context.on_output, sink)
    finally:
        if sink:
            await sink.discard()
