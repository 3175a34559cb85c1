"""The blocking client."""

import os
from collections.abc import Iterator
from contextlib import closing
from typing import Any

from agentd.client import _wire
from agentd.client._channel import Channel
from agentd.client._methods import Methods
from agentd.client._wire import Json


class Client(Methods[Json, Iterator[Json]]):
    """Each call has a connection of its own, so threads can share a client, and it survives restarts."""

    def __init__(self, socket_path: str | os.PathLike[str] | None = None) -> None:
        self._path = socket_path

    def call(self, method: str, **params: Any) -> Json:
        with self._channel() as channel:
            return channel.call(method, params)

    def run(self, prompt: str, cwd: str | os.PathLike[str] = ".", **options: Any) -> Json:
        """Start a turn and return its result."""
        return self.wait(self.start(prompt, cwd, **options)["turn_id"])

    def _stream(self, method: str, params: Json) -> Iterator[Json]:
        with self._channel() as channel:
            channel.call(method, params)
            yield from channel.items()

    def _channel(self) -> closing[Channel]:
        return closing(Channel(_wire.connect(self._path)))
