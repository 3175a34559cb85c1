"""A command's output in bounded memory: how it began, and how it ended."""

import codecs
from collections.abc import Callable

HEAD_BYTES = 10_000
TAIL_BYTES = 20_000  # the verdict of a build or a test run comes last

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_Decoder = codecs.getincrementaldecoder("utf-8")


class Capture:
    def __init__(self, on_text: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._decoder = _Decoder(errors="replace")
        self._head = self._tail = b""
        self._total = 0

    def feed(self, chunk: bytes) -> None:
        self._total += len(chunk)
        room = HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:][-TAIL_BYTES:])[-TAIL_BYTES:]
        if text := self._decoder.decode(chunk):
            self._on_text(text)

    def finish(self) -> str:
        if text := self._decoder.decode(b"", final=True):
            self._on_text(text)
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
