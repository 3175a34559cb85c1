"""One blocking connection."""

import json
import math
import select
import socket
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress

from agentd.client import _wire
from agentd.client._wire import Disconnected, Json, Unanswered

_SIGNAL_CHECK_MS = 200
_USUAL_START = 3  # seconds


def wait_readable(*descriptors: int, seconds: float = math.inf) -> list[int]:
    """In short waits: the handler of a signal that comes just before one runs only when it ends."""
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    deadline = time.monotonic() + seconds
    while not (ready := poll.poll(_SIGNAL_CHECK_MS)) and time.monotonic() < deadline:
        pass
    return [descriptor for descriptor, _ in ready]


class Channel:
    def __init__(self, connection: socket.socket, on_unread: Callable[[], None] | None = None) -> None:
        """`on_unread` is called if the first request lies unread for longer than a daemon takes to start."""
        self._socket, self._on_unread = connection, on_unread
        self._received = bytearray()
        self._early: deque[Json] = deque()  # notifications that came before a call's answer
        self._sending = False
        self._held = b""  # notifications from a signal handler that ran in the middle of a line

    def call(self, method: str, params: Json, timeout: float | None = None) -> Json:
        if timeout != self._socket.gettimeout():
            self._socket.settimeout(timeout)
        try:
            self._send(_wire.encode(method, params, request_id=1))
            on_unread, self._on_unread = self._on_unread, None
            if on_unread and self._stays_unread():
                on_unread()
            while "id" not in (message := self._receive()):
                self._early.append(message)
        except TimeoutError:
            raise Unanswered from None
        return _wire.result_of(message)

    def notify(self, method: str, params: Json) -> None:
        """Send a request that gets no answer. A signal handler may, at any time."""
        line = _wire.encode(method, params, request_id=None)
        if self._sending:
            self._held += line
        else:
            with suppress(OSError):
                self._socket.sendall(line)

    def items(self) -> Iterator[Json]:
        """What follows a streaming method's answer, up to a result."""
        while True:
            item = _wire.item_of(self._early.popleft() if self._early else self._receive())
            yield item
            if item["type"] == "result":
                return

    def has_news_before(self, descriptor: int) -> bool:
        """Wait until the daemon says something, or that descriptor can be read."""
        if self._early or self._received:
            return True
        daemon = self._socket.fileno()
        return daemon in wait_readable(daemon, descriptor)

    def close(self) -> None:
        self._socket.close()

    def _stays_unread(self) -> bool:
        """A request that a daemon is slow to carry out has been read."""
        if wait_readable(self._socket.fileno(), seconds=_USUAL_START):
            return False
        import fcntl
        import termios

        with suppress(OSError):
            return any(fcntl.ioctl(self._socket, termios.TIOCOUTQ, bytes(4)))
        return False

    def _send(self, line: bytes) -> None:
        # If the daemon has hung up, it may have said why first.
        with suppress(BrokenPipeError, ConnectionResetError):
            self._sending = True
            try:
                self._socket.sendall(line)
            finally:
                self._sending = False
            if self._held:
                held, self._held = self._held, b""
                self._socket.sendall(held)

    def _receive(self) -> Json:
        searched = 0
        while (end := self._received.find(b"\n", searched)) < 0:
            searched = len(self._received)
            if self._socket.gettimeout() is None:
                wait_readable(self._socket.fileno())
            try:
                chunk = self._socket.recv(1 << 16)
            except ConnectionResetError:
                raise Disconnected from None
            if not chunk:
                raise Disconnected
            self._received += chunk
        message: Json = json.loads(self._received[:end])
        del self._received[: end + 1]
        return message
