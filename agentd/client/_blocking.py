"""The blocking client."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from agentd.client import _wire
from agentd.client._channel import Channel
from agentd.client._connection import Connection
from agentd.client._methods import Methods
from agentd.client._wire import Json


class Client(Methods[Json, Iterator[Json]]):
    """Each call has a connection of its own, so threads can share a client, and it survives restarts."""

    def call(self, method: str, **params: Any) -> Json:
        with self._connection() as connection:
            return connection.complete(self._exchange(method, params))

    def run(self, prompt: str, cwd: str | os.PathLike[str] = ".", **options: Any) -> Json:
        """Start a turn and return its result."""
        return self.wait(self.start(prompt, cwd, **options)["turn_id"])

    def _stream(self, method: str, params: Json) -> Iterator[Json]:
        with self._connection() as connection:
            yield from connection.stream(self._exchange(method, params))

    def _connection(self) -> closing[Connection]:
        first = None if self._has_connected else Channel(_wire.connect(self._path))
        self._has_connected = True
        return closing(Connection(self._path, first))
