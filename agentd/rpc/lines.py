"""Lines on a socket, framed on LF bytes alone and bounded in length."""

import select
from collections.abc import Iterable

import anyio
import msgspec
from anyio.abc import ByteStream, SocketAttribute

from agentd.rpc.protocol import LONGEST_LINE

_CHUNK = 1 << 18


class LineTooLong(Exception):
    """Raised once for each such line, whose rest is then skipped."""


class Lines:
    def __init__(self, stream: ByteStream) -> None:
        self._stream = stream
        self._buffer = bytearray()
        self._searched = 0
        self._skipping = False
        self._sending = anyio.Lock(fast_acquire=True)

    async def receive(self) -> bytes | None:
        """The next line, or None once the peer has sent its last."""
        while True:
            end = self._buffer.find(b"\n", self._searched)
            if end >= 0:
                line, skipped = self._take(end), self._skipping
                self._skipping = False
                if skipped:
                    continue
                if len(line) > LONGEST_LINE:
                    raise LineTooLong
                return line
            if self._skipping:
                self._buffer.clear()
            elif len(self._buffer) > LONGEST_LINE:
                self._skipping = True
                raise LineTooLong
            self._searched = len(self._buffer)
            try:
                self._buffer += await self._stream.receive(_CHUNK)
            except (anyio.EndOfStream, anyio.BrokenResourceError):
                return self._take(len(self._buffer)) or None

    async def send(self, messages: Iterable[object]) -> None:
        """Waits while the peer does not read. What a peer that has gone would have got is dropped."""
        if data := _ENCODER.encode_lines(messages):
            async with self._sending:
                try:
                    await self._stream.send(data)
                except anyio.BrokenResourceError:
                    return

    def peer_has_gone(self) -> bool:
        """Tells a closed connection from one that has only stopped sending, as `echo | nc` does."""
        if (raw := self._stream.extra(SocketAttribute.raw_socket, None)) is None:
            return False  # whoever made such a stream cancels its reader
        poll = select.poll()
        poll.register(raw, select.POLLHUP)
        return bool(poll.poll(0))

    def _take(self, end: int) -> bytes:
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        self._searched = 0
        return line


_ENCODER = msgspec.json.Encoder()
