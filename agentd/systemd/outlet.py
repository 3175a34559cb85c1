"""Writing logs so that no reader, and no full disk, can stall or end the daemon."""

import atexit
import os
import select
import stat
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress

_MOST_WAITING = 1 << 20  # bytes
_PATIENCE_AT_EXIT = 1  # seconds


class Outlet:
    """A text file for whole lines. It writes at once what the descriptor takes, and the rest from a thread.

    A line that can be neither written nor held is dropped. `describe_loss` words how many were.
    """

    def __init__(self, descriptor: int, describe_loss: Callable[[int], str]) -> None:
        self._descriptor, self._describe_loss = descriptor, describe_loss
        self._lock = threading.RLock()  # a finaliser may log in mid-write
        self._waiting: deque[tuple[bytes, int]] = deque()  # with the number of lines that each stands for
        self._waiting_bytes = self._lost = 0
        self._in_mid_line = self._torn = False
        self._thread: threading.Thread | None = None
        # A pipe that is ready takes only so much without blocking. A file keeps a line whole if given it all.
        self._portion: int | None = select.PIPE_BUF
        with suppress(OSError):
            self._portion = None if stat.S_ISREG(os.fstat(descriptor).st_mode) else select.PIPE_BUF
        atexit.register(self._finish)

    def write(self, line: str) -> None:
        with self._lock:
            if self._waiting_bytes >= _MOST_WAITING:
                self._lost += 1
                return
            if lost := self._lost:
                line, self._lost = "\n" * self._torn + f"{self._describe_loss(lost)}\n{line}", 0
            data = line.encode(errors="backslashreplace")
            self._waiting.append((data, lost + 1))
            self._waiting_bytes += len(data)
            if self._thread is None and not self._write_what_fits():
                thread = threading.Thread(target=self._drain, name="logs", daemon=True)
                with suppress(RuntimeError):  # no thread is to be had, so the next line tries again
                    thread.start()
                    self._thread = thread

    def flush(self) -> None:
        """`write` leaves nothing that could be written now."""

    def _write_what_fits(self) -> bool:
        """Whether that was all."""
        while self._waiting and self._is_ready(0):
            data, lines = self._waiting.popleft()
            self._waiting_bytes -= len(data)
            try:
                written = os.write(self._descriptor, data[: self._portion])
            except OSError:
                self._lost, self._torn = self._lost + lines, self._in_mid_line
                continue
            self._in_mid_line, self._torn = written < len(data), False
            if self._in_mid_line:
                self._waiting.appendleft((data[written:], lines))
                self._waiting_bytes += len(data) - written
        return not self._waiting

    def _drain(self) -> None:
        while True:
            self._is_ready(None)
            with self._lock:
                if self._write_what_fits():
                    self._thread = None
                    return

    def _is_ready(self, milliseconds: int | None) -> bool:
        """Also true if a write would fail at once."""
        poller = select.poll()
        poller.register(self._descriptor, select.POLLOUT)
        return bool(poller.poll(milliseconds))

    def _finish(self) -> None:
        if thread := self._thread:
            thread.join(_PATIENCE_AT_EXIT)
