"""What a hook printed, in bounded memory."""

import re

_HEAD_BYTES = 16_000
_TAIL_BYTES = 48_000
# Also as a shell or Python leaves it when the quoting has gone wrong.
_VETO = re.compile(rb"""(?:"veto"|'veto'|\{ ?veto) {0,8}:""")
_OVERLAP = 16


class Output:
    def __init__(self) -> None:
        self.vetoes = 0  # keys of that name anywhere, even in the part that is not kept
        self._head = self._tail = self._edge = b""
        self._total = 0

    def feed(self, chunk: bytes) -> None:
        seen = self._edge + chunk
        if b"veto" in seen:
            self.vetoes += len(_VETO.findall(seen)) - len(_VETO.findall(self._edge))
        self._edge = seen[-_OVERLAP:]
        self._total += len(chunk)
        room = _HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:][-_TAIL_BYTES:])[-_TAIL_BYTES:]

    @property
    def text(self) -> str:
        gap = b"\n[...]\n" if self._total > _HEAD_BYTES + _TAIL_BYTES else b""
        return (self._head + gap + self._tail).decode(errors="replace").strip()


def clipped(text: str, limit: int) -> str:
    """Mostly the end, where a build or a test run gives its verdict."""
    if len(text) <= limit:
        return text
    gap = "\n[... output cut ...]\n"
    head = limit // 5
    return text[:head] + gap + text[head + len(gap) - limit :]
