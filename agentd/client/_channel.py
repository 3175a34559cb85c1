"""One blocking connection."""

import json
import socket
from collections.abc import Iterator
from contextlib import suppress

from agentd.client import _wire
from agentd.client._wire import Disconnected, Json


class Channel:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._lines = connection.makefile("rb")

    def call(self, method: str, params: Json) -> Json:
        # If the daemon has hung up, it may have said why first.
        with suppress(BrokenPipeError, ConnectionResetError):
            self._socket.sendall(_wire.encode(method, params, request_id=1))
        return _wire.result_of(self._receive())

    def notify(self, method: str, params: Json) -> None:
        """Send a request that gets no answer. A signal handler may, while `items` is waiting."""
        with suppress(OSError):
            self._socket.sendall(_wire.encode(method, params, request_id=None))

    def items(self) -> Iterator[Json]:
        """What follows a streaming method's answer, up to a result."""
        while True:
            item = _wire.item_of(self._receive())
            yield item
            if item["type"] == "result":
                return

    def close(self) -> None:
        self._lines.close()
        self._socket.close()

    def _receive(self) -> Json:
        try:
            line = self._lines.readline()
        except ConnectionResetError:
            raise Disconnected from None
        if not line.endswith(b"\n"):
            raise Disconnected
        message: Json = json.loads(line)
        return message
