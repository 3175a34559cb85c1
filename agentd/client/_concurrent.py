"""The async client."""

import json
import os
import sys
from collections.abc import AsyncGenerator, Coroutine
from contextlib import aclosing, suppress
from typing import Any

import anyio
from anyio import to_thread
from anyio.abc import UNIXSocketStream
from anyio.streams.buffered import BufferedByteReceiveStream

from agentd.client import _wire
from agentd.client._methods import Methods
from agentd.client._wire import Disconnected, Json


class AsyncClient(Methods[Coroutine[Any, Any, Json], AsyncGenerator[Json, None]]):
    """Each call has a connection of its own, so tasks can share a client, and it survives restarts."""

    def __init__(self, socket_path: str | os.PathLike[str] | None = None) -> None:
        self._path = socket_path

    async def call(self, method: str, **params: Any) -> Json:
        async with aclosing(self._exchange(method, params)) as messages:
            return _wire.result_of(await anext(messages))

    async def run(self, prompt: str, cwd: str | os.PathLike[str] = ".", **options: Any) -> Json:
        """Start a turn and return its result."""
        return await self.wait((await self.start(prompt, cwd, **options))["turn_id"])

    async def _stream(self, method: str, params: Json) -> AsyncGenerator[Json, None]:
        async with aclosing(self._exchange(method, params)) as messages:
            _wire.result_of(await anext(messages))
            async for message in messages:
                item = _wire.item_of(message)
                yield item
                if item["type"] == "result":
                    return

    async def _exchange(self, method: str, params: Json) -> AsyncGenerator[Json, None]:
        with await to_thread.run_sync(_wire.connect, self._path) as connection:
            async with await UNIXSocketStream.from_socket(connection) as stream:
                with suppress(anyio.BrokenResourceError):  # if the daemon has hung up, it may have said why
                    await stream.send(_wire.encode(method, params, request_id=1))
                lines = BufferedByteReceiveStream(stream)
                while True:
                    try:
                        line = await lines.receive_until(b"\n", sys.maxsize)
                    except (anyio.IncompleteRead, anyio.BrokenResourceError):
                        raise Disconnected from None
                    yield json.loads(line)
