"""The daemon's ends of a child's input and output."""

import errno
import fcntl
import math
import os
import termios
from collections.abc import AsyncIterable, Awaitable
from contextlib import ExitStack, suppress

import anyio

from adapters.common.memory_file import memory_file
from ports.sandbox import OnOutput

PATIENCE_SECONDS = 0.5  # with a receiver, once the call is over its time or cancelled
_TERMINAL_SIZE = (50, 200)
_CHUNK_BYTES = 64 << 10  # a writer that keeps up would otherwise never be held back
_LAST_BYTES = 1 << 20  # far more than a terminal holds, so only a living writer reaches it


async def deliver(receiver: OnOutput, chunk: bytes) -> None:
    if isinstance(pending := receiver(chunk), Awaitable):
        await pending


class Output:
    """A pipe or a pseudo-terminal. `held` closes our end, and `lent` the child's."""

    def __init__(self, receiver: OnOutput, held: ExitStack, lent: ExitStack, terminal: bool = False) -> None:
        self._ours, self.theirs = os.openpty() if terminal else os.pipe()
        held.callback(os.close, self._ours)
        lent.callback(os.close, self.theirs)
        os.set_blocking(self._ours, False)
        if terminal:
            _make_raw(self.theirs)
        self.ended = anyio.Event()
        self.abandoned = False  # the receiver stalled, and missed the rest
        self._receiver = receiver
        self._terminal = terminal
        self._finishing = False
        self._patience = math.inf
        self._idle = anyio.CancelScope()
        self._delivery = anyio.CancelScope()

    async def forward(self) -> None:
        """Until every writer has closed it, or `finish`. Shielded, for a cancelled child's last words."""
        try:
            with anyio.CancelScope(shield=True):
                last = False
                while not last:
                    if not self._finishing:
                        with anyio.CancelScope() as self._idle:
                            await anyio.wait_readable(self._ours)
                    last = self._finishing
                    if (chunk := self._read()) is None:
                        return
                    if chunk and not self.abandoned:
                        with anyio.move_on_after(self._patience) as self._delivery:
                            await deliver(self._receiver, chunk)
                        self.abandoned = self._delivery.cancelled_caught
        finally:
            self.ended.set()

    def finish(self) -> None:
        """End after what is waiting now, though an escaped process may still hold the other end."""
        self._finishing = True
        self._idle.cancel()

    def hurry(self) -> None:
        """From now on, a receiver that stalls is given up."""
        self._patience = PATIENCE_SECONDS
        self._delivery.deadline = min(self._delivery.deadline, anyio.current_time() + PATIENCE_SECONDS)

    def _read(self) -> bytes | None:
        """What is waiting. None once every writer has closed it."""
        waiting, most = bytearray(), _LAST_BYTES if self._finishing else _CHUNK_BYTES
        try:
            if not self._terminal:
                return os.read(self._ours, fcntl.fcntl(self._ours, fcntl.F_GETPIPE_SZ)) or None
            while len(waiting) < most and (piece := os.read(self._ours, 4096)):
                waiting += piece
        except BlockingIOError:
            return bytes(waiting)
        except OSError as error:
            if error.errno != errno.EIO:  # a terminal's way to end
                raise
        return bytes(waiting) or None


def _make_raw(terminal: int) -> None:
    """Bytes pass unchanged: no CR is added, and nothing is echoed."""
    modes = termios.tcgetattr(terminal)
    modes[1] &= ~termios.OPOST
    modes[3] &= ~(termios.ECHO | termios.ECHONL)
    termios.tcsetattr(terminal, termios.TCSANOW, modes)
    termios.tcsetwinsize(terminal, _TERMINAL_SIZE)


def fixed_input(data: bytes, lent: ExitStack) -> int:
    """A file and not a pipe, so that a program that reads none of it holds nothing up."""
    file = lent.enter_context(open(memory_file("stdin") if data else os.devnull, "r+b"))  # noqa: SIM115
    file.write(data)
    file.seek(0)
    return file.fileno()


class FedInput:
    def __init__(self, opening: bytes, feed: AsyncIterable[bytes], held: ExitStack, lent: ExitStack) -> None:
        self.theirs, ours = os.pipe()
        lent.callback(os.close, self.theirs)
        self._pipe = held.enter_context(open(ours, "wb", buffering=0))  # noqa: SIM115
        os.set_blocking(ours, False)
        self._opening = opening
        self._feed = feed

    async def supply(self) -> None:
        """After a failure or a cancel the pipe stays open, or the child would take a part for the whole."""
        if not await self._write(self._opening):
            return
        async for chunk in self._feed:
            if not await self._write(chunk):
                return
        self._pipe.close()

    async def _write(self, data: bytes) -> bool:
        """False if nobody reads any more."""
        await anyio.lowlevel.checkpoint()
        rest = memoryview(data)
        with suppress(BrokenPipeError):
            while rest:
                await anyio.wait_writable(self._pipe)
                rest = rest[self._pipe.write(rest) or 0 :]
        return not rest
